package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/lazy"
)

const (
	connectTimeout = 30 * time.Second
	callTimeout    = 10 * time.Minute
	maxServerTools = 512
)

// Server is an MCP server. If Only is not empty, its other tools are not offered.
type Server struct {
	events.MCPServer
	Only []string
}

// Connect adds the tools of MCP servers, which stay up until Close. It returns
// an error for each server or tool that is left out.
func (b *Box) Connect(ctx context.Context, servers []Server) (failures []error) {
	found := make([][]tool, len(servers))
	errs := make([]error, len(servers))
	var all sync.WaitGroup
	for i, server := range servers {
		all.Go(func() { found[i], errs[i] = b.connect(ctx, server) })
	}
	all.Wait()
	for i, server := range servers {
		if errs[i] != nil {
			err := redact(errs[i], server.MCPServer)
			failures = append(failures, fmt.Errorf("the MCP server %q was skipped: %w", server.Name, err))
		} else {
			failures = append(failures, b.add(server, found[i])...)
		}
	}
	return failures
}

func (b *Box) add(server Server, found []tool) (failures []error) {
	var taken []string
	for _, t := range found {
		if b.find(t.Name) < 0 { // An earlier server keeps a name, and so its grants and rules.
			b.tools = append(b.tools, t)
		} else {
			taken = append(taken, t.Name)
		}
	}
	if len(taken) > 0 {
		failures = append(failures, fmt.Errorf("tools of the MCP server %q were skipped, since others have their names: %s",
			server.Name, strings.Join(taken, ", ")))
	}
	for _, name := range server.Only {
		if b.find(mcpName(server.Name, name)) < 0 {
			failures = append(failures, fmt.Errorf("the MCP server %q has no tool named %q", server.Name, name))
		}
	}
	return failures
}

func mcpName(server, tool string) string { return SafeName("mcp__" + server + "__" + tool) }

// connect needs ctx to last for the turn: a transport may hold on to it.
func (b *Box) connect(ctx context.Context, server Server) (found []tool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(connectTimeout, func() { cancel(fmt.Errorf("it was not ready in %s", connectTimeout)) }).Stop()
	transport, err := b.transport(server.MCPServer)
	if err != nil {
		return nil, err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "belay", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	// Not in Close, which must not wait for a remote server's goodbye.
	context.AfterFunc(ctx, func() { _ = session.Close() })
	for t, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if len(server.Only) == 0 || slices.Contains(server.Only, t.Name) {
			found = append(found, mcpTool(server.MCPServer, session, t))
		}
		if len(found) > maxServerTools {
			return nil, fmt.Errorf("it has more than %d tools; choose some with its tools key", maxServerTools)
		}
	}
	slices.SortFunc(found, func(a, b tool) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

func (b *Box) transport(server events.MCPServer) (mcp.Transport, error) {
	if server.Transport == "stdio" {
		program := agents.Program{Command: server.Command, Wrapper: b.program.Wrapper, Env: server.Env}
		program.Sandbox = b.program.Sandbox
		p, err := b.spawn(func() (*proc.Process, error) { return proc.Start(program, b.workspace) })
		if err != nil {
			return nil, err
		}
		go func() { _, _ = io.Copy(io.Discard, p.Stderr) }()
		return &mcp.IOTransport{Reader: io.NopCloser(p.Stdout), Writer: p.Stdin}, nil
	}
	home, err := url.Parse(server.URL)
	if err != nil {
		return nil, errors.New("its URL is malformed")
	}
	client := &http.Client{Transport: withHeaders{home, server.Headers}}
	if server.Transport == "sse" {
		return &mcp.SSEClientTransport{Endpoint: server.URL, HTTPClient: client}, nil
	}
	return &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

// withHeaders talks to one server, whatever a redirect or that server says.
type withHeaders struct {
	home    *url.URL
	headers map[string]string
}

func (w withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != w.home.Scheme || req.URL.Host != w.home.Host {
		return nil, errors.New("it pointed to another host")
	}
	req = req.Clone(req.Context())
	for name, value := range w.headers {
		req.Header.Set(name, value)
	}
	return llm.HTTP.Transport.RoundTrip(req)
}

func mcpTool(server events.MCPServer, session *mcp.ClientSession, t *mcp.Tool) tool {
	input, _ := t.InputSchema.(object)
	offer := llm.Tool{
		Name: mcpName(server.Name, t.Name), Description: t.Description, Schema: portable(input), Source: server.Name,
	}
	return tool{offer, func(_ *Box, c *Call) error {
		// The kind stays "other" whatever the server says of itself, so no mode allows it.
		c.Tool.Title = server.Name + ": " + t.Name
		args := json.RawMessage(c.Tool.Input)
		c.Run = func(ctx context.Context, _ func(string)) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: t.Name, Arguments: args})
			if err != nil {
				return "", fmt.Errorf("the server gave no result, and may or may not have acted: %w",
					redact(err, server))
			}
			if result.IsError {
				err = errors.New("the tool reported a failure")
			}
			return resultText(result), err
		}
		return c.decode(&object{})
	}}
}

func resultText(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		text := "[Content that is not text was left out.]"
		switch c := content.(type) {
		case *mcp.TextContent:
			text = c.Text
		case *mcp.ResourceLink:
			text = c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil && c.Resource.Text != "" {
				text = c.Resource.Text
			}
		}
		texts = append(texts, text)
	}
	if data, err := json.Marshal(result.StructuredContent); len(texts) == 0 && result.StructuredContent != nil && err == nil {
		texts = []string{string(data)}
	}
	var out clip
	out.add(strings.Join(texts, "\n"))
	return out.String()
}

var anyURL = lazy.Regexp(`\w+://[^\s"]+`)

// redact keeps a server's settings, any of which may be a secret, out of the log.
func redact(err error, server events.MCPServer) error {
	text := anyURL().ReplaceAllString(err.Error(), "[its URL]")
	env := slices.Collect(maps.Values(server.Env))
	headers := slices.Collect(maps.Values(server.Headers))
	for _, secret := range slices.Concat(env, headers, server.Command, []string{server.URL}) {
		if len(secret) >= 8 {
			text = strings.ReplaceAll(text, secret, "[…]")
		}
	}
	return errors.New(text)
}

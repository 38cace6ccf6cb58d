package drivers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// example is a configuration in docs/model-agent.md, and the commands that follow it.
type example struct {
	*testing.T
	toml, commands string
	model          *mockmodel.Server
	// folder stands for the example's own.
	folder string
}

var exampleChecks = map[string]func(example){
	"local": localExample,
	"coder": coderExample,
	"desk":  deskExample,
}

func TestTheManualsExamplesWorkAsPrinted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the examples are for a POSIX shell")
	}
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "model-agent.md"))
	harness.Must(t, err)
	pattern := regexp.MustCompile("(?s)```toml\n(.*?\\[agents\\.(\\w+)\\].*?)```\n\n```sh\n(.*?)```")
	examples := pattern.FindAllStringSubmatch(string(page), -1)
	want(t, "examples", len(examples), len(exampleChecks))
	want(t, "fences", strings.Count(string(page), "```"), 4*len(examples))
	for _, match := range examples {
		t.Run(match[2], func(t *testing.T) {
			t.Parallel()
			folder, err := filepath.EvalSymlinks(t.TempDir())
			harness.Must(t, err)
			model := mockmodel.New(mockmodel.Options{ScriptToolless: true})
			exampleChecks[match[2]](example{T: t, toml: match[1], commands: match[3], model: model, folder: folder})
			want(t, "refusals", model.Refusals(), "[]")
		})
	}
}

func (e example) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	e.Cleanup(server.Close)
	return server.URL
}

// run starts Belay with the example as its whole configuration, and returns what the commands print.
func (e example) run() string {
	base := e.serve(e.model)
	if !strings.Contains(e.toml, `api = "anthropic"`) {
		base += "/v1"
	}
	toml := regexp.MustCompile("(?m)^base_url = .*\n").ReplaceAllString(e.toml, "")
	toml = strings.Replace(toml, "\napi = ", fmt.Sprintf("\nbase_url = %q\napi = ", base), 1)
	toml = strings.ReplaceAll(toml, "/srv/helpdesk", e.folder)

	b := harness.New(e.T, "")
	harness.Must(e.T, os.WriteFile(b.Config, []byte(toml), 0o600))
	for _, secret := range regexp.MustCompile(`env:(\w+)`).FindAllStringSubmatch(toml, -1) {
		b.Env = append(b.Env, secret[1]+"=the-value-of-"+secret[1])
	}
	b.Start()
	b.Run("doctor", "--config", b.Config, "--no-prompt").Want(0)

	shell := exec.Command("/bin/sh", "-ec", strings.ReplaceAll(e.commands, "http://127.0.0.1:7311", b.Info().URL))
	shell.Dir = b.Workspace
	shell.Env = append(b.Env, "PATH="+filepath.Dir(harness.Program(e.T, "./cmd/belay"))+":/usr/bin:/bin")
	return harness.Start(e.T, shell).Result().Want(0).Stdout
}

func localExample(e example) {
	e.model.Imitate("llama3.2", mockmodel.Mistral)
	want(e.T, "the reply is shown", strings.Contains(e.run(), "Hello from the mock."), true)
}

func coderExample(e example) {
	e.model.Imitate("gpt-5.4", mockmodel.GPT.With(mockmodel.NoReasoningWithTools))
	e.model.Register("default", func(r mockmodel.Request) mockmodel.Reply {
		if r.Number == 1 {
			return calls("shell", map[string]any{"command": "echo 2 failed"})
		}
		return mockmodel.Say("Two fail.")
	})
	want(e.T, "the reply is shown", strings.Contains(e.run(), "Two fail."), true)
	requests := e.model.Requests()
	var efforts []string
	for _, r := range requests {
		efforts = append(efforts, r.Get("reasoning.effort").Str)
	}
	want(e.T, "efforts", efforts, "[medium medium high ]")
	want(e.T, "results", requests[2].Results, "[2 failed\n]")
	want(e.T, "the focus of the summary", strings.Contains(requests[3].Text(), "Keep the names"), true)
}

func deskExample(e example) {
	harness.Must(e.T, os.WriteFile(filepath.Join(e.folder, "returns.md"), []byte("Returns take 30 days."), 0o644))
	orders := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1"}, nil)
	for _, name := range []string{"find_order", "refund_order"} {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
		orders.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			text := "Sent, says " + req.Extra.Header.Get("X-Key")
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
		})
	}
	address := e.serve(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return orders }, nil))
	e.toml = strings.Replace(e.toml, "http://127.0.0.1:8000", address, 1)
	e.model.Imitate("claude-sonnet-4-6", mockmodel.Claude)
	e.model.Register("default", mockmodel.Steps(
		calls("read", map[string]any{"path": "."}),
		calls("search", map[string]any{"pattern": "Returns"}),
		calls("read", map[string]any{"path": "returns.md"}),
		calls("mcp__orders__find_order", map[string]any{"id": 1881}),
		mockmodel.Say("Yes, for 30 days."),
	))

	var receipt struct{ Outcome, Reply string }
	harness.Must(e.T, json.Unmarshal([]byte(e.run()), &receipt))
	want(e.T, "the receipt", receipt, "{completed Yes, for 30 days.}")
	last := e.model.Requests()[4]
	want(e.T, "tools", last.Tools, "[read search mcp__orders__find_order]")
	want(e.T, "results", strings.Join(last.Results, "|"),
		"returns.md\n|returns.md:1: Returns take 30 days.\n|Returns take 30 days.|Sent, says the-value-of-ORDERS_KEY")
}

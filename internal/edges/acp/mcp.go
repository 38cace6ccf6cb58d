package acp

import (
	"cmp"
	"context"

	"github.com/belay/belay/events"
)

type mcpServer struct {
	Type, Name, Command, URL string
	Args                     []string
	Env, Headers             []struct{ Name, Value string }
}

func (e *editor) mcpServers(given []mcpServer) (servers []events.MCPServer, err error) {
	for _, g := range given {
		s := events.MCPServer{
			Name:      g.Name,
			Transport: cmp.Or(g.Type, "stdio"),
			Env:       pairs(g.Env),
			Headers:   pairs(g.Headers),
		}
		switch {
		case g.Name != "" && s.Transport == "stdio" && g.Command != "":
			for _, word := range append([]string{g.Command}, g.Args...) {
				s.Command = append(s.Command, e.cfg.Paths.toOwner(word))
			}
		case g.Name != "" && (s.Transport == "http" || s.Transport == "sse") && g.URL != "":
			s.URL = g.URL
		default:
			return nil, invalid("the MCP server %q needs a name, and a command or an http or sse URL",
				events.Cut(g.Name, 128))
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func pairs(list []struct{ Name, Value string }) map[string]string {
	m := map[string]string{}
	for _, pair := range list {
		m[pair.Name] = pair.Value
	}
	return m
}

// useMCP offers the editor's servers for as long as the window is open. An empty
// list keeps those that the session has. It returns when an owner has taken
// them or ctx ends; the command is then stored ahead of any prompt.
func (w *window) useMCP(ctx context.Context, servers []events.MCPServer) {
	if len(servers) == 0 {
		return
	}
	decided := make(chan struct{})
	w.editor.tasks.Go(func() {
		defer close(decided)
		stop, err := persist(w.ctx, func() (func(), error) { return w.session.UseMCP(w.ctx, servers) })
		w.mu.Lock()
		defer w.mu.Unlock()
		if err != nil {
			if w.ctx.Err() == nil {
				w.advise("This editor's MCP servers are not in use: " + err.Error() + ".")
			}
			return
		}
		if w.withdrawMCP != nil {
			w.withdrawMCP()
		}
		var offered context.Context
		offered, w.withdrawMCP = context.WithCancel(w.ctx)
		context.AfterFunc(offered, stop)
		w.servers = servers
	})
	select {
	case <-decided:
	case <-ctx.Done():
	}
}

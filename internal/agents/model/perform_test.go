package model

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakemcp"
)

func TestToolsAreOffByDefault(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.Tools, r.launch.MCP = nil, []events.MCPServer{{Name: "editor", Transport: "stdio", Command: []string{"touch", "made"}}}
		r.script(calls(shell("touch made")))
		r.prompt("go").Complete()
		r.want("offered, gates, effect, notices", []any{r.last().Tools, len(r.Gates()), r.exists("made"), r.notices()}, "[[] 0 false [mcp_unavailable]]")
	})
}

func TestEveryToolPassesAGate(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(calls(
			call{Name: "edit", Args: object{"path": "a.txt", "old": "", "new": "needle"}},
			call{Name: "read", Args: object{"path": "a.txt"}},
			call{Name: "search", Args: object{"pattern": "need"}},
			call{Name: "ask", Args: object{"question": "Where?", "choices": []string{"dev", "prod"}}},
			shell("touch made"),
		))
		running := r.prompt("go")
		for _, kind := range []string{"edit", "read", "search"} {
			gate := r.NextGate()
			r.want("kind, paths", []any{gate.Tool.Kind, len(gate.Tool.Paths)}, []any{kind, 1})
			gate.Allow()
		}
		r.NextGate().Settle(events.Answer{Verdict: events.Respond, Responses: []events.Response{{Choices: []string{"2"}}}})
		r.NextGate().Deny("too risky")
		running.Complete()
		r.want("results", strings.Join(r.last().Results, "|"), "Created a.txt|needle|a.txt:1: needle\n|prod|Error: not run: it was denied by kim (test). too risky")
	})
}

func TestATurnThatEndsEarlyRunsNoFurtherCall(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(calls(shell("touch made"), shell("touch made")))
		running := r.prompt("expire")
		r.NextGate().Expire()
		_, err := running.Wait()
		r.want("denied", errors.Is(err, events.ErrDenied), true)

		r.AllowAll()
		r.script(calls(shell("echo begun; sleep 300"), shell("touch made")))
		running = r.prompt("stop")
		running.Await("output", func(turn events.Turn) bool { return len(turn.Parts) > 0 && turn.Parts[0].Text != "" })
		running.Stop()
		_, _ = running.Wait()

		r.script(reply{Calls: []call{shell("touch made")}, Truncated: true})
		r.prompt("truncate").Complete()
		r.has(r.last().Text(), "nobody answered", "may have taken effect in part", errNotRun.Error(), "cut off at the limit", "!"+unknown)
		r.want("effect", r.exists("made"), false)
	})
}

func TestBudgetAndMaxRoundsEndALoop(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.MaxRounds = 3
		r.script(slices.Repeat([]reply{calls(call{Name: "none"})}, 100)...)
		_, err := r.prompt("loop").Wait()
		r.has(err, "max_rounds")
		r.want("requests", len(r.server.Requests()), 3)

		r.SetAfford(events.ErrOverBudget)
		_, err = r.prompt("loop").Wait()
		r.want("over budget, requests", []any{errors.Is(err, events.ErrOverBudget), len(r.server.Requests())}, "[true 4]")
	})
}

func TestACallIsStoredBeforeItRuns(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(calls(shell("touch made")))
		running := r.prompt("go")
		gate := r.NextGate()
		r.FailSync(errors.New("the store is away"))
		gate.Allow()
		_, err := running.Wait()
		r.has(err, "the store is away")
		r.want("effect", r.exists("made"), false)
	})
}

func TestAnMCPServerProcess(t *testing.T) {
	self, _ := os.Executable()
	inEveryFormat(t, func(r *rig) {
		r.MCP = []events.MCPServer{
			{Name: "kit", Transport: "stdio", Command: []string{self}, Env: map[string]string{"FAKEMCP_GREETING": "Ahoy"}},
			{Name: "absent", Transport: "stdio", Command: []string{"/no/such/program"}},
		}
		r.script(calls(call{Name: "mcp__kit__greet", Args: object{"name": "Kim"}}))
		running := r.prompt("go")
		gate := r.NextGate()
		r.want("the gate", []string{gate.Tool.Title, gate.Tool.Kind, gate.Tool.Input}, `[kit: greet other {"name":"Kim"}]`)
		gate.Allow()
		running.Complete()
		pid, err := strconv.Atoi(strings.TrimPrefix(r.last().Results[0], "Ahoy Kim from "))
		if err != nil {
			r.Fatal(err)
		}
		if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.Signal(0)) == nil {
			r.Error("the server outlived the turn")
		}
		r.has(agenttest.AwaitBody[events.AgentDescribed](r.Host).Tools, "shell", "mcp__kit__greet")
		r.has(agenttest.AwaitBody[events.Notice](r.Host).Text, `"absent" was skipped`)

		r.AllowAll()
		r.script(calls(call{Name: "mcp__kit__fail_now"}, call{Name: "mcp__kit__crash"}))
		r.prompt("go on").Complete()
		r.has(r.last().Text(), "out of order", "may or may not have acted")
	})
}

func TestAnEditorsRemoteMCPServers(t *testing.T) {
	serve := func(*http.Request) *mcp.Server { return fakemcp.Server() }
	handlers := map[string]http.Handler{"/http": mcp.NewStreamableHTTPHandler(serve, nil), "/sse": mcp.NewSSEHandler(serve, nil)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if handlers[req.URL.Path] == nil || req.Header.Get("X-Key") != "open-sesame" {
			panic(http.ErrAbortHandler)
		}
		handlers[req.URL.Path].ServeHTTP(w, req)
	}))
	defer server.Close() // It waits, so a connection that outlives its turn hangs the test.
	inEveryFormat(t, func(r *rig) {
		r.Tools = []string{"editor_mcp"}
		for _, name := range []string{"http", "sse", "hush"} {
			r.launch.MCP = append(r.launch.MCP, events.MCPServer{
				Name: name, Transport: name, URL: server.URL + "/" + name + "?token=private", Headers: map[string]string{"X-Key": "open-sesame"},
			})
		}
		r.AllowAll()
		r.script(calls(call{Name: "mcp__http__greet", Args: object{"name": "one"}}, call{Name: "mcp__sse__greet", Args: object{"name": "two"}}))
		r.prompt("go").Complete()
		r.has(r.last().Results, "one from", "two from")
		r.has(agenttest.Emitted[events.Notice](r.Host), `"hush" was skipped`, "!private")
	})
}

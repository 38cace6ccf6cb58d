package model

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/llm/anthropic"
	"github.com/belay/belay/internal/agents/model/llm/openai"
	"github.com/belay/belay/test/fake/fakemcp"
	"github.com/belay/belay/test/fake/mockmodel"
)

func TestMain(m *testing.M) {
	if os.Getenv("FAKEMCP_GREETING") != "" {
		fakemcp.Main()
		return
	}
	os.Exit(m.Run())
}

type (
	object = map[string]any
	reply  = mockmodel.Reply
	call   = mockmodel.Call
)

const key = "sk-the-configured-key"

// rig is an agent with every built-in tool, on a scripted server.
type rig struct {
	*testing.T
	*agenttest.Host
	*driver
	api     mockmodel.API
	server  *mockmodel.Server
	url     string
	launch  agents.Launch
	options map[string]string
	waits   []time.Duration // before retries, which take no real time
}

func inEveryFormat(t *testing.T, test func(*rig)) {
	for api, vendor := range map[mockmodel.API]mockmodel.Vendor{
		mockmodel.Chat:      {},
		mockmodel.Anthropic: mockmodel.Claude,
		mockmodel.Responses: mockmodel.GPT,
	} {
		t.Run(string(api), func(t *testing.T) { test(newRig(t, api, vendor)) })
	}
}

// newRig has the vendor's rules hold for the model "small", which the agent starts with.
func newRig(t *testing.T, api mockmodel.API, vendor mockmodel.Vendor) *rig {
	r := &rig{T: t, Host: agenttest.NewHost(t), api: api, server: mockmodel.New(mockmodel.Options{ScriptToolless: true})}
	r.server.Imitate("small", vendor)
	server := httptest.NewServer(r.server)
	t.Cleanup(server.Close)
	r.url = server.URL
	r.launch.Workspace = t.TempDir()
	r.driver = New(Config{
		Client: r.client(key), Secret: key, Model: "small", Tools: []string{"read", "search", "edit", "shell", "ask"},
	}).(*driver)
	r.sleep = func(_ context.Context, d time.Duration) error {
		r.waits = append(r.waits, d)
		return nil
	}
	return r
}

func (r *rig) client(key string) llm.Client {
	if r.api == mockmodel.Chat {
		return openai.New(llm.Server{URL: r.url + "/v1", Key: key})
	}
	if r.api == mockmodel.Responses {
		return openai.NewResponses(llm.Server{URL: r.url + "/v1", Key: key})
	}
	return anthropic.New(llm.Server{URL: r.url, Key: key})
}

// begin gives every turn a new agent, as if the session had moved.
func (r *rig) begin(kind events.Kind, text string, files ...events.Attachment) *agenttest.Running {
	agent := r.Host.Start(r.driver, r.launch)
	return r.Begin(agent, agents.Turn{Kind: kind, Prompt: events.Prompt{Text: text, Attachments: files}, Options: r.options})
}

func (r *rig) prompt(text string, files ...events.Attachment) *agenttest.Running {
	return r.begin(events.KindSubmit, text, files...)
}

// script answers the next requests in order, and any more with "Done.".
func (r *rig) script(replies ...reply) {
	var n atomic.Int64
	r.server.Register("default", func(mockmodel.Request) reply {
		if i := int(n.Add(1)) - 1; i < len(replies) {
			return replies[i]
		}
		return mockmodel.Say("Done.")
	})
}

func calls(c ...call) reply { return reply{Calls: c} }

func shell(command string) call { return call{Name: "shell", Args: object{"command": command}} }

func (r *rig) last() mockmodel.Request {
	all := r.server.Requests()
	return all[len(all)-1]
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// has checks for each text, or for its absence if it begins with "!".
func (r *rig) has(got any, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if rest, absent := strings.CutPrefix(text, "!"); strings.Contains(fmt.Sprintf("%s", got), rest) == absent {
			r.Errorf("want %q in %.3000s", text, got)
		}
	}
}

func (r *rig) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.launch.Workspace, name))
	return err == nil
}

func (r *rig) notices() (codes []string) {
	for _, n := range agenttest.Emitted[events.Notice](r.Host) {
		codes = append(codes, n.Code)
	}
	return codes
}

// told is the text of every notice.
func (r *rig) told() string { return fmt.Sprint(agenttest.Emitted[events.Notice](r.Host)) }

func (r *rig) wantRefusals(n int) {
	r.Helper()
	if got := r.server.Refusals(); len(got) != n {
		r.Errorf("want %d refusals, got %q", n, got)
	}
}

func TestConformance(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		agenttest.Run(r.T, agenttest.Subject{
			Driver:     r.driver,
			Stream:     agenttest.Probe{Prompt: "[mock:default]", Want: "Hello from the mock."},
			Effect:     agenttest.Probe{Prompt: "[mock:shell]", Want: "made.txt"},
			Hang:       "[mock:hang]",
			Fail:       agenttest.Probe{Prompt: "[mock:e401]", Want: "invalid api key"},
			Spawn:      agenttest.Probe{Prompt: "[mock:shell sleep 300 & echo $! > pid; wait]", Want: "pid"},
			Recall:     agenttest.Probe{Prompt: "[mock:recall]", Want: "default"},
			Compresses: true,
			Heard:      r.server.Heard,
		})
	})
}

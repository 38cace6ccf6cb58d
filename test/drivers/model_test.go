package drivers

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// desk is a `belay up` whose session uses a scripted model.
type desk struct {
	*testing.T
	*harness.Belay
	model   *mockmodel.Server
	session *client.Session
}

func inEveryFormat(t *testing.T, test func(*desk)) {
	for api, kind := range map[string]struct {
		path   string
		vendor mockmodel.Vendor
	}{
		"openai":           {"/v1", mockmodel.Gemini3},
		"openai-responses": {"/v1", mockmodel.GPT},
		"anthropic":        {"", mockmodel.Claude},
	} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			d := &desk{T: t, model: mockmodel.New(mockmodel.Options{ScriptToolless: true})}
			d.model.Imitate("small", kind.vendor)
			server := httptest.NewServer(d.model)
			t.Cleanup(server.Close)
			d.Belay = harness.Up(t, fmt.Sprintf(`
				[agents.desk]
				driver = "model"
				api = %q
				base_url = %q
				api_key = "sk-configured"
				model = "small"
				system = "You are a help desk."
				tools = ["shell", "edit"]
				models.small.input_price = 1000
				mcp.kit = { command = [%q], env = { FAKEMCP_GREETING = "Ahoy" } }
			`, api, server.URL+kind.path, harness.Program(t, "./test/fake/fakemcp/cmd/fakemcp")))
			d.open()
			test(d)
			want(t, "refusals", d.model.Refusals(), "[]")
		})
	}
}

func (d *desk) open() { d.session = open(d.T, d.Belay, "desk") }

func open(t *testing.T, b *harness.Belay, agent string) *client.Session {
	t.Helper()
	s, err := b.Client().Open(harness.Context(t), events.Spec{Name: "s", Agent: agent, Workspace: b.Workspace})
	harness.Must(t, err)
	return s
}

func want(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func submit(t *testing.T, s *client.Session, in client.Input) (wait func() events.Receipt) {
	t.Helper()
	r, err := s.Submit(harness.Context(t), in)
	harness.Must(t, err)
	return waiter(t, s, r)
}

func waiter(t *testing.T, s *client.Session, r events.Receipt) func() events.Receipt {
	return func() events.Receipt {
		t.Helper()
		r, err := s.Wait(harness.Context(t), r.InputID)
		harness.Must(t, err)
		return r
	}
}

// allow approves the one open gate, and returns it.
func allow(t *testing.T, s *client.Session) events.Gate {
	t.Helper()
	gate := harness.Gates(t, s, 1)[0]
	_, err := s.Answer(harness.Context(t), events.Answer{Gate: gate.ID, Verdict: events.Allow})
	harness.Must(t, err)
	return gate
}

// carryOn sends continue once the turn is known to be lost.
func carryOn(t *testing.T, s *client.Session) (wait func() events.Receipt) {
	t.Helper()
	harness.Until(t, s, "the lost turn", func(state *events.State) bool { return state.Lost })
	r, err := s.Control(harness.Context(t), events.Command{Kind: events.KindContinue})
	harness.Must(t, err)
	return waiter(t, s, r)
}

func (d *desk) run(text string) events.Receipt {
	d.Helper()
	return submit(d.T, d.session, client.Input{Text: text, Yes: true})()
}

func (d *desk) last() mockmodel.Request {
	all := d.model.Requests()
	return all[len(all)-1]
}

func (d *desk) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(d.Workspace, name))
	return string(data)
}

func calls(name string, args map[string]any) mockmodel.Reply {
	return mockmodel.Reply{Think: []string{"A call, ", "then."}, Calls: []mockmodel.Call{{Name: name, Args: args}}}
}

func TestAToolLoopAndThenAnotherOwner(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		t, ctx := d.T, harness.Context(d.T)
		d.model.Register("loop", mockmodel.Steps(
			calls("mcp__kit__greet", map[string]any{"name": "Kim"}),
			// Large enough that the call, and the turn, are stored as blobs.
			calls("edit", map[string]any{"path": "note", "old": "", "new": strings.Repeat("é\"<", 40_000)}),
			mockmodel.Say("All ", "done."),
		))
		_, err := d.session.Configure(ctx, events.Change{Mode: events.ModeAcceptEdits})
		harness.Must(t, err)
		var wide bytes.Buffer
		harness.Must(t, png.Encode(&wide, image.NewGray(image.Rect(0, 0, 9000, 9))))
		files := []client.File{{Name: "a.png", Data: wide.Bytes()}}
		wait := submit(t, d.session, client.Input{Text: "[mock:loop]", Files: files})
		harness.Gates(t, d.session, 1)
		steered := submit(t, d.session, client.Input{Text: "and be quick", Kind: events.KindSteer})
		want(t, "the gate", allow(t, d.session).Tool.Name, "mcp__kit__greet")
		first := wait()
		want(t, "the turn", []any{first.Outcome, first.Reply, steered().Outcome, len(d.file("note"))}, "[completed All done. completed 160000]")
		loop := d.last()
		want(t, "the server's result, the steer", []bool{strings.HasPrefix(loop.Results[0], "Ahoy Kim from"), strings.Contains(loop.Text(), "be quick")}, "[true true]")
		state, err := d.session.State(ctx)
		harness.Must(t, err)
		want(t, "the cost", fmt.Sprintf("%.2f", state.Usage.Cost), "0.30")

		// The same prompt, from the same context, before and after kill -9.
		d.run("[mock:recall]")
		before := d.last()
		_, err = d.session.Control(ctx, events.Command{Kind: events.KindUndo, Count: 1})
		harness.Must(t, err)
		d.Crash()
		d.open()
		second := d.run("[mock:recall]")
		want(t, "a later epoch, a new request", []bool{second.Epoch > first.Epoch, d.last().Number > before.Number}, "[true true]")
		want(t, "the same request", string(d.last().Body) == string(before.Body), true)

		// It begins with what the first owner had in memory.
		const history = "[messages,input].0"
		live := strings.TrimSuffix(loop.Get(history).Raw, "]")
		want(t, "the same history", len(live) > 0 && strings.HasPrefix(before.Get(history).Raw, live), true)

		d.session, err = d.session.Fork(ctx, client.NewID(), "fork")
		harness.Must(t, err)
		want(t, "a fork's reply", d.run("[mock:recall]").Reply, "Model saw: loop,recall")
		want(t, "compress", submit(t, d.session, client.Input{Kind: events.KindCompress})().Outcome, events.Completed)
		d.run("[mock:default]")
		want(t, "the summary, the old prompt", []bool{strings.Contains(d.last().Text(), "Model saw"), strings.Contains(d.last().Text(), "be quick")}, "[true false]")
	})
}

func TestAnAttachedArchiveReachesAToolIntact(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		d.model.Register("copy", func(r mockmodel.Request) mockmodel.Reply {
			_, rest, _ := strings.Cut(r.Text(), " is at ")
			path, _, _ := strings.Cut(rest, "]")
			work := calls("shell", map[string]any{"command": "cp '" + path + "' copy"})
			return mockmodel.Steps(work, mockmodel.Say("Copied."))(r)
		})
		archive := "PK\x03\x04" + strings.Repeat("\x00\xff", 50_000)
		files := []client.File{{Name: "a.zip", Data: []byte(archive)}}
		r := submit(d.T, d.session, client.Input{Text: "[mock:copy]", Files: files, Yes: true})()
		want(d.T, "the reply, the copy, a small request",
			[]any{r.Reply, d.file("copy") == archive, len(d.last().Body) < 10_000}, "[Copied. true true]")
	})
}

func TestContinueRepeatsNoCall(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		reply := calls("shell", map[string]any{"command": "echo once >> log; sleep 300"})
		reply.Calls = append(reply.Calls, mockmodel.Call{Name: "shell", Args: map[string]any{"command": "echo never >> log"}})
		d.model.Register("work", mockmodel.Steps(reply))
		submit(d.T, d.session, client.Input{Text: "[mock:work]", Yes: true})
		harness.Eventually(d.T, "the command", func() bool { return d.file("log") != "" })
		d.Crash()
		d.open()
		d.model.Register("work", mockmodel.Steps(mockmodel.Say("I will check.")))
		r := carryOn(d.T, d.session)()
		want(d.T, "outcome, reply, requests, effects", []any{r.Outcome, r.Reply, d.last().Number, d.file("log")}, "[completed I will check. 2 once\n]")
		want(d.T, "unknown outcomes", strings.Count(d.last().Text(), "outcome of this call is unknown"), 2)
	})
}

func TestServerFaultsEndInARetryOrAReason(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		var tries atomic.Int32
		d.model.Register("busy", func(mockmodel.Request) mockmodel.Reply {
			status := map[int32]int{1: http.StatusTooManyRequests, 2: http.StatusInternalServerError}[tries.Add(1)]
			return mockmodel.Reply{Status: status, Text: []string{"At last."}, Header: http.Header{"Retry-After": {"0.01"}}}
		})
		d.model.Register("cut", mockmodel.Steps(mockmodel.Reply{Text: []string{"Half"}, Cut: true}))
		r := d.run("[mock:cut]")
		want(d.T, "a cut stream", []any{r.Outcome, r.Reply, strings.Contains(r.Reason, "broke off")}, "[failed Half true]")
		r = d.run("[mock:busy]")
		want(d.T, "after 429 and 500", []any{r.Outcome, r.Reply, tries.Load()}, "[completed At last. 3]")
	})
}

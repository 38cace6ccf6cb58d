package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// surface types commands as one person in one session.
type surface struct {
	*commands.Registry
	t       *testing.T
	client  *client.Client
	session *client.Session
}

func newSurface(t *testing.T, c *client.Client, s *client.Session, cfg config.Commands) *surface {
	t.Helper()
	r, err := commands.New(cfg)
	harness.Must(t, err)
	r.Wait = harness.Patience
	return &surface{r, t, c, s}
}

func (s *surface) handle(id, text string) (commands.Result, bool) {
	s.t.Helper()
	res, isCommand, err := s.Handle(harness.Context(s.t), commands.Request{Client: s.client, Session: s.session, InputID: id, Text: text, Prefixes: "/!"})
	harness.Must(s.t, err)
	return res, isCommand
}

func (s *surface) want(id, text, reply string) commands.Result {
	s.t.Helper()
	res, isCommand := s.handle(id, text)
	if !isCommand || !strings.Contains(res.Reply, reply) {
		s.t.Fatalf("%s: the reply is %q; want %q", text, res.Reply, reply)
	}
	return res
}

func (s *surface) run(text string) string {
	s.t.Helper()
	r, err := s.session.Run(harness.Context(s.t), client.Input{Text: text})
	harness.Must(s.t, err)
	return r.Reply
}

func (s *surface) ask() {
	s.t.Helper()
	_, err := s.session.Submit(harness.Context(s.t), client.Input{Text: "[ask] x"})
	harness.Must(s.t, err)
	harness.Gates(s.t, s.session, 1)
}

func (s *surface) allow(scope events.Scope) {
	s.t.Helper()
	_, err := s.session.Answer(harness.Context(s.t), events.Answer{Verdict: events.Allow, Grant: scope})
	harness.Must(s.t, err)
	harness.Until(s.t, s.session, "the turn to end", func(state *events.State) bool { return !state.HasWork() })
}

func TestWhatIsACommand(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	s := newSurface(t, r.Client, nil, config.Commands{
		Disabled: []string{"undo", "login"},
		Custom:   map[string]config.Command{"review": {Prompt: "Review {args}."}, "tools": {Prompt: "List your tools."}},
	})
	s.want("", "/status", "no session here yet")
	s.session = r.Session("s")
	s.run("hello")

	for _, text := range []string{"", "/", "/ help", "help", "/etc/hosts is wrong", "/status/page is down", "//help", "/compact", "!important", "é"} {
		if _, isCommand := s.handle("", text); isCommand {
			t.Errorf("%q was taken as a command", text)
		}
	}
	for text, want := range map[string]client.Input{
		"/Review a {args}\nb": {Kind: events.KindSubmit, Text: "Review a {args}\nb."},
		"/tools briefly":      {Kind: events.KindSubmit, Text: "List your tools.\n\nbriefly"},
		"!compact":            {Kind: events.KindSubmit, Text: "/compact"},
		"/queue /undo":        {Kind: events.KindSubmit, Text: "/undo"},
		"/steer left":         {Kind: events.KindSteer, Text: "left"},
		"/compress":           {Kind: events.KindCompress},
	} {
		if res, _ := s.handle("id", text); res.Submit == nil || res.Submit.ID != "id" || res.Submit.Kind != want.Kind || res.Submit.Text != want.Text {
			t.Errorf("%q submits %+v", text, res.Submit)
		}
	}
	s.want("", " /UNDO ", "/undo: the operator has disabled it")
	s.want("", "!login", "!login: the operator has disabled it")
	s.want("", "/reset the counter in main.go", "takes no arguments")
	s.want("", "!steer", "write it as: !steer text")
	if help := s.want("", "!help", "!review [text]").Reply; strings.Contains(help, "!undo") || !strings.Contains(help, "!compact") {
		t.Errorf("help is:\n%s", help)
	}
}

func TestSettingsAndReports(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	s := newSurface(t, r.Client, r.Session("s"), config.Commands{})
	s.want("", "/context", "empty")
	s.run("[usage 1500]")
	for _, step := range [][2]string{
		{"/usage", "Turn 1: 1,500 tokens"}, {"/version", "Agent: fakeagent"}, {"/tools", "/tools: the agent fake does not list"},
		{"/model", "model: small (choose from small, large)"}, {"/model LARGE", "The model is now large"}, {"/model Effort = high", "effort is now high"},
		{"/model huge", "it offers small, large"}, {"/mode Don't Ask", "dont_ask"}, {"/mode yolo", "not a mode"},
		{"/title two\nlines", "Title: two lines"}, {"/list lines", "s: idle"}, // before the catalogue has the title
		{"/budget 1.5k $2", "1,500 tokens or a cost of 2.00"}, {"/budget nan", "give a number"},
		{"/budget -1", "give a number"}, {"/budget 1,5k", "give a number"}, {"/budget 200 000", "give a number"}, {"/budget 12,000", "12,000 tokens"}, {"/budget off", "none"}, {"/share everyone", "everyone"}, {"/move missing", "does not exist"},
		{"/status", "Model: large"}, {"/list two", "s: idle, 1 turn"}, {"/archive", "Archived"}, {"/list", "no sessions"}, {"/attach nowhere", "no session"},
	} {
		s.want("", step[0], step[1])
	}
	s.ask()
	s.want("", "/model small", "once the running turn ends")
	s.want("", "/reset", "running or queued")
	s.allow("")
	if got := s.run("[options]"); !strings.HasPrefix(got, "model=small effort=high") {
		t.Fatalf("the agent has %s", got)
	}
}

func TestRepeatsChangeNothing(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	s := newSurface(t, r.Client, r.Session("s"), config.Commands{})
	s.run("one")
	s.run("two")
	s.want("undo", "/undo", "> two")
	s.want("title", "/title first", "first")
	s.want("stop", "/stop", "nothing is running")
	s.ask()
	s.want("stop", "/stop", "no turn for it")
	s.allow(events.ScopeTool)
	s.want("revoke", "/revoke all", "g3-1")
	s.ask()
	s.allow(events.ScopeDir)
	s.want("", "/title second", "second")

	s.want("undo", "/undo", "> two")
	s.want("title", "/title first", "first")
	s.want("revoke", "/revoke all", "first sent")
	s.want("", "/title", "second")
	s.want("", "/grants", "g4-1")
	if got := s.run("[recall]"); !strings.Contains(got, "one") || strings.Contains(got, "two") || strings.Count(got, "[ask]") != 2 {
		t.Fatalf("the agent remembers %q", got)
	}
	if res := s.want("retry", "/retry", "again"); res.Turn != "retry" {
		t.Fatalf("retry began %q", res.Turn)
	}
	_, err := s.session.Wait(harness.Context(t), "retry")
	harness.Must(t, err)

	harness.Must(t, os.Mkdir(filepath.Join(r.Workspace, "my dir"), 0o755))
	for _, text := range []string{"/fork", "/new fake my dir", "/new ./my dir"} {
		first := s.want(text, text, "session").Attach
		if text != "/fork" {
			s.session = first // as a surface would have, before it saw the message again
		}
		if again := s.want(text, text, "session").Attach; again.ID() != first.ID() {
			t.Fatalf("%s made two sessions", text)
		}
	}
	if res := s.want("", "/new nobody", "nobody"); res.Attach != nil || res.Refusal == nil {
		t.Fatalf("a session with an unknown agent gave %+v", res)
	}
}

func TestDirectoryGrantSpansOwners(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	r.Owner(actors.Config{Pool: "far"})
	other, err := r.Client.Open(harness.Context(t), events.Spec{Pool: "far", Workspace: r.Workspace})
	harness.Must(t, err)
	near, far := newSurface(t, r.Client, r.Session("s"), config.Commands{}), newSurface(t, r.Client, other, config.Commands{})
	near.ask()
	near.allow(events.ScopeDir)
	if got := far.run("[ask] x"); got != "allowed" {
		t.Fatalf("the other owner's agent was %s", got)
	}
	far.want("", "/grants", "g1-1@"+near.session.ID())
	near.want("", "/revoke G1-1", "Revoked g1-1")
	far.ask()
}

func TestCommandsWaitForAnOwner(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := newSurface(t, r.Client, r.Session("s"), config.Commands{})
	s.Wait = time.Millisecond
	if res := s.want("", "/title kept", "stored, and waits for an owner"); !res.Pending {
		t.Fatal("the title is not pending")
	}
	if res := s.want("", "/new", "waits for an owner"); res.Attach == nil {
		t.Fatal("there is no new session")
	}
	s.want("", "/fork", "no fork was made")
	s.want("", "/stop", "no owner")
	s.want("", "/status", "no owner has run it")
	r.Owner(actors.Config{})
	harness.Until(t, s.session, "the title", func(state *events.State) bool { return state.Settings.Title == "kept" })
}

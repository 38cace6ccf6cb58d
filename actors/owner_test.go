package actors_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestIdleSessionIsReleasedWithAnEmptyInbox(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(actors.Config{AgentIdle: 50 * time.Millisecond, ReleaseAfter: 50 * time.Millisecond})
	s := r.Session("s")
	waitDead(t, run(t, s, "", "[spawn]").Reply)
	harness.Until(t, s, "the release", func(s *events.State) bool { return s.Holder == "" })
	harness.Eventually(t, "the trim", func() bool { b, err := r.Store.Backlog(t.Context(), ""); return err == nil && len(b) == 0 })
	if v, err := recovery.Load(t.Context(), r.Store, s.ID()); err != nil || v.Tail != 0 {
		t.Errorf("the snapshot is %d commits behind: %v", v.Tail, err)
	}
	if got := run(t, s, "", "[recall]"); got.Epoch != 2 || !strings.Contains(got.Reply, "[spawn]") {
		t.Errorf("the next turn: %+v", got)
	}
}

func TestStopLeavesNoDescendant(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	s := r.Session("s")
	submit(t, s, "a", "[spawn pid]")
	pid := 0
	harness.Eventually(t, "the pid", func() bool {
		data, _ := os.ReadFile(filepath.Join(r.Workspace, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid != 0
	})
	control(t, s, events.Command{Kind: events.KindCancel})
	if wantEnding(t, s, "a", events.Cancelled, "stopped by admin"); harness.Alive(pid) {
		t.Error("the receipt came before the agent's descendant was dead")
	}
}

func TestTurnsWaitVisiblyForAnAgent(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := r.Owner(actors.Config{MaxAgents: 1})
	first, second := r.Session("first"), r.Session("second")
	submit(t, first, "a", "[ask] ls")
	harness.Gates(t, first, 1)
	submit(t, second, "b", "hello")
	state := harness.Until(t, second, "the wait", func(s *events.State) bool { return s.Waiting != "" })
	if live, waiting := owner.Agents(); !strings.Contains(state.Waiting, "agents are in use") || live != 1 || waiting != 1 {
		t.Fatalf("waiting for %q, with %d agents live and %d waiting", state.Waiting, live, waiting)
	}
	control(t, first, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Verdict: events.Allow}})
	wantEnding(t, second, "b", events.Completed, "echo: hello")

	// An agent that is merely idle gives way at once.
	run(t, first, "c", "again")
}

func TestSilentAgentTimesOutAndDeafOneIsKilled(t *testing.T) {
	t.Parallel()
	r, c := rig.New(t), &clock{}
	r.Owner(actors.Config{Now: c.now})
	s := r.Session("s")
	submit(t, s, "a", "[deaf]")
	harness.Until(t, s, "the last words", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() == "deaf" })
	c.skip(11 * time.Minute)
	wantEnding(t, s, "a", events.Failed, "said nothing for 10m")
	run(t, s, "b", "hello")
	wantEnding(t, s, "b", events.Completed, "echo: hello")
}

func TestGrantAndModeOutliveTheirOwnerAndTheGrantExpires(t *testing.T) {
	t.Parallel()
	for _, scope := range []events.Scope{events.ScopeTool, events.ScopeDir} {
		r, c := rig.New(t), &clock{}
		owner, s := r.Owner(actors.Config{Now: c.now}), r.Session("s")
		control(t, s, events.Command{Kind: events.KindConfigure, Change: &events.Change{Mode: events.ModeAcceptEdits}})
		submit(t, s, "a", "[ask] ls")
		harness.Gates(t, s, 1)
		control(t, s, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Verdict: events.Allow, Grant: scope}})
		wantEnding(t, s, "a", events.Completed, "allowed")

		owner.Kill()
		c.skip(25 * time.Minute)
		r.Owner(actors.Config{Now: c.now})
		if got := run(t, s, "b", "[ask] ls"); got.Reply != "allowed" || got.Epoch != 2 {
			t.Fatalf("under the %s grant: %+v", scope, got)
		}
		c.skip(5 * time.Minute)
		run(t, s, "c", "[tool Edit edit notes.txt]")
		wantEnding(t, s, "c", events.Completed, "allowed")
		submit(t, s, "d", "[ask] ls")
		harness.Gates(t, s, 1)
		c.skip(time.Hour)
		wantEnding(t, s, "d", events.Completed, "denied")
	}
}

func TestFencedOwnerNoticesByItsOwnTimer(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	s := r.Session("s")
	submit(t, s, "a", "[ask] ls")
	harness.Gates(t, s, 1)
	journal, err := fakeagent.ReadJournal(r.Journal)
	harness.Must(t, err)

	// A successor that goes on beating, so that the session stays its own.
	go func() {
		for tick := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-tick {
			r.Store.Beat(streams.Beat{Owner: "successor", Pool: "default"})
		}
	}()
	v, err := recovery.Load(t.Context(), r.Store, s.ID())
	harness.Must(t, err)
	// With the inbox empty, no sweep will bring the session to the owner's mind.
	harness.Must(t, r.Store.Trim(t.Context(), streams.Address{Pool: "default", Session: s.ID()}, v.At.Inbox, true))
	claim, err := r.Store.Append(t.Context(), v.At, v.At.Inbox, events.Commit{
		MinWriter: 1, Session: s.ID(), Holder: "successor", Prev: v.State.Head,
		Events: []events.Event{events.NewEvent(v.State.Seq+1, 2, time.Now(), events.SessionClaimed{Holder: "successor"})},
	})
	harness.Must(t, err)
	waitDead(t, fmt.Sprint(journal[0].PID))
	if head, err := r.Store.Head(t.Context(), s.ID()); err != nil || head.Hash != claim.Hash {
		t.Errorf("the fenced owner appended %+v, %v", head.Events, err)
	}
}

func TestUnreadableCommandIsRefusedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := r.Session("s")
	for _, junk := range []string{"\xff{", `{"kind":"submit","input_id":"odd","prompt":7}`} {
		_, err := jetStream(t, r).Publish(t.Context(), "belay.in.default."+s.ID(), []byte(junk))
		harness.Must(t, err)
	}
	r.Owner(actors.Config{}) // nobody rang, so only the sweep can find them
	wantEnding(t, s, "odd", events.Refused, "does not know the command")
	run(t, s, "a", "hello")
	wantEnding(t, s, "a", events.Completed, "echo: hello")
}

func TestOwnerDeclinesASessionThatNeedsANewerWriter(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := r.Session("s")
	newer, err := r.Store.Append(t.Context(), streams.Position{}, streams.Cursor{}, events.Commit{
		MinWriter: events.WriterVersion + 1, Session: s.ID(), Holder: "newer",
		Events: []events.Event{events.NewEvent(1, 1, time.Now(), events.SessionReleased{})},
	})
	harness.Must(t, err)
	submit(t, s, "a", "hello")
	var log harness.Buffer
	r.Owner(actors.Config{Log: harness.Logger(&log)})
	harness.Eventually(t, "the refusal", func() bool { return strings.Contains(log.String(), "upgrade it") })
	receipt, err := s.Receipt(t.Context(), "a")
	if head, _ := r.Store.Head(t.Context(), s.ID()); err != nil || head.Hash != newer.Hash || receipt.Status != events.Accepted {
		t.Errorf("the input is %s and the head is %+v: %v", receipt.Status, head.Events, err)
	}
}

func TestPanicRestartsTheActorFromTheLog(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var panicked atomic.Bool
	r.Owner(actors.Config{Log: harness.Logger(new(harness.Buffer)), OnCommit: func(c events.Commit, _ time.Duration) {
		if _, opened := c.Last().Body.(events.GateOpened); opened && !panicked.Swap(true) {
			panic("a bug")
		}
	}})
	s := r.Session("s")
	if got := run(t, s, "a", "[ask] ls"); got.Status != events.Unknown {
		t.Fatalf("got %+v", got)
	}
	control(t, s, events.Command{Kind: events.KindDiscard})
	if got := run(t, s, "b", "hello"); got.Epoch != 2 || got.Outcome != events.Completed {
		t.Errorf("got %+v", got)
	}
}

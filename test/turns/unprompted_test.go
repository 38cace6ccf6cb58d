package turns

import (
	"fmt"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

func TestAFollowUpIsGatedShownAndRemembered(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	b := up(t, "status", kim.Config())
	kim.Say("[job built] [ask] make install")
	kim.See("started")
	s := kim.Session(b)
	b.Run("show", s.ID()).Want(0, "idle, with 1 task in the background", "wait for built")
	watch := b.Spawn("watch", s.ID())
	watch.WaitFor("Watching")
	editor, _ := startEditor(t, b, s)

	touch(t, b, "built")
	harness.Gates(t, s, 1)
	b.Crash()
	b.Run("approve", s.ID(), "g2-1").Want(0)
	wantTurn(t, s, 2, events.KindUnprompted, "allowed")
	kim.See("wait for built has ended")
	kim.See("The agent went on by itself, for kim (slack)")
	kim.See("allowed by admin")
	watch.WaitFor("the agent went on by itself")
	editor.WaitFor("The agent went on by itself")

	b.Run("fork", s.ID(), "copy").Want(0)
	b.Run("run", "-s", "copy", "[blocks]").Want(0, "The assistant went on by itself", "make install")
	b.Run("verify").Want(0)
}

func TestAFollowUpHasNoYesAndIsHeldToTheBudget(t *testing.T) {
	t.Parallel()
	b := up(t, "status", "")
	s := b.Session("s")
	b.Run("run", "-s", "s", "--yes", "[job one] [job two] [ask] make").Want(0, "In the background: wait for one")
	b.Run("run", "-s", "s", "--yes", "[usage 100]").Want(0)
	b.Run("budget", "s", "50").Want(0)
	touch(t, b, "one")
	if gate := harness.Gates(t, s, 1)[0]; gate.Kind != events.GateBudget {
		t.Fatalf("the gate is %+v", gate)
	}
	b.Run("approve", "s").Want(0)
	wantTurn(t, s, 3, events.KindUnprompted, "started")
	touch(t, b, "two")
	harness.Gates(t, s, 1)
	b.Run("deny", "s", "g4-1").Want(0)
	wantTurn(t, s, 4, events.KindUnprompted, "denied")
}

func TestAFollowUpGoesToTheCallback(t *testing.T) {
	t.Parallel()
	receiver := webhooktest.NewReceiver(t)
	b := up(t, "status", webhooktest.Route("r")+receiver.TOML())
	body := fmt.Sprintf(`{"text":"[later 0] the rest","reply":%q}`, receiver.URL+"/back")
	_, err := webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r", body)
	harness.Must(t, err)
	got := receiver.Wait(2)
	first, next := got[0], got[1]
	if first.Unprompted || !next.Unprompted || next.Text != "echo: the rest" || next.InputID != first.InputID || next.ID == first.ID {
		t.Errorf("the callbacks are %+v", got)
	}
}

func TestNoFollowUpForSomeoneWhoHasLostTheRight(t *testing.T) {
	t.Parallel()
	b, ctx := up(t, "status", ""), harness.Context(t)
	b.Run("user", "add", "kim", "--role", "driver").Want(0)
	kim, err := b.Client().AsUser(ctx, "kim")
	harness.Must(t, err)
	s, err := kim.Open(ctx, events.Spec{Name: "s"})
	harness.Must(t, err)
	_, err = s.Run(ctx, client.Input{Text: "[job built] [ask] make"})
	harness.Must(t, err)
	b.Run("user", "remove", "kim").Want(0)

	touch(t, b, "built")
	s, err = b.Client().Session(ctx, s.ID())
	harness.Must(t, err)
	harness.Notice(t, s, "for kim, who may no longer prompt here")
	pid := b.Journal()[0].PID
	harness.Eventually(t, "the agent to end", func() bool { return !harness.Alive(pid) })
	if started := harness.Logged[events.TurnStarted](t, s); len(started) != 1 {
		t.Errorf("the turns are %+v", started)
	}
}

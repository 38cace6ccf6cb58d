package turns

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

// rows reads `belay sessions --json`, by name.
func rows(t *testing.T, b *harness.Belay, flags ...string) map[string]events.Summary {
	t.Helper()
	var page client.Page
	harness.Must(t, json.Unmarshal([]byte(b.Run(append([]string{"sessions", "--json"}, flags...)...).Want(0).Stdout), &page))
	byName := map[string]events.Summary{}
	for _, s := range page.Sessions {
		byName[s.Name] = s
	}
	return byName
}

func wantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(text) {
			t.Errorf("no line is like %q in\n%s", pattern, text)
		}
	}
}

func TestTheMorningAfter(t *testing.T) {
	t.Parallel()
	b := up(t, "", "")
	b.Run("run", "-s", "good", "tidy up").Want(0)
	b.Run("run", "-s", "bad", "[fail] 401 the key has expired").Want(1)
	b.Run("run", "-s", "late", "--gate-timeout", "1s", "[ask] deploy").Want(0, "1 request expired", "continue late")

	wantLines(t, b.Run("sessions").Want(0).Stdout,
		`good +idle, completed, unread `,
		`bad +idle, failed, unread .*  .*401 the key has expired`,
		`late +idle, 1 request expired, unread `)
	wantLines(t, b.Run("run", "/list").Want(0).Stdout,
		`good: .*unread \(completed\)`,
		`bad: .*unread \(failed: .*401 the key has expired`,
		`late: .*unread \(1 request expired\)`)
	wantLines(t, b.Run("show", "good").Want(0).Stdout, `Last turn +completed$`, `Unread +yes`)
	wantLines(t, b.Run("show", "bad").Want(0).Stdout, `Last turn +failed: .*401 the key has expired`)
	wantLines(t, b.Run("show", "late").Want(0).Stdout, `Last turn +completed \(1 request expired\)`, ` .* continue late$`)
	b.Run("show", "bad", "--json").Want(0, `"last_outcome":"failed"`, `"unread":true`)

	// Another device reads one of them.
	b.Env = append(b.Env, "BELAY_TOKEN="+b.Info().Token)
	remote := []string{"--url", b.Info().URL}
	b.Run(append([]string{"read", "good"}, remote...)...).Want(0, "Turn 1 completed", "echo: tidy up")
	b.Run(append([]string{"show", "good", "--json"}, remote...)...).Want(0, `"unread":false`)
	check := func(all map[string]events.Summary) {
		t.Helper()
		good, bad, late := all["good"], all["bad"], all["late"]
		if good.Unread || !bad.Unread || !late.Unread {
			t.Errorf("unread: good %v, bad %v, late %v", good.Unread, bad.Unread, late.Unread)
		}
		if good.LastOutcome != events.Completed || good.Denied != 0 || bad.LastOutcome != events.Failed || late.Expired != 1 {
			t.Errorf("the rows are %+v", all)
		}
	}
	check(rows(t, b))
	check(rows(t, b, remote...))

	// An editor shows the reply to its own prompt.
	edited := b.Session("good")
	_, send := startEditor(t, b, edited)
	send(`"id":1,"method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"more"}]}`, edited.ID())
	harness.Eventually(t, "the editor's turn to be read", func() bool {
		turn, _ := edited.LastRead(harness.Context(t))
		return turn == 2
	})

	// The marks are in a backup.
	archive := filepath.Join(b.Dir, "night.bak")
	b.Run("backup", archive).Want(0)
	restored := harness.New(t, "")
	restored.Run("restore", archive).Want(0)
	restored.Start()
	check(rows(t, restored))
}

func TestAGateWaitsAsLongAsItsSessionSays(t *testing.T) {
	t.Parallel()
	b := up(t, "", "[approvals]\ngate_timeout = \"50ms\"\n")
	ctx := harness.Context(t)
	s := b.Session("s")
	b.Run("timeout", "s", "soon").Want(1, "such as 8h")
	b.Run("timeout", "s", "none").Want(0, "waits until someone answers")
	b.Run("run", "-s", "s", "--detach", "[ask] deploy").Want(0)
	harness.Gates(t, s, 1)
	b.Crash()
	// By the time that another session's gate has expired, this one's would have too.
	b.Run("run", "-s", "other", "[ask] deploy").Want(0, "1 request expired")
	state := harness.Until(t, s, "a new owner", func(s *events.State) bool { return s.Epoch > 1 })
	if len(state.Gates) != 1 || !state.Gates[0].Expires.IsZero() || state.MinWriter != 2 {
		t.Fatalf("the gates are %+v, and min_writer is %d", state.Gates, state.MinWriter)
	}
	b.Run("show", "s").Want(0, "Gate timeout", "It waits until someone answers.")
	b.Run("approve", "s").Want(0)
	wantTurn(t, s, 1, events.KindSubmit, "allowed")

	_, err := s.Configure(ctx, events.Change{GateTimeout: events.TimeoutDefault})
	harness.Must(t, err)
	for _, name := range []string{"s", "other"} {
		b.Run("show", name, "--json").Want(0, `"min_writer":1`)
	}
}

func TestAnExpiredCommandIsCarriedOnOnce(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	b := up(t, "", "[approvals]\ngate_timeout = \"50ms\"\n"+kim.Config())
	ctx := harness.Context(t)

	kim.Say("[ask] deploy")
	offer := kim.See("Nobody answered in time")
	inChat := kim.Session(b)
	b.Run("timeout", inChat.ID(), "none").Want(0)
	kim.Press(offer, "Carry on")
	if turn := harness.Turn(t, inChat, 2); !turn.Admission.AfterExpiry || turn.Admission.By.User != "kim" {
		t.Errorf("the second turn is for %+v", turn.Admission)
	}

	// The shell can only be given the command again.
	b.Run("run", "-s", "sh", "--agent", "shell", "echo ran >> ran").Want(4, "continue sh")
	b.Run("timeout", "sh", "1h").Want(0)
	s := b.Session("sh")
	var presses sync.WaitGroup
	for range 4 {
		presses.Go(func() {
			_, err := s.Control(ctx, events.Command{Kind: events.KindContinue, Generation: 1})
			if err != nil && !errors.Is(err, events.ErrStale) {
				t.Error(err)
			}
		})
	}
	presses.Wait()
	harness.Gates(t, s, 1)
	b.Run("continue", "sh").Want(1, "already gone on")
	b.Run("approve", "sh").Want(0)
	state := harness.Until(t, s, "the queue to drain", func(s *events.State) bool { return !s.Busy() })
	ran, err := os.ReadFile(filepath.Join(b.Workspace, "ran"))
	if string(ran) != "ran\n" || state.Generation != 2 || state.LastOutcome != events.Completed {
		t.Errorf("after %d turns, the last %s, the file has %q: %v", state.Generation, state.LastOutcome, ran, err)
	}
}

func TestACallbackHearsOfAnExpiryAndOfWhatFollows(t *testing.T) {
	t.Parallel()
	receiver := webhooktest.NewReceiver(t)
	b := up(t, "", "[approvals]\ngate_timeout = \"50ms\"\n"+webhooktest.Route("r")+receiver.TOML()+"gates = \"ask\"\n")
	body := fmt.Sprintf(`{"text":"[ask] deploy","reply":%q}`, receiver.URL+"/back")
	_, err := webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r", body)
	harness.Must(t, err)
	first := receiver.Wait(1)[0]
	if first.Denied != 1 || first.Expired != 1 {
		t.Errorf("the callback is %+v", first)
	}
	b.Run("continue", first.Session).Want(0)
	if second := receiver.Wait(2)[1]; second.InputID != first.InputID || second.ID == first.ID || second.Denied != 0 {
		t.Errorf("the second callback is %+v", second)
	}
}

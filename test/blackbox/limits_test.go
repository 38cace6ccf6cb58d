package blackbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestUnrulyAgent(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[limits]\nacp_line = \"21MiB\"\n")
	for _, c := range []struct{ prompt, reply, reason string }{
		{prompt: "[chunks 100000]", reply: fakeagent.Chunks(100000)},
		{prompt: fmt.Sprintf("[line %d]", 20<<20), reply: strings.Repeat("x", 20<<20)},
		{prompt: "[garbage]", reply: "before after"},
		{prompt: fmt.Sprintf("[line %d]", 22<<20), reason: "limit"},
		{prompt: "[broken]", reason: "fake"},
		{prompt: "[exit]", reply: "exiting", reason: "status 3"},
	} {
		result := b.Run("run", "--session", "s", "--json", c.prompt)
		r, want := result.Receipt(), events.Completed
		if c.reason != "" {
			want = events.Failed
		}
		if r.Outcome != want || r.Reply != c.reply || !strings.Contains(r.Reason, c.reason) || (result.Status == 0) != (c.reason == "") {
			t.Errorf("%s: status %d, %s with a reply of %d bytes: %s", c.prompt, result.Status, r.Outcome, len(r.Reply), r.Reason)
		}
		b.Run("run", "--session", "s", "next").Want(0, "echo: next")
	}
}

func TestAnyTextIsAName(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	names, ids := []string{"*", ">", "a.b", "a", "../x", "日本語", "a b\r\nPUB x", "system", strings.Repeat("n", 512)}, map[string]bool{}
	for i, name := range names {
		r := b.Run("run", "--session", name, "--id", name, "--json", fmt.Sprint("for ", i)).Want(0).Receipt()
		if ids[r.Session] = true; r.Generation != 1 || r.InputID != name {
			t.Errorf("%q: %+v", name, r)
		}
	}
	for i, name := range names {
		if r := b.Run("run", "--session", name, "--json", "[recall]").Want(0).Receipt(); r.Reply != fmt.Sprint("recall:\nfor ", i) {
			t.Errorf("%q knows %q", name, r.Reply)
		}
	}
	if len(ids) != len(names) {
		t.Errorf("%d names made %d sessions", len(names), len(ids))
	}
	b.Run("run", "--session", strings.Repeat("n", 513), "hello").Want(1, "512")
	b.Run("show", "b").Want(1, `no session "b"`)
}

func TestLargeAndOversizedPrompts(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	large := strings.Repeat("<é\">", 3<<20/5)
	for range 2 {
		if r := runWithInput(t, b, large, "run", "--session", "s", "--id", "large", "--json", "-").Want(0).Receipt(); r.Reply != fakeagent.Echo(large) || r.Generation != 1 {
			t.Fatalf("got %+v", r)
		}
	}
	runWithInput(t, b, large+"!", "run", "--session", "s", "--id", "large", "-").Want(1, "admission_conflict")
	runWithInput(t, b, large+large, "run", "--session", "s", "--id", "unused", "-").Want(1, "limit")
	b.Run("run", "--session", "s", "--id", "unused", "shorter").Want(0, "echo: shorter")
}

func TestFullStoreLosesNothingAndStillStops(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[nats]\nmax_store = \"6MiB\"\n")
	b.Run("run", "--session", "busy", "--id", "hang", "--detach", "[hang]").Want(0)
	harness.Until(t, b.Session("busy"), "the turn", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	b.Run("run", "--session", "busy", "--id", "queued", "--detach", "queued").Want(0)

	filler, stored := b.Session("filler"), 0
	for size := 1 << 20; size > 0; {
		_, err := filler.Run(t.Context(), client.Input{ID: fmt.Sprint(stored), Text: fmt.Sprint(stored, strings.Repeat("x", size))})
		if events.ErrStoreFull.Is(err) {
			size /= 4
			continue
		}
		harness.Must(t, err)
		stored++
	}
	harness.Eventually(t, "a prompt to be refused", func() bool {
		r := b.Run("run", "--session", "filler", strings.Repeat("y", 4000))
		return r.Status != 0 && r.Want(1, "store is full").Status == 1
	})
	b.Run("run", "--session", "busy", "--id", "queued", "--detach", "queued").Want(0) // a retry needs no room
	b.Run("stop", "busy").Want(0)
	b.Run("receipt", "busy", "hang", "--wait", "60s").Want(4)
	b.Run("receipt", "busy", "queued", "--wait", "60s").Want(0, "echo: queued")

	b.Crash()
	for i := range stored {
		if r, err := filler.Receipt(t.Context(), fmt.Sprint(i)); err != nil || r.Outcome != events.Completed {
			t.Errorf("input %d: %+v, %v", i, r, err)
		}
	}
	_, err := filler.Control(t.Context(), events.Command{Kind: events.KindDelete})
	harness.Must(t, err)
	harness.Eventually(t, "room again", func() bool { return b.Run("run", "--session", "busy", "hello").Status == 0 })

	// An agent cannot fill what is left either.
	flood := b.Run("run", "--session", "flood", "--agent", "shell", "--yes", "--json", "yes").Want(1).Receipt()
	if flood.Outcome != events.Failed || flood.Code != events.ErrStoreFull.Code {
		t.Errorf("the flood ended as %s: %s", flood.Outcome, flood.Reason)
	}
}

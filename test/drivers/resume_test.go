package drivers

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestModelTurnResumesFromTheLog(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		t := d.T
		work := calls("shell", map[string]any{"command": "echo one >> log"})
		work.Calls = append(work.Calls, mockmodel.Call{Name: "shell", Args: map[string]any{"command": "echo two >> log"}})
		var cutOff atomic.Bool
		d.model.Register("work", func(r mockmodel.Request) mockmodel.Reply {
			switch {
			case len(r.Results) == 0:
				return work
			case !cutOff.Swap(true):
				return mockmodel.Reply{Think: []string{"Half a thought"}, Text: []string{"Half a rep"}, Hang: true}
			}
			return mockmodel.Say("A whole reply.")
		})
		wait := submit(t, d.session, client.Input{Text: "[mock:work]"})

		// Each gate stays open under its id, and no call is made twice.
		for _, id := range []string{"g1-1", "g1-2"} {
			harness.Until(t, d.session, id, func(s *events.State) bool { _, open := s.Gate(id); return open })
			d.Crash()
			want(t, "the gate", allow(t, d.session).ID, id)
		}
		harness.Until(t, d.session, "half a reply", func(s *events.State) bool { return s.Turn.Reply() == "Half a rep" })
		d.Crash()

		r := wait()
		want(t, "outcome, reply, requests, effects", []any{r.Outcome, r.Reply, d.last().Number, d.file("log")}, "[completed A whole reply. 3 one\ntwo\n]")
		want(t, "the model was reminded of what was cut off", strings.Contains(string(d.last().Body), "Half a"), false)
		d.Belay.Run("replay", "s").Want(0, "Half a rep", "cut off by a restart", "A whole reply.")
		d.Belay.Run("verify").Want(0)
	})
}

func TestResumedCallOfAToolThatIsGone(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		t := d.T
		d.model.Register("work", mockmodel.Steps(calls("shell", map[string]any{"command": "echo ran > log"}), mockmodel.Say("Done.")))
		wait := submit(t, d.session, client.Input{Text: "[mock:work]"})
		harness.Gates(t, d.session, 1)
		d.Up.Kill()
		config, err := os.ReadFile(d.Config)
		harness.Must(t, err)
		config = bytes.Replace(config, []byte(`"shell", "edit"`), []byte(`"edit"`), 1)
		harness.Must(t, os.WriteFile(d.Config, config, 0o600))
		d.Start()
		want(t, "outcome and effects", []any{wait().Outcome, d.file("log")}, "[completed ]")
		want(t, "the model was told", strings.Contains(d.last().Text(), "have changed"), true)
		d.Belay.Run("replay", "s").Want(0, "out of date")
	})
}

func TestReloadWaitsForAModelsToolCall(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no reload")
	}
	t.Parallel()
	inEveryFormat(t, func(d *desk) {
		t := d.T
		command := "echo begun >> log; until [ -e go ]; do sleep 0.02; done"
		d.model.Register("work", mockmodel.Steps(calls("shell", map[string]any{"command": command}), mockmodel.Say("Done.")))
		wait := submit(t, d.session, client.Input{Text: "[mock:work]", Yes: true})
		harness.Eventually(t, "the command", func() bool { return d.file("log") != "" })
		reload := d.Spawn("reload")
		d.Belay.Run("run", "--agent", "shell", "--session", "other", "--yes", "sleep 0.5; touch go").Want(0)
		reload.Result().Want(0)
		r := wait()
		want(t, "outcome, reply, effects", []any{r.Outcome, r.Reply, d.file("log")}, "[completed Done. begun\n]")
	})
}

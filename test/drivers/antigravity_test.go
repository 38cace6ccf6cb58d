package drivers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagy"
	"github.com/belay/belay/test/rig/harness"
)

func TestAStartedAgyResumesAfterACrash(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, fmt.Sprintf("[agents.agy]\ndriver = 'antigravity'\ncommand = [%q]\nenv = { FAKEAGY_STATE = %q }\n",
		harness.Program(t, "./test/fake/fakeagy/cmd/fakeagy"), t.TempDir()))
	s := open(t, b, "agy")
	wait := submit(t, s, client.Input{Text: "run true"})
	want(t, "the gate", allow(t, s).Tool.Command, "true")
	want(t, "the reply", wait().Reply, "Done.")
	b.Reboot()
	want(t, "the reply after kill -9", submit(t, open(t, b, "agy"), client.Input{Text: "recall"})().Reply, "Heard: run true | recall")
}

func TestAnAttachedAgyRunsOnlyWhatWasApproved(t *testing.T) {
	t.Parallel()
	agy := fakeagy.Start(fakeagy.Options{Token: "secret", Workspace: t.TempDir()})
	t.Cleanup(agy.Close)
	b := harness.Up(t, fmt.Sprintf("[agents.agy]\ndriver = 'antigravity'\naddress = %q\ntoken = 'secret'\n", agy.Address))
	s := open(t, b, "agy")
	agy.Inject("HandleCascadeUserInteraction", fakeagy.Fault{Expire: true, Retry: "rm -f x"})
	submit(t, s, client.Input{Text: "run ls"})
	ls := allow(t, s)
	rm := harness.Gates(t, s, 1)[0]
	want(t, "the cards", []any{ls.Tool.Command, rm.Tool.Command, strings.HasPrefix(rm.ID, "g1-agy_")}, "[ls rm -f x true]")

	var deliveries []events.VerdictReported
	for e, err := range s.Events(harness.Context(t), 0) {
		harness.Must(t, err)
		if d, ok := e.Body.(events.VerdictReported); ok {
			deliveries = append(deliveries, d)
		}
	}
	want(t, "the log", deliveries, []events.VerdictReported{{Gate: ls.ID, Delivery: events.Superseded}})

	// agy outlives the owner, parked on the second gate. The continuation
	// quotes the lost prompt, so the fake then asks about ls anew.
	b.Reboot()
	s = open(t, b, "agy")
	wait := carryOn(t, s)
	want(t, "the new card", allow(t, s).Tool.Command, "ls")
	want(t, "outcome, commands, open gates", []any{wait().Outcome, agy.Ran(), agy.Waiting()}, "[completed [ls] 0]")
}

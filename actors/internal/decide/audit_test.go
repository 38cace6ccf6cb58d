package decide

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// check reads the log as an auditor would, without the fold.
func (r *trial) check() {
	endings, starts, verdicts := map[string][]events.Receipt{}, map[string]int{}, map[string]int{}
	open, holders := map[string]events.Gate{}, map[uint64]string{}
	said, cutOff, reports, issued := map[uint64]string{}, map[uint64]bool{}, map[string]int{}, map[string]bool{}
	queued := map[string]events.Admission{}
	var turn, lastNotice string
	var generation uint64
	var wrote []string // who has given the turn's agent free text
	issue := func(gate string) {
		if issued[gate] {
			r.t.Fatalf("the id %s was issued twice", gate)
		}
		issued[gate] = true
	}
	for _, c := range r.log {
		epoch := c.First().Epoch
		if holder, ok := holders[epoch]; ok && holder != c.Holder {
			r.t.Fatalf("epoch %d has two writers", epoch)
		}
		holders[epoch] = c.Holder
		for _, e := range c.Events {
			if receipt, ok := e.Ending(); ok {
				endings[receipt.Admission] = append(endings[receipt.Admission], receipt)
				if receipt.Seq != e.Seq {
					r.t.Fatalf("the receipt in event %d names event %d", e.Seq, receipt.Seq)
				}
			}
			switch b := e.Body.(type) {
			case events.InputQueued:
				if b.Admission.Kind == events.KindUnprompted {
					r.checkUnprompted(b.Admission, queued[turn], wrote)
				}
				queued[b.Admission.ID] = b.Admission
			case events.BackgroundChanged:
				if b.Stopped != "" && lastNotice != b.Stopped {
					r.t.Fatalf("background work was stopped with no notice: %s", b.Stopped)
				}
			case events.Notice:
				lastNotice = b.Text
			case events.TurnStarted:
				if starts[b.Admission]++; len(open) > 0 {
					r.t.Fatalf("gates %v outlived their turn", open)
				}
				turn, generation, wrote = b.Admission, b.Generation, []string{queued[b.Admission].By.User}
				if queued[turn].Kind == events.KindUnprompted {
					wrote = append(wrote, queued[turn].Authors...)
				}
			case events.Chunk:
				said[generation] += b.Text
			case events.TurnLost:
				cutOff[b.Generation] = true
			case events.TurnStopping:
				cutOff[generation] = cutOff[generation] || errors.Is(&b.Cause, events.ErrStoreFull) || errors.Is(&b.Cause, events.ErrTooLarge)
			case events.VerdictReported:
				if reports[b.Gate]++; reports[b.Gate] > 1 {
					r.t.Fatalf("the verdict on %s was reported twice", b.Gate)
				}
			case events.TurnEnded:
				if want := r.said[generation]; !cutOff[generation] && said[generation] != want {
					r.t.Fatalf("turn %d has %d bytes of text in the log, and its agent said %d", generation, len(said[generation]), len(want))
				}
				if b.Turn.Whole == nil && asJSON(b.Turn.Admission) != asJSON(queued[turn]) {
					r.t.Fatalf("turn %d does not hold the prompt that it was given", generation)
				}
				if err := LoadBlobs(b.Turn, r.load); err != nil {
					r.t.Fatal(err)
				}
			case events.GateOpened:
				issue(b.Gate.ID)
				open[b.Gate.ID] = b.Gate
			case events.GateWithdrawn:
				delete(open, b.Gate)
			case events.GateDecided:
				issue(b.Gate.ID)
				verdicts[b.Gate.ID]++
				if strings.HasPrefix(b.Resolution.Rule, "--yes") && slices.ContainsFunc(wrote, func(user string) bool { return user != wrote[0] }) {
					r.t.Fatalf("%s was allowed by %s after words from %v", b.Gate.ID, b.Resolution.Rule, wrote)
				}
				if b.Resolution.Verdict == events.Allow && strings.Contains(b.Resolution.Rule, "lee") && r.demotedBy(e) {
					r.t.Fatalf("%s was allowed by %s after lee was demoted", b.Gate.ID, b.Resolution.Rule)
				}
			case events.GateSettled:
				r.checkVerdict(e, b.Resolution, open, wrote)
				if v := b.Resolution; v.By != nil && (v.Reason != "" || len(v.Responses) > 0 && v.Responses[0].Text != "") {
					wrote = append(wrote, v.By.User)
				}
				verdicts[b.Resolution.Gate]++
				delete(open, b.Resolution.Gate)
			}
		}
	}

	first := map[string]bool{}
	for _, c := range r.inbox {
		id := events.AdmissionID("s", c.InputID)
		if len(endings[id]) != 1 || !first[id] && endings[id][0].Hash != c.Hash {
			r.t.Fatalf("input %s (hash %s) has the endings %+v", c.InputID, c.Hash, endings[id])
		}
		first[id] = true
	}
	for id, n := range starts {
		if n != 1 || r.prompted[id] > 1 {
			r.t.Fatalf("admission %s was started %d times and reached the agent %d times", id, n, r.prompted[id])
		}
	}
	for id := range r.prompted {
		if starts[id] == 0 {
			r.t.Fatalf("admission %s reached the agent and is not in the log", id)
		}
	}
	for gate, n := range r.delivered {
		if n != 1 || verdicts[gate] != 1 {
			r.t.Fatalf("gate %s has %d verdicts in the log and %d at the agent", gate, verdicts[gate], n)
		}
	}
}

// checkUnprompted holds a turn that the agent began to the one before it.
func (r *trial) checkUnprompted(a, last events.Admission, wrote []string) {
	forgotten := slices.ContainsFunc(wrote, func(user string) bool { return user != a.By.User && !slices.Contains(a.Authors, user) })
	if a.Yes || a.By.User != last.By.User || forgotten {
		r.t.Fatalf("after a turn of %s, with words from %v, the agent began %+v", last.By, wrote, a)
	}
}

func (r *trial) checkVerdict(e events.Event, v events.Resolution, open map[string]events.Gate, wrote []string) {
	gate, ok := open[v.Gate]
	if !ok {
		r.t.Fatalf("a verdict for %s, which is not open", v.Gate)
	}
	if v.Expired {
		if v.Verdict == events.Allow || v.At.Before(gate.Expires) {
			r.t.Fatalf("a wrong expiry: %+v", v)
		}
		return
	}
	entitled := []string{"kim"}
	if !r.demotedBy(e) {
		entitled = append(entitled, "lee")
	}
	if gate.Kind == events.GateQuestion {
		entitled = append(entitled, "lee", "dan")
	}
	given := slices.ContainsFunc(r.inbox, func(c events.Command) bool {
		return c.Answer != nil && c.Answer.Gate == v.Gate && c.Answer.Verdict == v.Verdict && c.By.User == v.By.User
	})
	own := r.rules.Policy.SeparateApprover && v.Verdict == events.Allow && slices.Contains(wrote, v.By.User)
	if !given || own || !slices.Contains(entitled, v.By.User) {
		r.t.Fatalf("%s settled %s with no right to", v.By, v.Gate)
	}
}

func (r *trial) demotedBy(e events.Event) bool { return r.demotedAfter > 0 && e.Seq > r.demotedAfter }

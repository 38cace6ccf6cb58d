package chaos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/test/fake/fakeagent"
)

// The promises.
const (
	acceptedStored = 1 + iota
	oneTurn
	oneEnding
	shownStored
	rightVerdict
	oneWriter
	outlivesOwner
	damageReported
)

// unentitled is a user who answers gates and has no right to.
const unentitled = "dev"

// Violation is a broken promise.
type Violation struct {
	Promise int
	Detail  string
}

func (v Violation) String() string { return fmt.Sprintf("promise %d: %s", v.Promise, v.Detail) }

// evidence is all that the checker is given.
type evidence struct {
	said    *testimony
	journal []fakeagent.Entry
	logs    map[string][][]byte
	inboxes map[string]uint64 // those not empty at the end
}

// figures say how much a check covered.
type figures struct {
	Sessions, Accepted, Repeats, Turns, Completed, Lost, Takeovers, Adopted, Verdicts, Commits, Viewers, Sightings int
	// Background counts the turns that agents began, and Rewinds the undos and redos of files.
	Background, Rewinds int
}

type checker struct {
	figures    figures
	violations []Violation
	said       *testimony

	admissions map[string]*admission // by id
	tagged     map[string]*admission
	digests    map[string][]uint64 // of each session's events
}

func (c *checker) fail(promise int, format string, args ...any) {
	c.violations = append(c.violations, Violation{promise, fmt.Sprintf(format, args...)})
}

func check(e evidence) (figures, []Violation) {
	c := &checker{
		violations: slices.Clone(e.said.own), said: e.said,
		admissions: map[string]*admission{}, tagged: map[string]*admission{}, digests: map[string][]uint64{},
	}
	c.figures.Sessions = len(e.logs)
	for session, commits := range e.logs {
		w := &walk{
			checker: c, session: session, open: map[string]bool{}, issued: map[string]bool{},
			excuses: slices.Clone(e.said.runnersLost[session]),
		}
		for _, data := range commits {
			w.commit(data)
		}
		if notes, kept := e.said.notes[session]; kept {
			w.files(notes)
		}
	}
	for _, a := range c.admissions {
		if a.ending == nil {
			c.fail(oneEnding, "input %s (%s) has no ending", a.tag, a.id)
		}
	}
	for inbox, n := range e.inboxes {
		c.fail(oneEnding, "%s still holds %d commands", inbox, n)
	}
	c.agent(e.journal)
	for _, said := range e.said.inputs {
		c.input(said)
	}
	for _, v := range e.said.viewers {
		c.viewer(v)
	}
	return c.figures, c.violations
}

// agent checks that the agent did only what the log had stored, and did all
// that the log says is complete.
func (c *checker) agent(journal []fakeagent.Entry) {
	prompted, decided := map[string]bool{}, map[string]bool{}
	for _, e := range journal {
		tag := tagPattern.FindString(e.Text)
		switch a := c.tagged[tag]; {
		case tag == "":
		case e.Kind == fakeagent.Prompt:
			if prompted[tag] {
				c.fail(oneTurn, "an agent was given input %s a second time", tag)
			} else if a == nil || a.epoch == 0 {
				c.fail(oneTurn, "an agent was given input %s, and the log has no turn for it", tag)
			}
			prompted[tag] = true
		case e.Kind == fakeagent.Unprompted:
		case e.Outcome != "cancelled":
			if decided[tag] || tagPattern.FindString(e.Command) != tag || a == nil || a.verdict == nil || heard[a.verdict.verdict] != e.Outcome {
				c.fail(rightVerdict, "the agent was told %q about %s, which is not the log's one verdict", e.Outcome, e.Command)
			}
			decided[tag] = true
		}
	}
	for tag, a := range c.tagged {
		if a.ending != nil && a.ending.Outcome == "completed" && !prompted[tag] {
			c.fail(oneEnding, "input %s completed, and no agent was given it", tag)
		}
	}
}

// heard is the agent's word for each verdict.
var heard = map[string]string{"allow": "allowed", "deny": "denied"}

// input compares what one input's clients were told with the log.
func (c *checker) input(said *account) {
	a := c.tagged[said.Tag]
	if a == nil && len(said.receipts) > 0 {
		a = c.admissions[said.receipts[0].Admission] // a refusal stores no prompt
	}
	if said.accepted {
		c.figures.Accepted++
	}
	if a == nil {
		if said.accepted {
			c.fail(acceptedStored, "input %s was accepted, and is not in the log", said.Tag)
		}
		a = &admission{}
	}
	for _, r := range said.receipts {
		switch {
		case a.id != "" && r.Admission != a.id:
			c.fail(oneTurn, "input %s has receipts as both %s and %s", said.Tag, a.id, r.Admission)
		case r.Status == "started" && a.epoch == 0, r.Status == "unknown" && !a.lost:
			c.fail(shownStored, "input %s was said to be %s, and never was", said.Tag, r.Status)
		case r.Status == "terminal" && (a.ending == nil || r.Outcome != a.ending.Outcome || r.Reply != a.text):
			c.fail(oneEnding, "input %s was said to end as %s with %q, and the log has %+v with %q", said.Tag, r.Outcome, r.Reply, a.ending, a.text)
		}
	}
	for _, s := range said.shown {
		if shown, stored := strings.TrimSpace(s.text), strings.TrimSpace(a.text); !strings.HasPrefix(stored, shown) || s.whole && shown != stored {
			c.fail(shownStored, "input %s was shown with %q, and the log has %q", said.Tag, shown, stored)
		}
	}
	if a.verdict != nil && !slices.Contains(said.answers, *a.verdict) {
		c.fail(rightVerdict, "the gate of %s was settled as %v, an answer that nobody gave it", said.Tag, *a.verdict)
	}
	for _, winner := range said.winners {
		if a.verdict == nil || winner != *a.verdict {
			c.fail(rightVerdict, "the gate of %s was said to be settled as %v, and the log has %v", said.Tag, winner, a.verdict)
		}
	}
	c.outcome(said, a)
}

// outcome checks that no fault has cut a turn short without saying so.
func (c *checker) outcome(said *account, a *admission) {
	if r := a.ending; r != nil && a.epoch != 0 && r.Outcome != "completed" && r.Outcome != "discarded" && !c.storeFailed(a) {
		c.fail(outlivesOwner, "input %s ended as %s (%s), though nothing was wrong with its agent", said.Tag, r.Outcome, r.Code)
	}
	if a.ending == nil || a.ending.Outcome != "completed" {
		return
	}
	c.figures.Completed++
	if said.later != "" {
		c.background(said, a)
	}
	want := said.reply
	if said.Asks && a.verdict == nil {
		c.fail(rightVerdict, "input %s completed with no verdict", said.Tag)
	} else if said.Asks && want == "" {
		want = heard[a.verdict.verdict]
	}
	// An echo may hold words that its edge added to the prompt.
	echoed := strings.HasPrefix(a.text, "echo: ") && strings.Count(a.text, want) == 1
	promise := oneEnding
	if a.adopted {
		promise = outlivesOwner
	}
	if a.text != want && !echoed {
		c.fail(promise, "input %s completed with %q, and the agent said %q", said.Tag, a.text, want)
	}
}

// storeFailed reports whether a turn ended by naming a fault of the store. For damage, there must have been some.
func (c *checker) storeFailed(a *admission) bool {
	during := func(p period) bool { return a.began.Before(p.to) && a.ended.After(p.from) }
	return a.ending.Code == "store_full" || a.ending.Code == "corrupt" && slices.ContainsFunc(c.said.damagedNodes, during)
}

func (c *checker) viewer(v *Viewer) {
	c.figures.Viewers++
	c.figures.Sightings += len(v.saw)
	var last uint64
	for _, s := range v.saw {
		switch log := c.digests[v.session]; {
		case s.seq <= last || s.seq > last+1 && !s.jumped:
			c.fail(shownStored, "viewer %s of session %s saw seq %d after %d", v.name, v.session, s.seq, last)
			return
		case s.seq > uint64(len(log)) || log[s.seq-1] != s.digest:
			c.fail(shownStored, "viewer %s of session %s saw an event at seq %d that is not the log's", v.name, v.session, s.seq)
			return
		}
		last = s.seq
	}
}

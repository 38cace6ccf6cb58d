package chaos

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"time"
)

var tagPattern = regexp.MustCompile(`chaos[a-z]+\d+x\d+z`)

// admission is what the log says of one command.
type admission struct {
	id, tag string
	epoch   uint64 // in which its turn started, or zero
	adopted bool
	lost    bool
	text    string
	ending  *receipt
	verdict *answer

	session      string
	began, ended time.Time
	// prompt is, for a turn that the agent began, the one that it follows. later lists those that follow a prompt.
	prompt *admission
	later  []*admission
	// cutShort says that a notice told of the end of the work that its turn left running.
	cutShort bool
	// undone says that a rewind has taken its turn's files back.
	undone bool
}

// asker is the input whose tag the turn's gates have.
func (a *admission) asker() *admission { return cmp.Or(a.prompt, a) }

// walk reads one session's log from its start, and checks all that the log
// alone can show.
type walk struct {
	*checker
	session string

	head, holder string
	epoch        uint64
	generation   uint64
	running      *admission
	open, issued map[string]bool // gates
	now, stored  time.Time       // when the commit was begun, and stored
	// excuses are the faults that struck its runners. Each may cost one turn.
	excuses []period
	// prompts are those whose turns have started, in order.
	prompts []*admission
	rewinds
}

func (w *walk) commit(data []byte) {
	var c commit
	if err := json.Unmarshal(data, &c); err != nil || c.Session != w.session || len(c.Events) == 0 {
		w.fail(oneWriter, "session %s holds a message that is not its commit: %.100q", w.session, data)
		return
	}
	if have := uint64(len(w.digests[w.session])); c.Seq != have+1 || c.Prev != w.head {
		w.fail(oneWriter, "session %s: the commit at seq %d in epoch %d does not follow seq %d in epoch %d", w.session, c.Seq, c.Epoch, have, w.epoch)
		return
	}
	sum := sha256.Sum256(data)
	w.head = hex.EncodeToString(sum[:])
	w.figures.Commits++
	w.now = c.Time
	w.stored = cmp.Or(w.said.storedAt[sum], c.Time)
	if damaged := w.said.damaged; !damaged.IsZero() && c.Time.After(damaged) {
		w.fail(damageReported, "session %s: %s wrote seq %d to a store that had lost commits", w.session, c.Holder, c.Seq)
	}
	for _, e := range c.Events {
		w.digests[w.session] = append(w.digests[w.session], e.digest())
		w.event(c, e)
		if e.Type != "session.created" && e.Type != "session.released" && (c.Epoch != w.epoch || c.Holder != w.holder) {
			w.fail(oneWriter, "session %s: %s wrote seq %d in epoch %d, but epoch %d was %q's", w.session, c.Holder, c.Seq, c.Epoch, w.epoch, w.holder)
		}
	}
}

func (w *walk) event(c commit, e event) {
	var d struct {
		From, Kind, Text, Code string
		Generation             uint64
		Admission, Gate        json.RawMessage // an id, or the thing itself
		Receipt                receipt
		Turn                   struct{ Parts []struct{ Kind, Text string } }
		Resolution             struct {
			Gate, Verdict string
			By            person
		}
	}
	_ = json.Unmarshal(e.Data, &d) // other events may use these names for other things
	switch e.Type {
	case "session.claimed":
		if c.Epoch != w.epoch+1 || d.From != w.holder {
			w.fail(oneWriter, "session %s: epoch %d was claimed from %q after epoch %d of %q", w.session, c.Epoch, d.From, w.epoch, w.holder)
		}
		if w.epoch, w.holder = c.Epoch, c.Holder; d.From != "" {
			w.figures.Takeovers++
		}
		if a := w.running; a != nil && !a.lost {
			a.adopted = true
		}
	case "session.released":
		if c.Holder != w.holder {
			w.fail(oneWriter, "session %s: %s released what %q held", w.session, c.Holder, w.holder)
		}
		w.holder = ""
	case "input.queued":
		w.queued(d.Admission)
	case "input.repeated":
		w.figures.Repeats++
	case "input.settled":
		w.end(d.Receipt)
	case "turn.started":
		w.started(decode[string](d.Admission), d.Generation)
	case "chunk":
		if w.live("text") && d.Kind == "text" {
			w.running.text += d.Text
		}
	case "turn.lost":
		w.lost(d.Generation)
	case "turn.ended":
		var text string
		for _, part := range d.Turn.Parts {
			if part.Kind == "text" {
				text += part.Text
			}
		}
		w.ended(d.Receipt, text)
	case "gate.opened":
		w.opened(d.Gate)
	case "gate.withdrawn":
		delete(w.open, decode[string](d.Gate))
	case "gate.settled":
		w.settled(d.Resolution.Gate, d.Resolution.Verdict, d.Resolution.By)
	case "notice":
		if d.Code == "background_stopped" && len(w.prompts) > 0 {
			w.prompts[len(w.prompts)-1].cutShort = true
		}
	case "files.rewinding", "files.rewound", "session.rewound":
		w.rewind(e)
	case "gate.decided":
		w.fail(rightVerdict, "session %s: a gate was settled by a rule, and the run has none", w.session)
	}
}

func decode[T any](data json.RawMessage) (v T) {
	_ = json.Unmarshal(data, &v) // a zero value fails whichever check it goes to
	return v
}

func (w *walk) queued(data json.RawMessage) {
	d := decode[struct {
		ID, Kind string
		Prompt   struct{ Text string }
	}](data)
	a := &admission{id: d.ID, tag: tagPattern.FindString(d.Prompt.Text), session: w.session}
	if d.Kind == "unprompted" {
		w.unprompted(a)
	}
	if w.admissions[a.id] != nil || w.tagged[a.tag] != nil {
		w.fail(oneTurn, "session %s: input %s (%s) was admitted twice", w.session, a.tag, a.id)
	}
	if w.admissions[a.id] = a; a.tag != "" {
		w.tagged[a.tag] = a
	}
}

func (w *walk) started(id string, generation uint64) {
	a := w.admissions[id]
	switch {
	case a == nil || a.epoch != 0 || a.ending != nil:
		w.fail(oneTurn, "session %s: turn %d began for %s, which was not waiting for one", w.session, generation, id)
		return
	case w.running != nil || generation != w.generation+1:
		w.fail(oneEnding, "session %s: turn %d began before turn %d had ended", w.session, generation, generation-1)
	}
	a.epoch, w.running, w.generation = w.epoch, a, generation
	a.began = w.now
	w.figures.Turns++
	if a.prompt == nil {
		w.prompts = append(w.prompts, a)
	}
	if w.rewinding != "" {
		w.fail(oneEnding, "session %s: turn %d began while files were being rewound", w.session, generation)
	}
}

func (w *walk) lost(generation uint64) {
	if !w.live("a loss") {
		return
	}
	w.running.lost = true
	w.figures.Lost++
	i := slices.IndexFunc(w.excuses, func(p period) bool { return p.explains(w.running.began, w.stored) })
	if i < 0 {
		w.fail(outlivesOwner, "session %s: turn %d was lost at %s in epoch %d, and its runner was alive and in reach",
			w.session, generation, w.stored.Format(time.TimeOnly), w.epoch)
		return
	}
	w.excuses = slices.Delete(w.excuses, i, i+1)
}

// unnoticed is how long after a runner's death an owner may still give it a turn.
const unnoticed = 30 * time.Second

// explains reports whether a fault in this period can have cost work that began and was lost at those times.
func (p period) explains(began, lost time.Time) bool {
	return !lost.Before(p.from.Truncate(time.Millisecond)) && began.Before(p.to.Add(unnoticed))
}

// live reports whether a turn is running.
func (w *walk) live(what string) bool {
	if w.running == nil || w.running.lost {
		w.fail(oneEnding, "session %s: epoch %d stored %s with no turn running", w.session, w.epoch, what)
		return false
	}
	return true
}

func (w *walk) ended(r receipt, text string) {
	switch a := w.running; {
	case a == nil || a.id != r.Admission:
		w.fail(oneEnding, "session %s: the turn of %s ended, and was not running", w.session, r.Admission)
	case a.lost != (r.Outcome == "discarded"):
		w.fail(oneEnding, "input %s ran in epoch %d and ended as %s in epoch %d; marked lost: %t", a.tag, a.epoch, r.Outcome, w.epoch, a.lost)
	case text != a.text:
		w.fail(shownStored, "input %s streamed %q, and its condensed turn has %q", a.tag, a.text, text)
	}
	if a := w.running; a != nil && a.adopted && !a.lost {
		w.figures.Adopted++
	}
	w.running, w.open = nil, map[string]bool{}
	w.end(r)
}

func (w *walk) end(r receipt) {
	a := w.admissions[r.Admission]
	if a == nil {
		a = &admission{id: r.Admission}
		w.admissions[a.id] = a
	}
	if a.ending != nil {
		w.fail(oneEnding, "session %s: input %s (%s) ended twice", w.session, a.tag, a.id)
	}
	a.ending = &r
	a.ended = w.stored
}

func (w *walk) opened(data json.RawMessage) {
	gate := decode[struct {
		ID   string
		Tool struct{ Command string }
	}](data)
	if w.live("a gate") && tagPattern.FindString(gate.Tool.Command) != w.running.asker().tag {
		w.fail(rightVerdict, "the turn of %s opened a gate for %q", w.running.tag, gate.Tool.Command)
	}
	if w.issued[gate.ID] {
		w.fail(rightVerdict, "session %s: the id %s was given to a second gate", w.session, gate.ID)
	}
	w.open[gate.ID], w.issued[gate.ID] = true, true
}

func (w *walk) settled(gate, verdict string, by person) {
	switch {
	case !w.open[gate] || !w.live("a verdict"):
		w.fail(rightVerdict, "session %s: gate %s was settled when it was not open", w.session, gate)
		return
	case by.Role != "approver" && by.Role != "admin" || by.User == unentitled || by.Via == "":
		w.fail(rightVerdict, "session %s: gate %s was settled by %+v", w.session, gate, by)
	}
	delete(w.open, gate)
	w.running.asker().verdict = &answer{by.User, verdict}
	w.figures.Verdicts++
}

package chaos

import (
	"slices"
	"time"
)

// This file checks the turns that agents begin by themselves, and rewinds.

// unprompted ties a turn that the agent began to the last prompt.
func (w *walk) unprompted(a *admission) {
	w.figures.Background++
	if len(w.prompts) == 0 {
		w.fail(oneTurn, "session %s: the agent was given a turn of its own before any prompt", w.session)
		return
	}
	a.prompt = w.prompts[len(w.prompts)-1]
	a.prompt.later = append(a.prompt.later, a)
	if said := w.said.inputs[a.prompt.tag]; said != nil && said.later == "" {
		w.fail(oneTurn, "the agent was given a turn of its own after %s, which left it nothing to do", a.prompt.tag)
	}
}

// background checks that all which the agent said after a completed prompt is in turns of its own, once.
func (c *checker) background(said *account, a *admission) {
	var text string
	for _, turn := range a.later {
		text += turn.text
		if turn.lost || turn.ending == nil || c.storeFailed(turn) {
			return // the walk has judged that
		}
		if turn.ending.Outcome != "completed" {
			c.fail(outlivesOwner, "the agent's own turn after %s ended as %+v", said.Tag, *turn.ending)
		}
	}
	struck := slices.ContainsFunc(c.said.runnersLost[a.session], func(p period) bool {
		return p.explains(a.began, said.laterEnded)
	})
	if text != said.later && (text != "" || !struck) {
		c.fail(outlivesOwner, "after %s the agent said %q by itself, and the log has %q; told of a stop: %t",
			said.Tag, said.later, text, a.cutShort)
	}
}

// laterEnded reports that nothing more is expected of the work that an input left running.
func (r *Run) laterEnded(in Input) {
	r.said.about(in.Tag, func(a *account) { a.laterEnded = time.Now() })
}

// rewinds is what a session's log has said so far of its rewinds.
type rewinds struct {
	// rewinding is the command whose rewind is under way, and intents are all that have had one.
	rewinding string
	intents   []string
	// undone has the turns that a redo would bring back, the next one last.
	undone []*admission
}

// rewind follows undos of one turn with its files, and redos. The run sends no other kind.
func (w *walk) rewind(e event) {
	d := decode[struct {
		Admission string
		Redo      bool
	}](e.Data)
	switch e.Type {
	case "files.rewinding":
		if w.rewinding != "" || w.running != nil || slices.Contains(w.intents, d.Admission) {
			w.fail(oneTurn, "session %s: the rewind %s began twice, or while the session was busy", w.session, d.Admission)
		}
		w.rewinding = d.Admission
		w.intents = append(w.intents, d.Admission)
	case "files.rewound":
		if w.rewinding != d.Admission {
			w.fail(oneEnding, "session %s: the rewind %s ended, and was not under way", w.session, d.Admission)
		}
		w.rewinding = ""
	case "session.rewound":
		w.figures.Rewinds++
		if d.Redo {
			w.redo()
		} else {
			w.undo()
		}
	}
}

func (w *walk) undo() {
	for _, a := range slices.Backward(w.prompts) {
		if !a.undone {
			a.undone = true
			w.undone = append(w.undone, a)
			return
		}
	}
	w.fail(oneTurn, "session %s: an undo had no turn to take back", w.session)
}

func (w *walk) redo() {
	if len(w.undone) == 0 {
		w.fail(oneTurn, "session %s: a redo had no undo to take back", w.session)
		return
	}
	last := len(w.undone) - 1
	w.undone[last].undone = false
	w.undone = w.undone[:last]
}

// files holds a workspace to its log. It has the tag of each completed turn once, unless that was undone.
func (w *walk) files(notes []string) {
	if w.rewinding != "" {
		w.fail(oneEnding, "session %s: the rewind %s never ended", w.session, w.rewinding)
	}
	count := map[string]int{}
	for _, tag := range notes {
		count[tag]++
	}
	for _, a := range w.prompts {
		completed := a.ending != nil && a.ending.Outcome == "completed"
		switch n := count[a.tag]; {
		case n > 1:
			w.fail(oneTurn, "the workspace has the work of %s %d times", a.tag, n)
		case n == 1 && a.undone:
			w.fail(oneEnding, "the log says that %s was rewound, and the workspace has its work", a.tag)
		case n == 0 && completed && !a.undone:
			w.fail(oneEnding, "input %s completed and is not rewound, and the workspace lacks its work", a.tag)
		}
	}
}

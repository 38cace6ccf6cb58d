package decide

import (
	"cmp"
	"slices"

	"github.com/belay/belay/events"
)

// MaxUndo is the most turns that one undo takes out.
const MaxUndo = 100

// quiet refuses unless no turn is running, lost or queued, here or in the agent's own program.
func (m *Machine) quiet() *events.Error {
	switch {
	case m.State.Native != nil:
		return events.ErrBusy.With("%s; leave that, or take the session back first", m.NativeWait())
	case m.State.Lost:
		return m.lostTurn()
	case m.State.Busy():
		return events.ErrBusy.With("the session has a turn running or queued; wait for it, or stop it first")
	}
	return nil
}

// current refuses a command whose sender had not seen the latest turn.
func (m *Machine) current(c events.Command) *events.Error {
	if c.Generation != m.State.Generation {
		return events.ErrStale.With("the %s was meant for turn %d, and the session is at turn %d",
			c.Kind, c.Generation, m.State.Generation)
	}
	return nil
}

func (m *Machine) mayRewind(c events.Command) *events.Error {
	if refusal := m.quiet(); refusal != nil {
		return refusal
	}
	return m.current(c)
}

// rewind takes turns out of the context, given newest first. With none it empties the context.
func (m *Machine) rewind(by events.Principal, removed []events.Turn, files *events.Rewind) {
	rewound := events.SessionRewound{By: by, Files: files}
	if len(removed) > 0 {
		rewound.Tip = removed[len(removed)-1].Parent
		rewound.From = m.State.Tip
	}
	if files == nil {
		rewound.Kept = keptBy(removed)
	}
	for _, turn := range slices.Backward(removed) {
		rewound.Removed = append(rewound.Removed, events.Cut(turn.Admission.Prompt.Text, 200))
	}
	m.dropRunner(by.String() + " rewound the conversation")
	m.emit(rewound)
}

func (m *Machine) reset(c events.Command, _ Facts) *events.Error {
	if refusal := m.mayRewind(c); refusal != nil {
		return refusal
	}
	m.rewind(c.By, nil, nil)
	return nil
}

func (m *Machine) undo(c events.Command, f Facts) *events.Error {
	if refusal := m.mayRewind(c); refusal != nil {
		return refusal
	}
	switch {
	case c.Count < 1 || c.Count > MaxUndo:
		return events.ErrInvalid.With("undo takes out 1 to %d turns", MaxUndo)
	case len(f.Context) < c.Count:
		return events.ErrInvalid.With("cannot undo %d: the agent's context has %d turns", c.Count, len(f.Context))
	}
	if refusal := m.checkFiles(c, f, f.Context[:c.Count]); refusal != nil {
		return refusal
	}
	m.rewind(c.By, f.Context[:c.Count], f.Files.Rewind)
	return nil
}

func (m *Machine) retry(c events.Command, f Facts) *events.Error {
	if refusal := m.mayRewind(c); refusal != nil {
		return refusal
	}
	if len(f.Context) == 0 || f.Context[0].Admission.Kind == events.KindCompress {
		return events.ErrInvalid.With("there is no prompt to retry")
	}
	if f.Context[0].Admission.Kind == events.KindUnprompted {
		return events.ErrInvalid.With(
			"the agent began the last turn by itself, so it has no prompt to retry; undo it first")
	}
	if refusal := m.checkYes(c); refusal != nil {
		return refusal
	}
	if refusal := m.checkFiles(c, f, f.Context[:1]); refusal != nil {
		return refusal
	}
	last := f.Context[0]
	m.rewind(c.By, f.Context[:1], f.Files.Rewind)
	m.enqueue(m.admissionAfter(last, c, last.Admission.Prompt))
	return nil
}

// fork may come during a turn: the child gets the turns that have ended.
func (m *Machine) fork(c events.Command, f Facts) *events.Error {
	if err := events.CheckKey("fork's id", c.Target); err != nil {
		return events.ErrInvalid.Wrap(err)
	}
	if refusal := m.current(c); refusal != nil {
		return refusal
	}
	if c.Turn != 0 && len(f.Context) == 0 {
		return events.ErrNotFound.With("the session has no turn %d that has ended", c.Turn)
	}
	m.emit(events.SessionForked{Child: c.Target, Tip: cmp.Or(c.Turn, m.State.Tip), By: c.By, Files: c.Turn != 0})
	return nil
}

func (m *Machine) delete(c events.Command, f Facts) *events.Error {
	if m.State.Busy() || m.State.Native != nil {
		return m.quiet()
	}
	if refusal := m.current(c); refusal != nil {
		return refusal
	}
	m.releaseText()
	m.closeGroup() // a tombstone is alone in its commit
	receipt := c.Receipt(m.State.ID).End(events.Completed, nil)
	receipt.Epoch = m.epoch
	receipt.Seq = m.State.Seq + 1
	m.do(Erase{Bindings: m.State.Bindings, Worktree: m.State.Worktree})
	cause := events.ErrDeleted.With("the session was deleted by %s", c.By)
	if c.Reason != "" {
		cause.Message += ": " + events.Cut(c.Reason, 512)
	}
	m.emit(events.SessionDeleted{
		Pool:    m.State.Spec.Pool,
		Cause:   *cause,
		By:      c.By,
		Receipt: &receipt,
		Kept:    f.Record.Kept,
	})
	return nil
}

// LoadBlobs calls load for every blob that a turn refers to, at any depth:
// those that a fork must copy along with it.
func LoadBlobs(t events.Turn, load func(events.Blob) ([]byte, error)) error {
	t, err := t.Expand(load)
	files := slices.Clone(t.Admission.Prompt.Attachments)
	for _, p := range t.Parts {
		if p.Image != nil {
			files = append(files, *p.Image)
		} else if p.Steer != nil {
			files = append(files, p.Steer.Prompt.Attachments...)
		}
	}
	if t.Changes != nil && t.Changes.Diff != nil {
		files = append(files, events.Attachment{Blob: *t.Changes.Diff})
	}
	for i := 0; i < len(files) && err == nil; i++ {
		_, err = load(files[i].Blob)
	}
	return err
}

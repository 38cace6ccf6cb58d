package client

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/recovery"
)

// reviewLink is a reviewer's way to a session that is not shared with them. Each call
// asks afresh whether they are still one.
type reviewLink struct {
	// whole is not embedded, so that no method of its own can be reached by mistake.
	whole *directLink
	entry events.Summary
}

func (l *reviewLink) summary() events.Summary { return l.entry }

func (l *reviewLink) forbidden() error { return errNotShared(l.whole.by) }

// check refuses anyone but a present reviewer of the session's pool.
func (l *reviewLink) check(ctx context.Context) error {
	by, err := l.whole.directory.Current(ctx, l.whole.by)
	if err != nil {
		return err
	}
	pools, err := l.whole.directory.Pools(ctx)
	if err == nil && !pools.Get(l.whole.at.Pool).HasReviewer(by) {
		return l.forbidden()
	}
	return err
}

// read returns the whole of the session's state, which must not leave the link.
func (l *reviewLink) read(ctx context.Context) (*events.State, events.Principal, access.Panel, error) {
	if err := l.check(ctx); err != nil {
		return nil, events.Principal{}, access.Panel{}, err
	}
	v, err := l.whole.reader.View(ctx)
	if err != nil {
		return nil, events.Principal{}, access.Panel{}, err
	}
	by, panel, err := l.whole.panel(ctx, v.State)
	return v.State, by, panel, err
}

// state copies in what a reviewer is shown, so a field that State gains is hidden from them.
func (l *reviewLink) state(ctx context.Context) (*events.State, error) {
	whole, by, panel, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	shown := &events.State{ID: l.whole.at.Session, Spec: events.Spec{Pool: l.whole.at.Pool}}
	for _, closed := range whole.Closed {
		if r := closed.Resolution; r != nil && r.UnderReview && closed.Gate.Generation == whole.Generation {
			outcome := access.Outcome(*r, by)
			gate := events.Gate{ID: closed.Gate.ID, Generation: closed.Gate.Generation, Kind: closed.Gate.Kind}
			shown.Closed = append(shown.Closed, events.ClosedGate{
				Gate:       gate,
				At:         closed.At,
				By:         outcome.By,
				Resolution: &outcome,
			})
			shown.Settled = append(shown.Settled, outcome)
		}
	}
	for _, gate := range whole.Gates {
		if !panel.Reviews(gate.Kind, by) {
			continue
		}
		gate, err := recovery.Whole(ctx, l.whole.store, whole.ID, gate)
		if err != nil {
			return nil, err
		}
		shown.Gates = append(shown.Gates, gate)
	}
	if len(shown.Gates) > 0 {
		addContext(shown, whole)
	}
	return shown, nil
}

// addContext leaves out the title, which is from the session's first prompt, and the prompt's attachments.
func addContext(shown, whole *events.State) {
	asked := whole.Turn.Admission
	shown.Spec.Name = whole.Spec.Name
	shown.Spec.Agent = whole.Spec.Agent
	shown.Spec.Runner = whole.Spec.Runner
	shown.Spec.Creator = events.Principal{User: whole.Spec.Creator.User, UserID: whole.Spec.Creator.UserID}
	shown.Settings.Workspace = whole.Settings.Workspace
	shown.Generation = whole.Generation
	shown.Updated = whole.Turn.Started
	shown.Turn = &events.Turn{Generation: whole.Generation, Started: whole.Turn.Started}
	shown.Turn.Admission = events.Admission{
		Kind:   asked.Kind,
		By:     events.Principal{User: asked.By.User, Role: asked.By.Role, Via: asked.By.Via},
		Prompt: events.Prompt{Text: asked.Prompt.Text},
	}
}

// rights names no users, since that would say whom the session is shared with.
func (l *reviewLink) rights(ctx context.Context) (Rights, error) {
	_, by, panel, err := l.read(ctx)
	if err != nil {
		return Rights{}, err
	}
	rights := panel.Rights(by, nil)
	return Rights{Approvals: rights.Approvals, Questions: rights.Questions}, nil
}

// send stores an answer under an id of the reviewer's own. So it takes no id from
// the session's users, and leads to no receipt of theirs.
func (l *reviewLink) send(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error) {
	if c.Kind != events.KindAnswer {
		return events.Receipt{}, l.forbidden()
	}
	if err := l.check(ctx); err != nil {
		return events.Receipt{}, err
	}
	answer := events.Command{
		Kind:    c.Kind,
		InputID: ownInputID(l.whole.by, c.InputID),
		Hash:    c.Hash,
		By:      c.By,
		Sent:    c.Sent,
		Answer:  c.Answer,
	}
	r, err := l.whole.reader.Send(ctx, answer, goal)
	return underID(r, c.InputID), err
}

func (l *reviewLink) receipt(ctx context.Context, input string, until recovery.Stage) (events.Receipt, error) {
	if err := l.check(ctx); err != nil {
		return events.Receipt{}, err
	}
	id := ownInputID(l.whole.by, input)
	r, err := l.whole.reader.Receipt(ctx, id, recovery.Stored)
	if err == nil && r.Kind != events.KindAnswer {
		return events.Receipt{}, l.forbidden() // it is from when the session was shared with them
	}
	if err == nil && !until.Reached(r) {
		r, err = l.whole.reader.Receipt(ctx, id, until)
	}
	return underID(r, input), err
}

func (l *reviewLink) fork(context.Context, string, string, uint64) (link, error) {
	return nil, l.forbidden()
}

func (l *reviewLink) follow(context.Context) (follower, error) { return nil, l.forbidden() }

func (l *reviewLink) events(context.Context, uint64, bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) { yield(events.Event{}, l.forbidden()) }
}

func (l *reviewLink) history(context.Context, string, int) (History, error) {
	return History{}, l.forbidden()
}

func (l *reviewLink) lastRead(context.Context) (uint64, error) { return 0, l.forbidden() }

func (l *reviewLink) markRead(context.Context, uint64) error { return l.forbidden() }

func (l *reviewLink) blob(context.Context, events.Blob) ([]byte, error) { return nil, l.forbidden() }

func (l *reviewLink) openBlob(context.Context, events.Blob) (io.ReadCloser, error) {
	return nil, l.forbidden()
}

func (l *reviewLink) upload(context.Context, []byte) (events.Blob, error) {
	return events.Blob{}, l.forbidden()
}

func (l *reviewLink) offerMCP(events.MCPServer) (stop func(), err error) { return nil, l.forbidden() }

package replay

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/runner/workspace"
)

// past is a permission that was asked for, and how that ended.
type past struct {
	session string
	gate    events.Gate
	// request lacks its tool and paths until the reader completes it.
	request    policy.Request
	unattended bool
	// home is the folder that the workspace was made for, or the workspace itself.
	home string
	was  Was
	by   string
}

func newPast(state *events.State, gate events.Gate, at time.Time) *past {
	// Whether a directory grant had been revoked is not in this log.
	forDir := func(g events.Grant) bool { return g.Scope == events.ScopeDir }
	grants := slices.DeleteFunc(slices.Clone(state.Grants), forDir)
	facts := policy.Facts{Workspace: state.Settings.Workspace, Grants: grants}
	p := &past{
		session:    state.ID,
		gate:       gate,
		request:    policy.NewRequest(state, events.Tool{}, facts, at),
		unattended: state.Spec.Unattended,
		home:       policy.Origin(state.Settings.Workspace),
		was:        Unanswered,
	}
	if state.Spec.OwnFolder && policy.Below(state.Spec.Workspace, p.home) {
		p.home = state.Spec.Workspace
	}
	return p
}

func (p *past) settle(r events.Resolution) {
	allowed := r.Verdict == events.Allow
	p.by = r.Rule
	if r.By != nil {
		p.by = r.By.User
	}
	switch {
	case r.Expired:
	case r.By != nil && allowed:
		p.was = PersonAllowed
	case r.By != nil:
		p.was = PersonDenied
	case allowed:
		p.was = AutoAllowed
	case r.Rule == policy.Unattended:
		p.was = Unattended
	default:
		p.was = RuleDenied
	}
}

const maxShownBytes = 500

func (p *past) example(rule string) *Example {
	tool := p.request.Tool
	e := &Example{
		Tool:    events.Cut(tool.Key(), maxShownBytes),
		Request: events.Cut(cmp.Or(tool.Command, strings.Join(tool.Paths, " "), tool.Title, tool.Input), maxShownBytes),
		Rule:    events.Cut(rule, maxShownBytes),
		Count:   1,
		Session: p.session,
		Gate:    p.gate.ID,
		Time:    p.request.Now,
		By:      p.by,
	}
	if len(p.request.Prompters) > 0 {
		e.Prompter = p.request.Prompters[0]
	}
	return e
}

// listSessions takes all the ids before any log is read, since a list's order changes with each turn.
func listSessions(ctx context.Context, c *client.Client, since time.Time) (recent, older []string, _ error) {
	q := client.Query{Archived: true, Limit: 500}
	for {
		page, err := c.List(ctx, q)
		if err != nil {
			return nil, nil, err
		}
		for _, s := range page.Sessions {
			if s.Activity == events.ActivityIdle && s.Updated.Before(since) {
				older = append(older, s.ID)
			} else {
				recent = append(recent, s.ID)
			}
		}
		if page.Next == "" {
			return recent, older, nil
		}
		q.Cursor = page.Next
	}
}

// reader finds the permissions in logs.
type reader struct {
	client      *client.Client
	options     Options
	done, total int // sessions
}

// each calls visit for every wanted request of some sessions, one session after
// another. wanted sees a request before its tool has been read.
func (r *reader) each(
	ctx context.Context, sessions []string, wanted func(*past) bool, visit func(*past),
) (damaged int, _ error) {
	for _, id := range sessions {
		switch err := r.session(ctx, id, wanted, visit); {
		case errors.Is(err, events.ErrCorrupt):
			damaged++
		case errors.Is(err, events.ErrNotFound), errors.Is(err, events.ErrDeleted), errors.Is(err, events.ErrForbidden):
			// It has gone since it was listed, or is not the caller's to read.
		case err != nil:
			return damaged, err
		}
		r.done++
		r.options.Progress(float64(r.done) / float64(r.total))
	}
	return damaged, nil
}

func (r *reader) session(ctx context.Context, id string, wanted func(*past) bool, visit func(*past)) error {
	s, err := r.client.Session(ctx, id)
	if err != nil {
		return err
	}
	finish := func(ended []*past) error {
		for _, p := range ended {
			if !wanted(p) {
				continue
			}
			if err := r.complete(ctx, s, p); err != nil {
				return err
			}
			visit(p)
		}
		return nil
	}
	log := sessionLog{state: events.State{ID: id, Brief: true}}
	for e, err := range s.Events(ctx, 0) {
		if err == nil {
			err = finish(log.apply(e))
		}
		if err != nil {
			return err
		}
	}
	return finish(log.open)
}

// complete gives a request its whole tool, and finds where its paths lead.
func (r *reader) complete(ctx context.Context, s *client.Session, p *past) error {
	gate, err := client.Whole(ctx, s, p.gate)
	if errors.Is(err, events.ErrNotFound) || err == nil && gate.Tool == nil {
		return events.ErrCorrupt.With("the request of gate %s is missing", p.gate.ID)
	}
	if err != nil {
		return err
	}
	request := &p.request
	request.Tool = *gate.Tool
	if r.options.Local && !request.Remote && exists(request.Workspace) {
		request.Paths = workspace.ResolveTool(request.Workspace, request.Tool)
	} else {
		request.Paths = r.options.Draft.AsWritten(request.Workspace, request.Tool)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// sessionLog folds a log, and keeps the permissions that wait.
type sessionLog struct {
	state events.State
	open  []*past
}

// apply returns the request that an event ends, if it ends one. Each is seen in the
// state from just before it was asked, as its owner saw it.
func (l *sessionLog) apply(e events.Event) (ended []*past) {
	switch b := e.Body.(type) {
	case events.GateOpened:
		if b.Gate.Tool != nil {
			l.open = append(l.open, newPast(&l.state, b.Gate, e.Time))
		}
	case events.GateDecided:
		if b.Gate.Tool != nil {
			p := newPast(&l.state, b.Gate, e.Time)
			p.settle(b.Resolution)
			ended = append(ended, p)
		}
	case events.GateSettled:
		ended = l.close(b.Resolution.Gate)
		for _, p := range ended {
			p.settle(b.Resolution)
		}
	case events.GateWithdrawn:
		ended = l.close(b.Gate)
	}
	l.state.Apply(e)
	return ended
}

func (l *sessionLog) close(gate string) []*past {
	i := slices.IndexFunc(l.open, func(p *past) bool { return p.gate.ID == gate })
	if i < 0 {
		return nil
	}
	p := l.open[i]
	l.open = slices.Delete(l.open, i, i+1)
	return []*past{p}
}

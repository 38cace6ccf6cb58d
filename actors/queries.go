package actors

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/streams"
)

const (
	// maxVisits bounds the agents that are running to answer a query, and not for a turn.
	maxVisits = 4
	// visitWithin is how long each may take.
	visitWithin = time.Minute
	// maxListed keeps a list of agents' sessions within one message.
	maxListed = 500
)

func (o *Owner) sessionStore(agent string) (agents.SessionStore, error) {
	driver, err := o.driver(agent)
	if err != nil {
		return nil, err
	}
	store, ok := driver.(agents.SessionStore)
	if !ok {
		return nil, events.ErrUnsupported.With("the agent %s keeps no sessions of its own", agent)
	}
	return store, nil
}

// visitAgent runs a call of an [agents.SessionStore].
func (o *Owner) visitAgent(ctx context.Context, do func(context.Context) error) error {
	if err := o.visits.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.visits.Release(1)
	ctx, cancel := context.WithTimeout(ctx, visitWithin)
	defer cancel()
	return do(ctx)
}

// answerQuery is only for admins. An agent's own sessions are all that the owner's
// user has ever said to it, and its terminal program comes with its secrets.
func (o *Owner) answerQuery(q streams.AgentQuery) (answer streams.AgentAnswer, err error) {
	role, err := o.directory.Role(o.ctx, q.By)
	if err != nil {
		return answer, err
	}
	if role != events.Admin {
		return answer, events.ErrForbidden.With(
			"an agent's own sessions are the owner's files, so they need the admin role")
	}
	if q.Handle != "" {
		answer.Terminal, err = o.terminal(q)
		return answer, err
	}
	workspace, err := o.cfg.Roots.Check(q.Workspace, role)
	if err != nil && q.ID != "" {
		workspace, err = o.cfg.Roots.Check("", role) // the search is of every folder
	}
	if err != nil {
		return answer, events.ErrWorkspace.Wrap(err)
	}
	answer.AgentSessions, err = o.agentSessions(q, workspace)
	return answer, err
}

func (o *Owner) terminal(q streams.AgentQuery) (events.TerminalProgram, error) {
	store, err := o.sessionStore(q.Agent)
	if err != nil {
		return events.TerminalProgram{}, err
	}
	return store.Terminal(q.Workspace, store.SessionID(q.Handle))
}

// agentSessions asks the agent that the query names, or else all of them at once.
func (o *Owner) agentSessions(q streams.AgentQuery, workspace string) (events.AgentSessions, error) {
	names := []string{q.Agent}
	if q.Agent == "" {
		names = o.agentNames()
	}
	found := make([][]events.AgentSession, len(names))
	failures := make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { found[i], failures[i] = o.sessionsOf(name, workspace, q.ID) })
	}
	asking.Wait()

	list := events.AgentSessions{Sessions: append([]events.AgentSession{}, slices.Concat(found...)...)}
	for _, err := range failures {
		switch {
		case err == nil, errors.Is(err, events.ErrNotFound):
		case q.Agent != "":
			return list, err
		case !errors.Is(err, events.ErrUnsupported):
			list.Problems = append(list.Problems, events.Cut(err.Error(), 1<<10))
		}
	}
	slices.SortStableFunc(list.Sessions, func(a, b events.AgentSession) int { return b.Updated.Compare(a.Updated) })
	list.More = len(list.Sessions) > maxListed
	list.Sessions = list.Sessions[:min(len(list.Sessions), maxListed)]
	return list, nil
}

func (o *Owner) sessionsOf(agent, workspace, id string) (found []events.AgentSession, err error) {
	store, err := o.sessionStore(agent)
	if err != nil {
		return nil, err
	}
	err = o.visitAgent(o.ctx, func(ctx context.Context) (err error) {
		if id == "" {
			found, err = store.ListSessions(ctx, workspace, maxListed+1)
			return err
		}
		one, err := store.FindSession(ctx, workspace, id)
		found = append(found, one)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range found {
		found[i].Agent = agent
	}
	return found, nil
}

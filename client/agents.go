package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
	"github.com/belay/belay/streams"
)

// SwitchAgent carries the conversation on with another agent, which is given it
// from the log with the next prompt. The session's options and grants end.
func (s *Session) SwitchAgent(ctx context.Context, name string) (events.Receipt, error) {
	if err := events.CheckKey("agent's name", name); err != nil {
		return events.Receipt{}, err
	}
	return s.Configure(ctx, events.Change{Agent: name})
}

// Instruct sets the session's own instructions, from its next turn. Empty text removes them.
func (s *Session) Instruct(ctx context.Context, text string) (events.Receipt, error) {
	return s.Configure(ctx, events.Change{Instructions: &text})
}

// AgentQuery picks among the sessions that agents keep for themselves.
type AgentQuery struct {
	// Pool defaults to the client's, and Agent to every agent there.
	Pool, Agent string
	// Workspace is a folder on the owner's machine, by default the owner's own.
	Workspace string
	// ID, if set, asks for that session alone, from whichever folder.
	ID string
}

// AgentSessions lists the sessions that agents keep for themselves. It needs the admin
// role and a running owner, and takes as long as the agents do to start.
func (c *Client) AgentSessions(ctx context.Context, q AgentQuery) (events.AgentSessions, error) {
	if err := checkSpec(events.Spec{Agent: q.Agent, Workspace: q.Workspace}); err != nil {
		return events.AgentSessions{}, err
	}
	if err := events.CheckKey("id of the agent's session", q.ID); err != nil && q.ID != "" {
		return events.AgentSessions{}, err
	}
	c, err := c.current(ctx)
	if err != nil {
		return events.AgentSessions{}, err
	}
	q.Pool = cmp.Or(q.Pool, c.options.Pool)
	return c.transport.agentSessions(ctx, c.by, q)
}

func (d *direct) agentSessions(ctx context.Context, by events.Principal, q AgentQuery) (events.AgentSessions, error) {
	query := streams.AgentQuery{By: by, Agent: q.Agent, Workspace: q.Workspace, ID: q.ID}
	answer, err := d.store.QueryAgents(ctx, q.Pool, query)
	return answer.AgentSessions, err
}

func (r *remote) agentSessions(
	ctx context.Context, by events.Principal, q AgentQuery,
) (list events.AgentSessions, err error) {
	query := url.Values{"pool": {q.Pool}, "agent": {q.Agent}, "workspace": {q.Workspace}, "id": {q.ID}}
	request := wire.Request{Method: http.MethodGet, Path: "/v1/agent-sessions", Query: query, Wait: 2 * time.Minute}
	err = r.call(ctx, by, request, &list)
	return list, err
}

// Import makes the agent's own session q.ID one of Belay's, with its history, in
// the folder that it was made in. name may be a session's id, and defaults to q.ID.
// inputID may be empty. Importing it again brings in the turns that it has had since.
//
// The event before the receipt's is a [events.TurnsImported]. It needs the admin role.
func (c *Client) Import(ctx context.Context, q AgentQuery, name, inputID string) (*Session, events.Receipt, error) {
	if err := events.CheckKey("id of the agent's session", q.ID); err != nil {
		return nil, events.Receipt{}, err
	}
	// Looking first keeps a mistyped id from leaving an empty session.
	list, err := c.AgentSessions(ctx, q)
	if err != nil {
		return nil, events.Receipt{}, err
	}
	if len(list.Sessions) == 0 {
		return nil, events.Receipt{}, errNoAgentSession(q, list.Problems)
	}
	found := list.Sessions[0]
	spec := events.Spec{
		Name:      cmp.Or(name, q.ID),
		Pool:      q.Pool,
		Agent:     found.Agent,
		Workspace: cmp.Or(found.Workspace, q.Workspace),
	}
	s, err := c.Session(ctx, spec.Name)
	if errors.Is(err, events.ErrNotFound) {
		s, err = c.Open(ctx, spec)
	}
	if err != nil {
		return nil, events.Receipt{}, err
	}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return nil, events.Receipt{}, err
	}
	if state.Deleted == nil && state.Spec.Agent != found.Agent {
		return nil, events.Receipt{}, events.ErrExists.With("there is already a session %q, with another agent",
			spec.Name)
	}
	r, err := s.Control(ctx, events.Command{Kind: events.KindImport, InputID: inputID, Target: q.ID})
	return s, r, err
}

func errNoAgentSession(q AgentQuery, problems []string) error {
	if q.Agent != "" {
		return events.ErrNotFound.With("%s has no session %q", q.Agent, q.ID)
	}
	missing := fmt.Sprintf("no agent has a session %q", q.ID)
	return events.ErrNotFound.With("%s", strings.Join(append([]string{missing}, problems...), "; "))
}

// Imported says how many turns a completed import, hand-over or reclaim brought in.
func (s *Session) Imported(ctx context.Context, r events.Receipt) (events.TurnsImported, error) {
	for e, err := range s.Events(ctx, max(r.Seq, 2)-2) {
		if imported, ok := e.Body.(events.TurnsImported); ok || err != nil {
			return imported, err
		}
		break
	}
	return events.TurnsImported{}, events.ErrNotFound.With("the input %q brought in no turns", r.InputID)
}

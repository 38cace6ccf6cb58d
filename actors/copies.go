package actors

import (
	"context"
	"os"
	"slices"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// maxKept bounds the list in a tombstone. The owner's log has every one.
const maxKept = 32

// copies are the sessions that one agent has had for a session of Belay's.
type copies struct {
	agent, workspace string
	store            agents.SessionStore
	ids              []string
}

// deleteCopies asks each agent that the session has had to delete what it kept. It
// comes before the tombstone, so that the tombstone can say what is left, and so
// that after a crash the command is read again and the agents are asked again.
func (s *session) deleteCopies(c events.Command, f *decide.Facts) error {
	if !s.machine.Allows(s.now(), c, *f) {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	all, err := s.findCopies()
	if err != nil || len(all) == 0 {
		return err
	}
	if err := s.stopAgent("the session was deleted"); err != nil {
		return err
	}
	for _, group := range all {
		err := s.deleteGroup(group)
		if s.ctx.Err() != nil {
			return s.ctx.Err()
		}
		if err == nil {
			continue
		}
		s.owner.cfg.Log.Warn("an agent kept its own copy of a deleted session",
			"session", s.at.Session, "agent", group.agent, "ids", group.ids, "error", err)
		for _, id := range group.ids[:min(len(group.ids), maxKept-len(f.Record.Kept))] {
			f.Record.Kept = append(f.Record.Kept, events.AgentSession{Agent: group.agent, ID: events.Cut(id, 256)})
		}
	}
	return nil
}

func (s *session) deleteGroup(group *copies) error {
	if s.remote != nil {
		return s.forgetRemote(group)
	}
	workspace := group.workspace
	if _, err := os.Stat(workspace); err != nil {
		workspace = os.TempDir()
	}
	return s.owner.visitAgent(s.ctx, func(ctx context.Context) error {
		return group.store.DeleteSessions(ctx, workspace, group.ids)
	})
}

// findCopies reads the whole log: each rewind, move and change of agent has left a copy behind.
func (s *session) findCopies() (all []*copies, _ error) {
	past := &events.State{ID: s.at.Session}
	for record, err := range s.owner.store.Log(s.ctx, s.at.Session, 0) {
		if unreadable(err) {
			break // damage must not keep a session from being deleted
		}
		if err != nil {
			return nil, err
		}
		for _, e := range record.Events {
			switch body := e.Body.(type) {
			case events.SessionCreated, events.SessionPlaced, events.SessionConfigured:
				past.Apply(e)
			case events.AgentAttached:
				all = s.addCopy(all, past.Spec.Agent, past.Settings.Workspace, body.Handle)
			}
		}
	}
	return all, nil
}

func (s *session) addCopy(all []*copies, agent, workspace, handle string) []*copies {
	store, err := s.owner.sessionStore(agent)
	if err != nil && s.remote == nil || handle == "" {
		return all
	}
	i := slices.IndexFunc(all, func(c *copies) bool { return c.agent == agent && c.workspace == workspace })
	if i < 0 {
		i = len(all)
		all = append(all, &copies{agent: agent, workspace: workspace, store: store})
	}
	id := handle // a remote runner's driver reads it there
	if s.remote == nil {
		id = store.SessionID(handle)
	}
	if !slices.Contains(all[i].ids, id) {
		all[i].ids = append(all[i].ids, id)
	}
	return all
}

package actors

import (
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/attached"
)

// removeAttachments removes the copies that a deleted session's agents were given,
// from every folder that it has worked in. Only the log knows them all.
func (s *session) removeAttachments() {
	warn := func(err error) {
		s.owner.cfg.Log.Warn("a deleted session's attached files may be left in its workspace",
			"session", s.at.Session, "error", err)
	}
	state := &events.State{ID: s.at.Session, Brief: true}
	workspaces := map[string]bool{}
	for record, err := range s.owner.store.Log(s.ctx, s.at.Session, 0) {
		if err != nil {
			warn(err)
			break
		}
		for _, e := range record.Events {
			state.Apply(e)
			workspaces[state.Settings.Workspace] = true
		}
	}
	delete(workspaces, "")
	for workspace := range workspaces {
		if err := attached.Remove(workspace, s.at.Session); err != nil {
			warn(err)
		}
	}
}

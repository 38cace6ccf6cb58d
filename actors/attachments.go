package actors

import (
	"maps"
	"slices"

	"github.com/belay/belay/events"
)

// pastWorkspaces lists every folder that a deleted session has worked in, and so may
// have copies of its attachments in. Only the log knows them all.
func (s *session) pastWorkspaces() []string {
	state := &events.State{ID: s.at.Session, Brief: true}
	workspaces := map[string]bool{}
	for record, err := range s.owner.store.Log(s.ctx, s.at.Session, 0) {
		if err != nil {
			s.owner.cfg.Log.Warn("a deleted session's attached files may be left in its workspace",
				"session", s.at.Session, "error", err)
			break
		}
		for _, e := range record.Events {
			state.Apply(e)
			workspaces[state.Settings.Workspace] = true
		}
	}
	delete(workspaces, "")
	return slices.Sorted(maps.Keys(workspaces))
}

package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// UsesRunner reports whether a command gives the agent words, or changes what it works
// with. On a remote runner that is only for those whom the runner admits. The rest, such
// as a stop, a bare verdict or a deletion, stay with whoever has the role.
func (m *Machine) UsesRunner(c events.Command) bool {
	switch c.Kind {
	case events.KindOpen, events.KindCancel, events.KindDiscard, events.KindRevoke, events.KindDelete,
		events.KindBind, events.KindUnbind, events.KindAnnounce, events.KindHold, events.KindRelease, events.KindDrop:
		return false
	case events.KindAnswer:
		if c.Answer == nil {
			return false
		}
		gate, known := m.turn.gates[c.Answer.Gate]
		return known && (gate.Kind == events.GateQuestion || c.Answer.Reason != "")
	case events.KindConfigure:
		change := c.Change
		return change != nil &&
			(change.Workspace != "" || change.Agent != "" || change.Instructions != nil || len(change.Options) > 0)
	}
	return true
}

// RefuseForRunner ends each queued input for whose sender refusal has a reason.
func (m *Machine) RefuseForRunner(now time.Time, refusal func(sender events.Principal) *events.Error) {
	m.begin(now)
	for _, a := range slices.Clone(m.State.Queue) {
		if cause := refusal(a.By); cause != nil && a.ID != m.State.Offered {
			receipt, _ := m.State.Receipt(a.ID)
			m.settle(receipt.End(events.Refused, cause), a.By, a.ReplyTo)
			m.closeGroup() // there may be more of them than one commit holds
		}
	}
}

// Place gives a session what it would have been created with, had its runner been online.
func (m *Machine) Place(now time.Time, c events.SessionCreated) {
	m.begin(now)
	m.emit(events.SessionPlaced{
		Agent:     c.Spec.Agent,
		Origin:    c.Spec.Workspace,
		Workspace: c.Settings.Workspace,
		Worktree:  c.Worktree,
		Notices:   c.Notices,
	})
}

// SetOffline says whether the session waits for a runner that is out of reach.
func (m *Machine) SetOffline(now time.Time, offline bool) {
	if m.State.Offline == offline {
		return
	}
	m.begin(now)
	m.Excuse(now)
	m.emit(events.RunnerChanged{Offline: offline})
}

// giveUp discards a turn whose runner is offline. The runner leaves the session in
// the same commit, so whatever it has to say when it returns, it is told to quit.
func (m *Machine) giveUp(by events.Principal, f TurnFacts) {
	name := m.State.Spec.Runner
	m.markLost(fmt.Sprintf("%s gave this turn up while the runner %s was offline. "+
		"The agent may have gone on there, and is stopped when the runner is back.", by, name))
	m.discard(&by, fmt.Sprintf("the runner %s was offline; given up by %s", name, by), f)
}

// OnRunner names a folder of a session's machine, so that it matches no path on another.
func OnRunner(spec events.Spec, dir string) string {
	if spec.Runner == "" {
		return dir
	}
	return spec.RunnerUser + "/" + spec.Runner + ":" + dir
}

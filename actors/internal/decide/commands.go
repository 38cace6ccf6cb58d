package decide

import (
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
)

// Facts are what the actor has looked up for a command.
type Facts struct {
	// Evicted is the command's receipt, if one has left the state.
	Evicted *events.Receipt
	// Role is the sender's role now, which may be less than when it was sent.
	Role events.Role
	// PrompterRole is the same for whoever prompted the running turn. It is for an answer.
	PrompterRole events.Role
	// Workspace is the real path of a change's workspace, unless there is a
	// WorkspaceErr.
	Workspace    string
	WorkspaceErr error
	// Context holds the latest turns of the agent's context, newest first: as
	// many as an undo asks for, or one whole turn for a retry. For a fork at a turn, it is that turn.
	Context []events.Turn
	// Damage is set if something that the command needs has been lost from the store.
	Damage *events.Error
	// Turn is about the lost turn, for a discard or a continue.
	Turn TurnFacts
	// AgentErr is why the pool cannot run a change's agent, if it cannot.
	AgentErr error
	// Prompt is the command's, whole, if that is abridged and begins with instructions.
	Prompt *events.Prompt
	// Record is for an import, a hand-over, its end or a deletion.
	Record RecordFacts
	// Files is for a rewind of the files, a commit or a merge.
	Files FileFacts
	// Cap is one that the sender has reached, if the command [Machine.Spends].
	Cap *spending.Reached
	// RunnerRefusal is why the session's remote runner will not take the command; see [Machine.UsesRunner].
	RunnerRefusal *events.Error
}

// handler decides a command. It emits nothing if it refuses.
type handler struct {
	role   events.Role
	decide func(*Machine, events.Command, Facts) *events.Error
}

// handlers gives the least role for each kind. Some ask for more, by content.
var handlers = map[events.Kind]handler{
	events.KindOpen:      {events.Viewer, func(*Machine, events.Command, Facts) *events.Error { return nil }},
	events.KindSubmit:    {events.Driver, (*Machine).submit},
	events.KindSteer:     {events.Driver, (*Machine).submit},
	events.KindCompress:  {events.Driver, (*Machine).submit},
	events.KindCancel:    {events.Driver, (*Machine).cancel},
	events.KindAmend:     {events.Driver, (*Machine).amend},
	events.KindAnswer:    {events.Driver, (*Machine).answer},
	events.KindDiscard:   {events.Driver, (*Machine).leaveLost},
	events.KindContinue:  {events.Driver, (*Machine).resume},
	events.KindConfigure: {events.Driver, (*Machine).configure},
	events.KindRevoke:    {events.Driver, (*Machine).revoke},
	events.KindReset:     {events.Driver, (*Machine).reset},
	events.KindUndo:      {events.Driver, (*Machine).undo},
	events.KindRetry:     {events.Driver, (*Machine).retry},
	events.KindRedo:      {events.Driver, (*Machine).redo},
	events.KindCommit:    {events.Approver, (*Machine).commitOrMerge},
	events.KindMerge:     {events.Approver, (*Machine).commitOrMerge},
	events.KindFork:      {events.Driver, (*Machine).fork},
	events.KindBind:      {events.Viewer, (*Machine).bind},
	events.KindUnbind:    {events.Viewer, (*Machine).unbind},
	events.KindAnnounce:  {events.Driver, (*Machine).announce},
	events.KindHold:      {events.Admin, (*Machine).holdQueue},
	events.KindRelease:   {events.Admin, (*Machine).leaveHeld},
	events.KindDrop:      {events.Admin, (*Machine).leaveHeld},
	events.KindImport:    {events.Admin, (*Machine).importSession},
	events.KindNative:    {events.Admin, (*Machine).handToTerminal},
	events.KindReclaim:   {events.Admin, (*Machine).reclaim},
	events.KindDelete:    {events.Admin, (*Machine).delete},
}

// Command decides the next command of the inbox. It always emits an event, so
// there is always a commit to carry the cursor past it.
func (m *Machine) Command(now time.Time, c events.Command, f Facts) {
	m.begin(now)
	if m.State.Deleted != nil {
		return // the tombstone is every later command's refusal
	}
	m.abandonRewind()
	c.By.Role = f.Role
	receipt := c.Receipt(m.State.ID)
	first, seen := m.State.Receipt(receipt.Admission)
	if !seen && f.Evicted != nil {
		first = *f.Evicted
		seen = true
	}
	if seen {
		m.emit(events.InputRepeated{Admission: receipt.Admission, Conflict: first.Hash != c.Hash, By: c.By})
		return
	}

	c.ReplyTo = m.expectReply(c)
	refusal := m.dispatch(c, f)
	if _, admitted := m.State.Receipt(receipt.Admission); admitted {
		return
	}
	outcome := events.Completed
	if refusal != nil {
		outcome = events.Refused
	}
	m.settleTraced(receipt.End(outcome, refusal), c.By, c.ReplyTo, m.traceOf(c))
}

func (m *Machine) dispatch(c events.Command, f Facts) *events.Error {
	h, known := handlers[c.Kind]
	switch {
	case !known:
		return events.ErrInvalid.With("this owner does not know the command %q", events.Cut(string(c.Kind), 64))
	case !c.By.Role.Valid():
		return events.ErrForbidden.With("%s is not a user of this Belay", c.By.User)
	case !m.State.Summary().OpenTo(c.By) && !m.mayReview(c):
		return errNotShared(c.By)
	}
	if refusal := needs(c, h.role, string(c.Kind)); refusal != nil {
		return refusal
	}
	if refusal := m.checkPool(c); refusal != nil {
		return refusal
	}
	if f.RunnerRefusal != nil {
		return f.RunnerRefusal
	}
	if c.Kind == events.KindAnnounce && c.Sent.Before(m.rules.Restored) {
		return events.ErrStale.With(
			"it was pending in a backup that has been restored, and may have been delivered since")
	}
	if now := m.State.Settings.Revision; c.Revision != 0 && c.Revision != now {
		return events.ErrStale.With("the session has changed since revision %d, and is at %d", c.Revision, now)
	}
	if f.Damage != nil {
		return f.Damage
	}
	if f.Cap != nil {
		return m.refuseAtCap(*f.Cap)
	}
	return h.decide(m, c, f)
}

func needs(c events.Command, role events.Role, what string) *events.Error {
	if c.By.Role.AtLeast(role) {
		return nil
	}
	return events.ErrForbidden.With("%s needs the %s role, and %s has %s", what, role, c.By.User, c.By.Role)
}

// settle ends a queued or held command, which has had no turn.
func (m *Machine) settle(r events.Receipt, by events.Principal, to *events.ReplyTo) {
	m.settleTraced(r, by, to, m.waitingTrace(r.Admission))
}

// settleTraced ends any command that had no turn.
func (m *Machine) settleTraced(r events.Receipt, by events.Principal, to *events.ReplyTo, trace *events.Trace) {
	m.releaseText()
	r.Epoch = m.epoch
	r.Seq = m.State.Seq + 1
	m.emit(events.InputSettled{Receipt: r, By: by, ReplyTo: to, Trace: trace})
}

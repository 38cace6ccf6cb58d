// Package decide holds every decision that a session makes. It has no I/O,
// clock or goroutine: a [Machine] takes inputs and returns an [Output], which
// says what to store and what to do once that is stored. Whatever a decision
// needs from the world, the actor looks up first and passes in as facts. A crash
// or a race is therefore a few lines of a script in testdata.
//
// The machine applies its events as it decides them, so its state runs ahead
// of the log. If an output cannot be stored, the machine must be thrown away.
package decide

import (
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/spending"
)

// Rules are the operator's settings that decisions depend on.
type Rules struct {
	Policy policy.Policy
	Access access.Pool
	// Guarded lists, for each agent, the models whose choice must be confirmed.
	Guarded map[string][]string
	// MaxQueue counts admissions; MaxTurnOutput is in bytes.
	MaxQueue, MaxTurnOutput int
	GateTimeout             time.Duration
	GrantDuration           time.Duration
	// Silence is how long an agent may say nothing, outside gates and tools.
	Silence time.Duration
	// Restored is when the store was last restored or repaired, or zero.
	Restored time.Time
	// Traces has the log keep each input's [events.Trace].
	Traces bool

	Prices spending.Prices
	Caps   spending.Caps
}

// Machine decides for one session during one epoch.
type Machine struct {
	State *events.State

	// Fixed.
	rules  *Rules
	holder string
	epoch  uint64

	now    time.Time // of the input being decided
	out    Output
	group  []events.Event // decided for the present input
	size   int            // of out and group, in bytes
	stamp  time.Time      // of every event in out and group
	frames FrameCursor    // as of the end of group
	held   heldText
	turn   liveTurn
	// needsAdopter keeps owners that cannot adopt a turn from claiming this one.
	needsAdopter bool
	// rehearsed is set in the copy that Rehearse makes, and takes the turn that ends there.
	rehearsed *events.Turn
}

// Output is what a machine has decided, in the order to carry it out: store
// the blobs, then append the commits, and only then perform the effects.
type Output struct {
	Blobs   [][]byte
	Commits []Batch
	// Evicted are the receipts that these events pushed out of the state.
	Evicted []events.Receipt
	Effects []Effect
}

// Batch is what one commit holds. The events that one input led to share a
// batch, so a crash after any of them leaves a sound log.
type Batch struct {
	Events []events.Event
	Frames FrameCursor
}

// Effect is one of the types below.
type Effect interface{ effect() }

type (
	// RunTurn gives the agent the prompt of the turn with this generation.
	RunTurn struct{ Generation uint64 }
	// StopTurn interrupts the agent.
	StopTurn struct{ Generation uint64 }
	// Deliver gives the agent a verdict.
	Deliver struct {
		Ask        AskID
		Resolution events.Resolution
	}
	// Withdraw tells the agent that a request will get no verdict.
	Withdraw struct{ Ask AskID }
	// ShareGrant makes a directory grant known to other sessions.
	ShareGrant struct{ Grant events.Grant }
	// DropRunner ends a runner whose agent has no more part in the session.
	DropRunner struct{}
	// Erase removes what a deleted session had stored.
	Erase struct {
		Bindings []events.Binding
		Worktree *events.Worktree
	}
)

func (RunTurn) effect()    {}
func (StopTurn) effect()   {}
func (Deliver) effect()    {}
func (Withdraw) effect()   {}
func (ShareGrant) effect() {}
func (DropRunner) effect() {}
func (Erase) effect()      {}

// New returns the machine for the epoch after state's. Its first input must be
// Create, Claim or Abandon.
func New(state *events.State, holder string, rules *Rules) *Machine {
	return &Machine{State: state, rules: rules, holder: holder, epoch: state.Epoch + 1}
}

// Pending is the size in bytes of the events that wait to be taken, apart from held text.
func (m *Machine) Pending() int { return m.size }

// HasOutput reports whether anything but held text waits to be taken.
func (m *Machine) HasOutput() bool { return m.size > 0 || len(m.out.Effects) > 0 }

// Evicted is the receipts that the pending events push out of the state.
func (m *Machine) Evicted() []events.Receipt { return m.out.Evicted }

// Take returns all that has been decided since the last call, held text included.
func (m *Machine) Take() Output {
	m.closeGroup()
	m.releaseText()
	out := m.out
	m.out = Output{}
	m.size = 0
	return out
}

// Commit wraps the next of an output's batches. Seal the state with it once it is stored.
func (m *Machine) Commit(batch Batch) events.Commit {
	return events.Commit{
		MinWriter: m.minWriter(),
		Session:   m.State.ID,
		Holder:    m.holder,
		Prev:      m.State.Head,
		Events:    batch.Events,
	}
}

// minWriter is as low as it can be, so that an upgrade can be rolled back. It
// rises only while the session has something that an older owner would get wrong.
func (m *Machine) minWriter() int {
	s := m.State
	if s.Spec.Runner != "" {
		return 3 // it would run the agent on its own machine
	}
	// It would run the first agent, or run one beside its terminal program.
	otherAgent := s.FirstAgent != "" || s.Native != nil
	// It would run a prompt with no plan first, or without the instructions.
	otherPrompt := s.Settings.Mode == events.ModePlan || s.Settings.Instructions != ""
	// It would give a route's mode to whoever else prompts.
	if access.IsRoute(s.Settings.ModeBy) && s.Settings.Mode != events.ModeDefault {
		return 2
	}
	// It would leave a rewind half done.
	rewinding := s.Rewinding != nil
	// It would expire gates that are meant to wait.
	ownTimeout := s.Settings.GateTimeout != ""
	if m.needsAdopter || otherAgent || otherPrompt || rewinding || ownTimeout {
		return 2
	}
	return 1
}

// begin starts on an input.
func (m *Machine) begin(now time.Time) {
	m.closeGroup()
	m.now = now.UTC().Truncate(time.Millisecond)
}

// emit decides an event. Text that the agent sent earlier goes before it.
func (m *Machine) emit(body events.Body) {
	m.releaseText()
	m.apply(body)
}

func (m *Machine) apply(body events.Body) {
	if m.size == 0 {
		m.stamp = m.now
	}
	e := events.NewEvent(m.State.Seq+1, m.epoch, m.stamp, body)
	m.out.Evicted = append(m.out.Evicted, m.State.Apply(e)...)
	m.group = append(m.group, e)
	m.size += e.Size()
}

// commitBudget leaves room for a commit's own fields.
const commitBudget = events.MaxCommit - 4<<10

// closeGroup adds the present input's events to the last batch if they all fit
// there, and to a new one if not.
func (m *Machine) closeGroup() {
	if len(m.group) > 0 && !m.groupFits() {
		m.out.Commits = append(m.out.Commits, Batch{})
	}
	if n := len(m.out.Commits); n > 0 {
		last := &m.out.Commits[n-1]
		last.Events = append(last.Events, m.group...)
		last.Frames = m.frames
	}
	m.group = nil
}

func (m *Machine) groupFits() bool {
	n := len(m.out.Commits)
	_, tombstone := m.group[0].Body.(events.SessionDeleted)
	return n > 0 && !tombstone && sizeOf(m.out.Commits[n-1].Events)+sizeOf(m.group) <= commitBudget
}

func sizeOf(batch []events.Event) (size int) {
	for _, e := range batch {
		size += e.Size()
	}
	return size
}

func (m *Machine) do(e Effect) { m.out.Effects = append(m.out.Effects, e) }

// abridge makes v fit in an event, storing the whole of it as a blob if need be.
func abridge[T events.Large[T]](m *Machine, v T) T {
	short, whole := events.Abridge(v)
	if whole != nil {
		m.out.Blobs = append(m.out.Blobs, whole)
	}
	return short
}

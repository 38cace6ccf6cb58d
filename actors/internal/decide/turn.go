package decide

import (
	"errors"
	"time"

	"github.com/belay/belay/events"
)

// liveTurn is what the machine knows of the running turn beyond the state. A
// new holder makes it again from the state and the blobs.
type liveTurn struct {
	heard   time.Time // the agent's last sign of life
	output  int       // bytes so far
	resumed bool
	tools   map[string]bool        // the calls that are open
	gates   map[string]events.Gate // the open gates, whole, to check answers against
}

func newLiveTurn(now time.Time) liveTurn {
	return liveTurn{heard: now, tools: map[string]bool{}, gates: map[string]events.Gate{}}
}

// TurnFacts are what the actor has looked up for a turn that may end now.
type TurnFacts struct {
	// NoRoom says that the store cannot take [Machine.TurnSize] more bytes.
	NoRoom bool
	// Prompt is the turn's, whole. It is needed only if the turn may be lost.
	Prompt events.Prompt
	// Preview is needed if the state has shortened the turn; see [Machine.Rehearse].
	// Its blob is stored already. Reply is that turn's, unless it is too long to hold.
	Preview *events.Turn
	Reply   string
	// Day is the date now, in the zone of the caps.
	Day string
}

// TurnSize is about how many bytes the present turn takes in condensed form.
func (m *Machine) TurnSize() int {
	const perPart = 256
	size := m.held.bytes
	if m.State.Turn == nil {
		return size
	}
	for _, p := range m.State.Turn.Parts {
		size += perPart + len(p.Text)
		if p.Tool == nil {
			continue
		}
		size += len(p.Tool.Command) + len(p.Tool.Input) + len(p.Tool.Output) + len(p.Tool.Plan)
		for _, d := range p.Tool.Diffs {
			size += len(d.Old) + len(d.New)
		}
	}
	return size + m.State.Turn.Omitted + len(m.State.Turn.Admission.Prompt.Text)
}

// running reports whether a generation is that of the running turn.
func (m *Machine) running(generation uint64) bool {
	return m.State.Running() && m.State.Turn.Generation == generation
}

// Shutdown stops the running turn because the owner is stopping its agents.
func (m *Machine) Shutdown(now time.Time) {
	m.begin(now)
	m.stop(events.Cancelled, events.ErrShutdown, nil)
}

// stop asks the agent to stop. The turn ends when End says that it has.
func (m *Machine) stop(outcome events.Outcome, cause *events.Error, by *events.Principal) {
	if !m.State.Running() || m.State.Stopping != nil {
		return
	}
	m.emit(events.TurnStopping{Outcome: outcome, Cause: *cause, By: by})
	m.do(StopTurn{m.State.Turn.Generation})
	m.withdrawGates("the turn was stopped")
}

// stoppingFor reports whether the running turn is being stopped for a cause.
func (m *Machine) stoppingFor(cause *events.Error) bool {
	return m.State.Stopping != nil && m.State.Stopping.Cause.Code == cause.Code
}

// End settles a turn with the error that its agent ended with, if any.
func (m *Machine) End(now time.Time, generation uint64, err error, f TurnFacts) {
	m.begin(now)
	if !m.running(generation) {
		return
	}
	m.withdrawGates("the turn ended")
	m.supersedeVerdicts()
	m.closeOffer()
	m.noteUnpriced(err == nil, f.Day)
	stopping := m.State.Stopping
	switch {
	case err != nil && m.stoppingFor(events.ErrShutdown):
		// Nobody wanted it ended, and the next prompt must not run on half-done work.
		m.lose("Belay was stopped before this turn had finished.", f)
	case err != nil && stopping != nil, m.droppingOutput():
		m.endTurn(stopping.Outcome, &stopping.Cause, nil, f)
	case err == nil:
		m.endTurn(events.Completed, nil, nil, f)
	case errors.Is(err, events.ErrDenied), errors.Is(err, events.ErrOverBudget):
		m.endTurn(events.Cancelled, events.ErrDenied.Wrap(err), nil, f)
	case errors.Is(err, events.ErrUnsupported):
		m.endTurn(events.Refused, events.ErrUnsupported.Wrap(err), nil, f)
	case errors.Is(err, events.ErrUsageLimit):
		limit := events.ErrUsageLimit.Wrap(err)
		m.endTurn(events.Failed, limit, nil, f)
		m.pause(limit.RetryAt)
	default:
		m.endTurn(events.Failed, events.ErrAgentFailed.Wrap(err), nil, f)
	}
}

func (m *Machine) endTurn(outcome events.Outcome, cause *events.Error, by *events.Principal, f TurnFacts) {
	m.releaseText()
	m.closeTools()
	receipt, _ := m.State.Receipt(m.State.Turn.Admission.ID)
	receipt = receipt.End(outcome, cause)
	receipt.Seq = m.State.Seq + 1
	receipt.Denied = m.State.Turn.Denied()
	receipt.Expired = m.State.Turn.Expired()

	turn := m.State.Turn.Clone()
	turn.Ended = m.now
	turn.Outcome = outcome
	turn.Reason = receipt.Reason
	ended := m.condense(turn, f)
	ended.Receipt = receipt
	ended.By = by
	m.emit(ended)
	m.turn = liveTurn{}
}

// closeTools fails the calls that the agent left open.
func (m *Machine) closeTools() {
	for _, part := range m.State.Turn.Parts {
		if part.Kind == events.PartTool && part.Tool.Open() {
			tool := *part.Tool
			tool.Status = events.ToolFailed
			if tool.Growing && tool.Whole == nil && part.Omitted == 0 {
				// Its runner has gone, and with it the update that had the output whole.
				tool.Growing = false
				tool.Output = part.Text
				tool = abridge(m, tool)
			}
			m.emit(events.ToolUpdated{Tool: tool})
			m.closeGroup() // there may be more of them than one commit holds
		}
	}
}

// Excuse says that the agent could not have been heard before a time: the
// machine was asleep, or its runner out of reach. Its silence counts from there.
func (m *Machine) Excuse(until time.Time) {
	if until.After(m.turn.heard) {
		m.turn.heard = until.UTC().Truncate(time.Millisecond)
	}
}

// Deadline is when Tick next has something to do, or zero.
func (m *Machine) Deadline() time.Time {
	var first time.Time
	for _, g := range m.State.Gates {
		if !g.Expires.IsZero() && (first.IsZero() || g.Expires.Before(first)) {
			first = g.Expires
		}
	}
	if len(m.State.Gates) == 0 && m.State.Running() && m.State.Stopping == nil && len(m.turn.tools) == 0 {
		return m.turn.heard.Add(m.rules.Silence)
	}
	return first
}

// Tick expires gates and times out a silent agent. The inbox must have been
// drained first, so that an answer stored in time is never too late.
func (m *Machine) Tick(now time.Time) {
	m.begin(now)
	m.expireGates()
	due := m.Deadline()
	if len(m.State.Gates) == 0 && !due.IsZero() && !m.now.Before(due) {
		m.stop(events.Failed, events.ErrAgentSilent.With("the agent said nothing for %s", m.rules.Silence), nil)
	}
}

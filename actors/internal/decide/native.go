package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// RecordFacts are what the actor has found of the session that the agent keeps for itself.
type RecordFacts struct {
	// ID is the agent's name for it, or empty if none has the present context.
	ID string
	// Unsupported is why the agent cannot do what the command asks, if that is known.
	Unsupported error

	// The rest are looked up only for a command that [Machine.Allows].

	// Missing are the turns that the log lacks, and Mark names the record's end.
	Missing []events.Turn
	Mark    string
	Err     error
	// Kept lists the copies that their agents did not delete.
	Kept []events.AgentSession
}

// Allows reports whether a command is new and would be carried out, and decides
// nothing. The actor asks before a look-up that itself needs the sender's rights.
func (m *Machine) Allows(now time.Time, c events.Command, f Facts) bool {
	id := events.AdmissionID(m.State.ID, c.InputID)
	if _, seen := m.State.Receipt(id); seen || f.Evicted != nil {
		return false
	}
	trial := New(m.State.Clone(), m.holder, m.rules)
	trial.Command(now, c, f)
	receipt, _ := trial.State.Receipt(id)
	return receipt.Outcome != events.Refused
}

// NativeWait is why the queue waits while the session is handed over.
func (m *Machine) NativeWait() string {
	return fmt.Sprintf("%s has the session in %s's own program", m.State.Native.By, m.State.Spec.Agent)
}

// mayStopAgent refuses if that would cost any work.
func (m *Machine) mayStopAgent(f Facts) *events.Error {
	if f.Record.Unsupported != nil {
		return events.ErrUnsupported.Wrap(f.Record.Unsupported)
	}
	if refusal := m.quiet(); refusal != nil {
		return refusal
	}
	if len(m.State.Background) > 0 {
		return events.ErrBusy.With("the agent has work in the background; wait for it, or stop it first: %s",
			m.taskTitles())
	}
	return nil
}

// importSession stores the handle before the turns. So if the owner dies between
// two commits, the command is read again as one that brings in the rest.
func (m *Machine) importSession(c events.Command, f Facts) *events.Error {
	if err := events.CheckKey("id of the agent's session", c.Target); err != nil {
		return events.ErrInvalid.Wrap(err)
	}
	if refusal := m.mayStopAgent(f); refusal != nil {
		return refusal
	}
	known := f.Record.ID == c.Target
	switch {
	case !known && (m.State.Generation > 0 || f.Record.ID != ""):
		return events.ErrExists.With("the session has another conversation; import into a new one")
	case f.Record.Err != nil:
		return events.ErrAgentFailed.Wrap(f.Record.Err)
	case !known:
		m.emit(events.AgentAttached{Handle: c.Target})
	}
	count := m.copyUngated(events.KindImport, c.By, f.Record.Missing)
	m.emit(events.Notice{
		Code: "imported",
		Text: fmt.Sprintf("%s brought in %s from %s's session %s.",
			c.By, ungatedTurns(count), m.State.Spec.Agent, c.Target),
	})
	m.emit(events.TurnsImported{Count: count, By: c.By})
	return nil
}

func (m *Machine) handToTerminal(c events.Command, f Facts) *events.Error {
	if refusal := m.mayStopAgent(f); refusal != nil {
		return refusal
	}
	switch {
	case f.Record.ID == "":
		return events.ErrInvalid.With("%s does not have this conversation yet; send it a prompt first",
			m.State.Spec.Agent)
	case f.Record.Err != nil:
		return events.ErrAgentFailed.Wrap(f.Record.Err)
	}
	count := m.copyUngated(events.KindNative, c.By, f.Record.Missing)
	native := events.Native{
		ID:   events.AdmissionID(m.State.ID, c.InputID),
		By:   c.By,
		Last: events.Cut(f.Record.Mark, 1<<10),
	}
	m.emit(events.NativeOpened{Native: native})
	m.emit(events.Notice{
		Code: "native",
		Text: m.NativeWait() + ", outside Belay's gates. Prompts wait until it is back.",
	})
	m.emit(events.TurnsImported{Count: count, By: c.By})
	return nil
}

// reclaim goes ahead even if the agent's record cannot be read: nothing may hold the queue for good.
func (m *Machine) reclaim(c events.Command, f Facts) *events.Error {
	native := m.State.Native
	if native == nil || c.Target != "" && c.Target != native.ID {
		return events.ErrStale.With("the session is not in the agent's own program")
	}
	imported := events.TurnsImported{By: c.By}
	imported.Count = m.copyUngated(events.KindNative, native.By, f.Record.Missing)
	text := fmt.Sprintf("The session is back from %s's own program", m.State.Spec.Agent)
	if c.Reason != "" {
		text += ", because " + events.Cut(c.Reason, 256)
	}
	if f.Record.Err == nil {
		text += fmt.Sprintf(". It has %s from there.", ungatedTurns(imported.Count))
	} else {
		imported.Failure = events.Cut(f.Record.Err.Error(), 2<<10)
		text += fmt.Sprintf(". The turns taken there could not be read, and are not in the log: %s\n"+
			"To try again, before the next prompt: belay import --agent %s %s --session %s",
			imported.Failure, m.State.Spec.Agent, events.Cut(f.Record.ID, 256), m.State.ID)
	}
	m.emit(events.NativeClosed{By: c.By})
	m.emit(events.Notice{Code: "native", Text: text})
	m.emit(imported)
	return nil
}

func ungatedTurns(count int) string {
	if count == 1 {
		return "1 ungated turn"
	}
	return fmt.Sprintf("%d ungated turns", count)
}

// copyUngated adds turns that Belay did not run. The mark is also a notice in each, so
// that whatever shows a turn shows it, in older releases too.
func (m *Machine) copyUngated(kind events.Kind, by events.Principal, turns []events.Turn) (count int) {
	agent := m.State.Spec.Agent
	for _, turn := range turns {
		mark := fmt.Sprintf("Ungated: this turn was taken in %s's own program, where Belay approves nothing.", agent)
		text := cmp.Or(turn.Admission.Prompt.Text, "(No new message.)")
		if turn.Summary != "" {
			text = "(The agent compressed its context.)"
			mark += " It keeps only a summary of what came before, so earlier turns taken there may be missing here."
		}
		input := shortID(turn.Admission.InputID)
		turn.Admission = events.Admission{
			ID:      events.AdmissionID(m.State.ID, "ungated:"+input),
			InputID: input,
			Kind:    kind,
			By:      by,
			Prompt:  events.Prompt{Text: text},
		}
		turn.Generation = m.State.Generation + 1
		turn.Parent = m.State.Tip
		turn.Epoch = m.epoch
		turn.Started = m.now
		turn.Ended = m.now
		turn.Ungated = true
		turn.Parts = slices.Concat([]events.Part{{Kind: events.PartNotice, ID: events.Ungated, Text: mark}}, turn.Parts)
		if m.State.Settings.Title == "" && turn.Summary == "" {
			m.emit(events.TitleSuggested{Title: events.Cut(firstLine(text), 80)})
		}
		m.emit(events.TurnCopied{Turn: abridge(m, turn)})
		m.closeGroup() // there may be more of them than one commit holds
	}
	return len(turns)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

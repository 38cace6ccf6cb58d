package events

import (
	"slices"
	"strings"
	"time"
)

// These bounds are part of the fold: changing one changes [FoldVersion], and
// the receipt index counts on evictions falling where they always have.
const (
	evictAt     = 64
	evictBatch  = 32
	keptSettled = 32
)

// Check reports whether c is the commit that follows the state. A tombstone
// follows any earlier state, since the commits before it are erased.
func (s *State) Check(c Commit) error {
	first := c.First()
	_, tombstone := c.Tombstone()
	switch {
	case c.Session != s.ID:
		return ErrCorrupt.With("the log of session %s holds a commit of session %s", s.ID, c.Session)
	case tombstone && first.Seq > s.Seq:
		return nil
	case first.Seq != s.Seq+1:
		return ErrCorrupt.With("session %s: event %d follows event %d", s.ID, first.Seq, s.Seq)
	case c.Prev != s.Head:
		return ErrCorrupt.With("session %s: the hash chain breaks before event %d", s.ID, first.Seq)
	case first.Epoch < s.Epoch:
		return ErrCorrupt.With("session %s: event %d goes back to epoch %d", s.ID, first.Seq, first.Epoch)
	}
	return nil
}

// Fold checks a commit and applies its events. It returns the receipts that
// left the state.
func (s *State) Fold(c Commit) (evicted []Receipt, err error) {
	if err := s.Check(c); err != nil {
		return nil, err
	}
	for _, e := range c.Events {
		evicted = append(evicted, s.Apply(e)...)
	}
	s.Seal(c)
	return evicted, nil
}

// Seal records that every event of c has been applied.
func (s *State) Seal(c Commit) {
	s.Head = c.Hash
	s.MinWriter = c.MinWriter
}

// Apply folds one event, and returns the receipts that left the state. It
// accepts any event in any state: judging is for whoever wrote it.
func (s *State) Apply(e Event) (evicted []Receipt) {
	s.applySession(e)
	s.applyGate(e)
	s.applyTurn(e)
	s.applyFiles(e)
	s.applyRunner(e)
	if s.Turn != nil {
		s.Turn.applyContent(e.Body)
		s.countContent(e.Body)
	}
	s.Seq = e.Seq
	s.Epoch = e.Epoch
	s.Updated = e.Time
	if isActivity(e.Body) {
		s.Active = e.Time
	}

	if r, ok := e.Ending(); ok {
		s.dequeue(r.Admission)
		s.Held = slices.DeleteFunc(s.Held, func(a Admission) bool { return a.ID == r.Admission })
		s.Receipts = append(s.Receipts, r)
	}
	if len(s.Receipts) >= evictAt {
		evicted = s.Receipts[:evictBatch:evictBatch]
		s.Receipts = slices.Clone(s.Receipts[evictBatch:])
		s.Evicted += evictBatch
	}
	return evicted
}

func (s *State) applySession(e Event) {
	switch b := e.Body.(type) {
	case SessionCreated:
		s.Created = e.Time
		s.Spec = b.Spec
		s.Settings = b.Settings
		s.Worktree = b.Worktree
	case SessionClaimed:
		s.Holder = b.Holder
		s.Waiting = ""
	case SessionReleased:
		s.Holder = ""
	case SessionConfigured:
		s.Settings.apply(b.Change, b.By.User)
		if b.Change.Workspace != "" {
			s.Handle = ""
		}
		if len(b.Change.Options) > 0 {
			s.PausedUntil = time.Time{} // another model may have another allowance
		}
		if b.Change.Agent != "" {
			s.switchAgent(b.Change.Agent)
		}
		if b.Change.Budget != nil {
			s.Excused = Budget{}
		}
		if b.Change.GateTimeout != "" {
			s.setGateTimeout(b.Change.GateTimeout, b.GatesExpire)
		}
	case PlanningChanged:
		s.Settings.setPlanning(b.Planning)
	case SessionRewound:
		s.Tip = b.Tip
		s.Handle = ""
		s.Usage.ContextUsed = 0
		s.Settings.Revision++
		s.LastExpired = 0
	case SessionDeleted:
		*s = State{ID: s.ID, Head: s.Head, MinWriter: s.MinWriter, Spec: Spec{Pool: b.Pool}, Deleted: &b}
	case BindingAdded:
		s.Bindings = append(slices.Clip(s.Bindings), b.Binding)
	case BindingRemoved:
		s.Bindings = slices.DeleteFunc(slices.Clone(s.Bindings), func(old Binding) bool { return old.ID == b.Binding })
	case TitleSuggested:
		if !s.Settings.TitleFixed {
			s.Settings.Title = b.Title
		}
	case UsageAdded:
		s.Usage = s.Usage.plus(b.Usage)
	case RouteInstructed:
		s.RouteInstructions = b.Text
	case NativeOpened:
		s.Native = &b.Native
	case NativeClosed:
		s.Native = nil
		s.Waiting = ""
	case AgentAttached:
		s.Handle = b.Handle
	case AgentDescribed:
		s.Agent = b
	case BackgroundChanged:
		s.Background = b.Tasks
		s.BackgroundStopped = b.Stopped
	}
}

func (s *State) switchAgent(name string) {
	if s.FirstAgent == "" {
		s.FirstAgent = s.Spec.Agent
	}
	s.Spec.Agent = name
	s.Agent = AgentDescribed{}
	s.Handle = ""
	s.PausedUntil = time.Time{} // the usage limit was the old agent's
	s.Waiting = ""
	s.Usage.ContextUsed = 0
	s.Usage.ContextSize = 0
}

func (s *State) applyTurn(e Event) {
	switch b := e.Body.(type) {
	case InputQueued:
		at := len(s.Queue)
		if b.Admission.Kind == KindContinue {
			at = 0
		}
		if i := slices.IndexFunc(s.Queue, func(a Admission) bool { return a.ID == b.Admission.Replaces }); i >= 0 {
			at = i
		}
		s.Queue = slices.Insert(s.Queue, at, b.Admission)
		if s.Settings.Title == "" {
			line, _, _ := strings.Cut(strings.TrimSpace(b.Admission.Prompt.Text), "\n")
			s.Settings.Title = strings.Clone(Cut(strings.TrimSpace(line), 80))
		}
	case InputsHeld:
		s.Held = append(s.Held, s.Queue...)
		s.Queue = nil
		s.Waiting = ""
		s.Offered = ""
	case InputsReleased:
		s.Queue = append(s.Queue, s.Held...)
		s.Held = nil
	case InputWaiting:
		s.Waiting = b.Reason
	case QueuePaused:
		s.PausedUntil = b.Until
		s.Waiting = ""
	case TurnStarted:
		s.Generation = b.Generation
		s.Waiting = ""
		s.PausedUntil = time.Time{}
		s.BackgroundStopped = ""
		s.Turn = &Turn{
			Generation: b.Generation,
			Parent:     s.Tip,
			Epoch:      e.Epoch,
			Admission:  s.dequeue(b.Admission),
			Started:    e.Time,
		}
		s.Turn.InstructionsBy = s.Settings.InstructionsBy
		s.TurnStart = e.Seq
		s.TurnBytes = 0
	case TurnSteered:
		if a := s.dequeue(b.Admission); s.Turn != nil {
			s.Turn.Parts = append(s.Turn.Parts, Part{Kind: PartSteer, Steer: &a})
		}
	case SteerOffered:
		s.Offered = b.Admission
	case SteerDeclined:
		s.Offered = ""
	case TurnStopping:
		s.Stopping = &b
	case TurnLost:
		s.Lost = s.Turn != nil
		s.Stopping = nil
	case TurnEnded:
		s.noteEnding(e.Time, b.Receipt)
		s.Turn = nil
		s.TurnStart = 0
		s.TurnBytes = 0
		s.Lost = false
		s.Stopping = nil
		s.Offered = ""
		s.Issued = nil
		s.Unreported = nil
		if b.Receipt.Outcome != Refused {
			s.Tip = b.Turn.Generation
		}
	case TurnCopied:
		s.forgetEnding()
		s.Generation = b.Turn.Generation
		s.Tip = b.Turn.Generation
	}
}

func (s *State) dequeue(id string) Admission {
	i := slices.IndexFunc(s.Queue, func(a Admission) bool { return a.ID == id })
	if i < 0 {
		return Admission{ID: id}
	}
	a := s.Queue[i]
	if s.Offered == id {
		s.Offered = ""
	}
	s.Queue = slices.Delete(s.Queue, i, i+1)
	if len(s.Queue) == 0 {
		s.Waiting = ""
	}
	return a
}

func (s *State) applyGate(e Event) {
	switch b := e.Body.(type) {
	case GateOpened:
		s.Gates = append(s.Gates, b.Gate)
		s.Issued = append(s.Issued, b.Gate.ID)
	case GateDecided:
		s.Issued = append(s.Issued, b.Gate.ID)
		s.settle(b.Gate, b.Resolution)
	case GateSettled:
		gate := s.closeGate(b.Resolution.Gate)
		s.settle(gate, b.Resolution)
		s.noteSettled(e.Time, gate, b.Resolution)
		if g := b.Grant; g != nil {
			// Granting again restarts the clock.
			s.Grants = append(slices.DeleteFunc(s.Grants, func(old Grant) bool {
				same := old.Scope == g.Scope && old.Tool == g.Tool && old.Dir == g.Dir && old.By.User == g.By.User
				return same || !old.Live(e.Time)
			}), *g)
		}
	case GateWithdrawn:
		s.noteWithdrawn(e.Time, s.closeGate(b.Gate), b.Reason)
	case VerdictReported:
		s.Unreported = slices.DeleteFunc(s.Unreported, func(id string) bool { return id == b.Gate })
	case GrantRevoked:
		s.Grants = slices.DeleteFunc(s.Grants, func(g Grant) bool { return g.ID == b.Grant })
	}
}

func (s *State) closeGate(id string) Gate {
	gate, _ := s.Gate(id)
	s.Gates = slices.DeleteFunc(s.Gates, func(g Gate) bool { return g.ID == id })
	return gate
}

func (s *State) settle(gate Gate, r Resolution) {
	s.Unreported = append(s.Unreported, r.Gate)
	s.Settled = append(s.Settled, r)
	if len(s.Settled) > keptSettled {
		s.Settled = slices.Delete(s.Settled, 0, 1)
	}
	if gate.Kind == GateBudget && r.Verdict == Allow {
		s.Excused = Budget{Tokens: s.Usage.Tokens(), Cost: s.Usage.Cost}
	}
	if s.Turn != nil {
		part := Part{Kind: PartVerdict, Resolution: &r}
		if gate.Tool != nil {
			part.ID = gate.Tool.ID
		}
		s.Turn.Parts = append(s.Turn.Parts, part)
	}
}

func (t *Turn) applyContent(body Body) {
	switch b := body.(type) {
	case Chunk:
		t.addChunk(b)
	case TextReplaced:
		t.replace(b.ID)
	case ToolUpdated:
		t.updateTool(b.Tool)
	case PlanUpdated:
		t.Plan = b.Steps
	case ImageShown:
		t.Parts = append(t.Parts, Part{Kind: PartImage, Image: &b.Image})
	case UsageAdded:
		t.Usage = t.Usage.plus(b.Usage)
	case ContextCompressed:
		t.Summary = b.Summary
	case Notice:
		t.Parts = append(t.Parts, Part{Kind: PartNotice, ID: b.Code, Text: b.Text})
	}
}

package events

import (
	"slices"
	"time"
)

// FoldVersion changes whenever the same log would fold to a different [State].
// Snapshots are keyed by it.
const FoldVersion = 7

// State is a session's log, folded. Its size does not grow with the number of
// turns: finished turns are read from the log, and old receipts from an index.
type State struct {
	ID    string `json:"id"`
	Seq   uint64 `json:"seq"`
	Epoch uint64 `json:"epoch"`
	// Head is the hash of the last commit, and MinWriter is that commit's.
	Head      string `json:"head,omitempty"`
	MinWriter int    `json:"min_writer,omitempty"`
	// Holder is the owner that has the session, or empty if it is released.
	Holder  string    `json:"holder,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
	// Active is Updated without the events that are only bookkeeping, such as a release.
	Active time.Time `json:"active,omitzero"`

	Spec     Spec           `json:"spec"`
	Settings Settings       `json:"settings"`
	Worktree *Worktree      `json:"worktree,omitempty"`
	Bindings []Binding      `json:"bindings,omitempty"`
	Agent    AgentDescribed `json:"agent,omitzero"`
	// FirstAgent is the one that the session was created with, if it has had another.
	FirstAgent string `json:"first_agent,omitempty"`
	// RouteInstructions are from the route or schedule that last prompted the session.
	RouteInstructions string `json:"route_instructions,omitempty"`
	// Native is set while the session is in its agent's terminal program.
	Native *Native `json:"native,omitempty"`
	// Handle finds the agent's own session. It is empty when none has the
	// present context.
	Handle string `json:"handle,omitempty"`

	// Generation is the latest turn, and Tip the latest in the agent's context.
	Generation uint64      `json:"generation"`
	Tip        uint64      `json:"tip,omitempty"`
	Queue      []Admission `json:"queue,omitempty"`
	// Offered is the id of the queued steering message that the agent has been offered.
	Offered string `json:"offered,omitempty"`
	// Held are inputs that a restore has set aside.
	Held []Admission `json:"held,omitempty"`
	// Waiting is why the head of the queue has not started.
	Waiting string `json:"waiting,omitempty"`
	// Offline says that the session has work on a remote runner that is out of reach.
	Offline bool `json:"offline,omitempty"`
	// PausedUntil is when a usage limit resets. No queued input starts before it.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// These five are about the last turn that ended. LastReason may be cut. LastExpired counts
	// those of LastDenied that expired, until a rewind: while it is set, the turn can be carried on.
	LastOutcome Outcome   `json:"last_outcome,omitempty"`
	LastReason  string    `json:"last_reason,omitempty"`
	LastEnded   time.Time `json:"last_ended,omitzero"`
	LastDenied  int       `json:"last_denied,omitempty"`
	LastExpired int       `json:"last_expired,omitempty"`
	// Turn is the one that is running or, with Lost, the one that was cut off.
	Turn     *Turn         `json:"turn,omitempty"`
	Lost     bool          `json:"lost,omitempty"`
	Stopping *TurnStopping `json:"stopping,omitempty"`
	// TurnStart is the event that started Turn, and TurnBytes the text and calls that it has had since.
	TurnStart uint64 `json:"turn_start,omitempty"`
	TurnBytes int    `json:"turn_bytes,omitempty"`
	// Brief has the fold keep only an outline of all but the end of a Turn that
	// has passed [LargeTurn]. Snapshots are of brief states.
	Brief bool `json:"-"`

	// Background is what the agent has running apart from any turn. BackgroundStopped
	// says why such work was cut short, until the next turn starts.
	Background        []Task `json:"background,omitempty"`
	BackgroundStopped string `json:"background_stopped,omitempty"`

	// Notices are those of [SessionCreated], until the first turn starts.
	Notices []Notice `json:"notices,omitempty"`
	// Undos can be taken back, the latest last. Rewinding is set while a command changes files.
	Undos     []Undo          `json:"undos,omitempty"`
	Rewinding *FilesRewinding `json:"rewinding,omitempty"`
	// Reverted are the latest turns whose changes a rewind has taken out.
	Reverted []uint64 `json:"reverted,omitempty"`
	// Committed is the last turn before the session's latest git commit.
	Committed uint64 `json:"committed,omitempty"`

	// Gates are open. Settled holds the latest verdicts, to tell late
	// answerers who won.
	Gates   []Gate       `json:"gates,omitempty"`
	Settled []Resolution `json:"settled,omitempty"`
	// Closed holds the latest gates that were open and no longer are, oldest first.
	Closed []ClosedGate `json:"closed,omitempty"`
	// Issued has the id of every gate that Turn has had, so that no owner issues
	// one again. Unreported are those with a verdict whose fate is not yet logged.
	Issued     []string `json:"issued,omitempty"`
	Unreported []string `json:"unreported,omitempty"`
	// Grants were given in this session. Some may have expired since Updated.
	Grants []Grant `json:"grants,omitempty"`

	Usage Usage `json:"usage,omitzero"`
	// Excused is what had been spent when someone last let the session go past
	// its budget. The budget counts again from there.
	Excused Budget `json:"excused,omitzero"`

	// Receipts are the latest terminal ones. Evicted counts those before them.
	Receipts []Receipt `json:"receipts,omitempty"`
	Evicted  uint64    `json:"evicted,omitempty"`

	Deleted *SessionDeleted `json:"deleted,omitempty"`
}

// Clone returns a copy that later events do not change.
func (s *State) Clone() *State {
	c := *s
	c.Queue = slices.Clone(s.Queue)
	c.Held = slices.Clone(s.Held)
	c.Gates = slices.Clone(s.Gates)
	c.Settled = slices.Clone(s.Settled)
	c.Issued = slices.Clone(s.Issued)
	c.Unreported = slices.Clone(s.Unreported)
	c.Grants = slices.Clone(s.Grants)
	c.Receipts = slices.Clone(s.Receipts)
	if s.Turn != nil {
		c.Turn = new(s.Turn.Clone())
	}
	return &c
}

// Running reports whether a turn has started and is neither ended nor lost.
func (s *State) Running() bool { return s.Turn != nil && !s.Lost }

// Busy reports whether a turn is running or is next to run.
func (s *State) Busy() bool { return !s.Lost && (s.Turn != nil || len(s.Queue) > 0) }

// HasWork reports whether the session needs an owner even if no further
// command comes. While it does, its inbox subject is never emptied.
func (s *State) HasWork() bool { return s.Busy() || len(s.Background) > 0 || s.Native != nil }

// Gate finds an open gate.
func (s *State) Gate(id string) (Gate, bool) {
	if i := slices.IndexFunc(s.Gates, func(g Gate) bool { return g.ID == id }); i >= 0 {
		return s.Gates[i], true
	}
	return Gate{}, false
}

// OverBudget reports whether the session must ask before it spends more.
func (s *State) OverBudget() bool {
	b := s.Settings.Budget
	return b.Tokens > 0 && s.Usage.Tokens()-s.Excused.Tokens >= b.Tokens ||
		b.Cost > 0 && s.Usage.Cost-s.Excused.Cost >= b.Cost
}

// Receipt finds a command by its admission id. A miss is final only while
// Evicted is zero.
func (s *State) Receipt(admission string) (Receipt, bool) {
	if d := s.Deleted; d != nil {
		if d.Receipt != nil && d.Receipt.Admission == admission {
			return *d.Receipt, true
		}
		return Receipt{Session: s.ID, Admission: admission, Epoch: s.Epoch}.End(Refused, &d.Cause), true
	}
	if t := s.Turn; t != nil && t.Admission.ID == admission {
		r := s.receiptOf(t.Admission, Started)
		r.Epoch = t.Epoch
		r.Generation = t.Generation
		if s.Lost {
			r.Status = Unknown
		}
		return r, true
	}
	for _, a := range s.Queue {
		if a.ID == admission {
			r := s.receiptOf(a, Queued)
			r.Blocked = s.Lost
			return r, true
		}
	}
	for _, a := range s.Held {
		if a.ID == admission {
			r := s.receiptOf(a, Queued)
			r.Blocked = true
			r.Code = ErrHeld.Code
			r.Reason = ErrHeld.Message
			return r, true
		}
	}
	for _, r := range slices.Backward(s.Receipts) {
		if r.Admission == admission {
			return r, true
		}
	}
	return Receipt{}, false
}

func (s *State) receiptOf(a Admission, status Status) Receipt {
	return Receipt{
		Session:   s.ID,
		Admission: a.ID,
		InputID:   a.InputID,
		Status:    status,
		Epoch:     s.Epoch,
		Kind:      a.Kind,
		Hash:      a.Hash,
	}
}

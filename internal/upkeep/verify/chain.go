// Package verify checks logs: their hash chains, the promises that a log can
// show, their snapshots, and that they still hold what a checkpoint signed.
//
// A chain shows that a log agrees with itself. Only a checkpoint, kept where the
// store's administrators cannot change it, shows that it is the log it was.
package verify

import (
	"errors"
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Fault is the first thing wrong with one log, after which nothing of it is
// checked, or something that the store has lost.
type Fault struct {
	// Session is empty for a loss that cannot be laid to one.
	Session string `json:"session"`
	// Stream is set for a loss.
	Stream string `json:"stream,omitempty"`
	// Commit counts the session's stored commits from 1, and Seq is the first
	// event of that commit. Both are zero if the fault is in no one commit.
	Commit  int    `json:"commit,omitempty"`
	Seq     uint64 `json:"seq,omitempty"`
	Problem string `json:"problem"`
}

func faultOf(loss streams.Loss) Fault {
	if loss.Session != "" {
		return Fault{Session: loss.Session, Stream: loss.Stream, Problem: loss.Problem}
	}
	return Fault{Stream: loss.Stream, Problem: loss.String()}
}

func (f Fault) String() string {
	if f.Session == "" {
		return f.Problem
	}
	if f.Commit == 0 {
		return fmt.Sprintf("session %s: %s", f.Session, f.Problem)
	}
	return fmt.Sprintf("session %s, commit %d (event %d): %s", f.Session, f.Commit, f.Seq, f.Problem)
}

// chain checks one log, a commit at a time.
type chain struct {
	state   events.State
	commits int
	lastSeq uint64 // the first event of the last commit
	fault   *Fault
	// ended has a 128-bit hash of each admission that has had its ending.
	ended map[[2]uint64]struct{}
	// repair is set from a lost event to the end of the repair that filled it in.
	// The state lacks what was lost, so between the two only the chain is checked.
	repair string
}

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func key(admission string) [2]uint64 {
	return [2]uint64{maphash.String(seeds[0], admission), maphash.String(seeds[1], admission)}
}

func newChain(session string) *chain {
	return &chain{state: events.State{ID: session, Brief: true}, ended: map[[2]uint64]struct{}{}}
}

func (c *chain) fail(commit int, seq uint64, format string, args ...any) {
	if c.fault == nil {
		c.fault = &Fault{Session: c.state.ID, Commit: commit, Seq: seq, Problem: fmt.Sprintf(format, args...)}
	}
}

// add checks the next commit, given what decoding it returned. Its own error is
// only for a format that is too new to judge.
func (c *chain) add(commit events.Commit, err error) (events.Commit, error) {
	if c.fault != nil {
		return events.Commit{}, nil
	}
	c.commits++
	switch {
	case errors.Is(err, events.ErrNewerFormat):
		return commit, fmt.Errorf("session %s: %w", c.state.ID, err)
	case err != nil:
		c.fail(c.commits, c.state.Seq+1, "it was changed: %v", err)
	default:
		c.checkLink(commit)
	}
	for i := 0; i < len(commit.Events) && c.fault == nil; i++ {
		if problem := c.broken(commit, commit.Events[i]); problem != "" {
			c.fail(c.commits, commit.First().Seq, "event %d %s", commit.Events[i].Seq, problem)
		}
		c.state.Apply(commit.Events[i])
	}
	if c.fault == nil {
		c.state.Seal(commit)
		c.lastSeq = commit.First().Seq
	}
	return commit, nil
}

func (c *chain) checkLink(commit events.Commit) {
	s := &c.state
	first := commit.First()
	err := s.Check(commit)
	switch {
	case s.Deleted != nil:
		c.fail(c.commits, first.Seq, "it comes after the session's tombstone")
	case err == nil:
	case commit.Session == s.ID && first.Seq != s.Seq+1:
		c.fail(c.commits, first.Seq, "event %d should be here: a commit was removed or moved", s.Seq+1)
	case commit.Session == s.ID && commit.Prev != s.Head && c.commits > 1:
		c.fail(c.commits-1, c.lastSeq, "it was changed: its hash is not the one that the next commit records")
	default:
		c.fail(c.commits, first.Seq, "it was changed: %v", err)
	}
}

func byRepair(commit events.Commit) bool {
	return strings.HasPrefix(commit.Holder, streams.RepairHolder)
}

// broken says which promise an event breaks, given the state before it.
func (c *chain) broken(commit events.Commit, e events.Event) string {
	s := &c.state
	switch b := e.Body.(type) {
	case events.AdminAct, events.SessionDeleted:
		return ""
	case events.EventLost:
		c.repair = max(c.repair, commit.Holder) // a later repair has a greater id
		return ""
	case events.SessionReleased:
		if c.repair != "" && byRepair(commit) && commit.Holder >= c.repair {
			c.repair = ""
		}
	case events.SessionCreated:
		if e.Seq != 1 {
			return "creates a session that exists"
		}
		if byRepair(commit) {
			c.repair = commit.Holder
		}
		return ""
	case events.SessionClaimed:
		if c.repair != "" {
			return ""
		}
		// The first claim shares its commit, and so its epoch, with the creation.
		if want := max(s.Epoch+1, 1); b.Holder != commit.Holder || e.Epoch != want && (e.Seq != 2 || e.Epoch != 1) {
			return fmt.Sprintf("claims epoch %d after epoch %d", e.Epoch, s.Epoch)
		}
		return ""
	}
	if c.repair != "" {
		return ""
	}
	if e.Epoch != s.Epoch || commit.Holder != s.Holder {
		return "was written by an owner that did not hold the session"
	}
	if _, streamed := e.Body.(events.Chunk); streamed {
		return ""
	}
	if r, ok := e.Ending(); ok {
		if _, again := c.ended[key(r.Admission)]; again {
			return "gives input " + r.InputID + " a second ending"
		}
		c.ended[key(r.Admission)] = struct{}{}
	}
	return c.brokenInTurn(e)
}

func (c *chain) brokenInTurn(e events.Event) string {
	s := &c.state
	switch b := e.Body.(type) {
	case events.InputQueued:
		_, ended := c.ended[key(b.Admission.ID)]
		if _, known := s.Receipt(b.Admission.ID); ended || known {
			return "admits input " + b.Admission.InputID + " a second time"
		}
	case events.TurnStarted:
		if r, _ := s.Receipt(b.Admission); r.Status != events.Queued || s.Turn != nil || b.Generation != s.Generation+1 || len(s.Gates) > 0 {
			return "starts a turn out of order, or for an input that was not queued"
		}
	case events.TurnEnded:
		if s.Turn == nil || s.Turn.Admission.ID != b.Receipt.Admission {
			return "ends a turn that was not running"
		}
		if s.Lost && b.Receipt.Outcome != events.Discarded {
			return "gives an outcome to a turn that was lost"
		}
	case events.GateSettled:
		return brokenVerdict(s, b.Resolution)
	case events.GateDecided:
		if !s.Running() || b.Resolution.Rule == "" {
			return "is an automatic verdict with no turn or no rule behind it"
		}
	}
	return ""
}

func brokenVerdict(s *events.State, r events.Resolution) string {
	gate, open := s.Gate(r.Gate)
	least := events.Approver
	if gate.Kind == events.GateQuestion {
		least = events.Driver
	}
	switch {
	case !open || !s.Running() || gate.Generation != s.Turn.Generation:
		return "settles gate " + r.Gate + ", which was not open"
	case r.By == nil && (!r.Expired || r.Verdict == events.Allow):
		return "is a verdict from nobody"
	case r.By != nil && (!r.By.Role.AtLeast(least) || !s.Summary().OpenTo(*r.By)):
		return "is a verdict from " + r.By.User + ", who was not entitled to give it"
	}
	return ""
}

package actors

import (
	"fmt"
	"slices"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

// Each charge in a log is counted in the tally exactly once. The holder counts a
// commit's charges before it appends another, so only a log's last commit can be
// uncounted, and whoever claims the session counts that one again first. The tally
// passes over an event that it has. A tombstone is an append like any other, so a
// deletion cannot overtake a charge.
//
// Nothing here reads or writes the store for a spender who has no cap.

// namedAdmins is how many a refusal names.
const namedAdmins = 3

// countCharges follows the storing of a commit, or the reading of a log's last.
func (s *session) countCharges(c events.Commit) error {
	o := s.owner
	for _, e := range c.Events {
		report, _ := e.Body.(events.UsageAdded)
		if report.Charge == nil {
			continue
		}
		log := fmt.Sprintf("%s/%d", s.at.Session, max(o.cfg.Restored.UnixMilli(), 0))
		if err := o.tally.Charge(s.ctx, log, e.Seq, report); err != nil {
			return err
		}
		if err := o.tally.Prune(s.ctx, e.Time); err != nil {
			o.cfg.Log.Warn("could not remove old months of spending", "error", err)
		}
	}
	return nil
}

// countLastCharges is for a claim after at. head was read earlier, and is usually that commit.
func (s *session) countLastCharges(head streams.Record, at streams.Position) (err error) {
	if s.owner.cfg.Caps.Any() && at.Log != 0 && (head.Log != at.Log || head.Stray()) {
		// If the log has moved on again, so that this is a later commit, the claim will fail.
		if head, err = s.owner.store.LastCommit(s.ctx, s.at.Session); err != nil {
			return err
		}
	}
	// A backup copies the tally after the logs, so it has what came before a restore.
	if head.Stray() || !head.First().Time.After(s.owner.cfg.Restored) {
		return nil
	}
	return s.countCharges(head.Commit)
}

// reportUsage tells the owner's observer of a commit that this holder has stored.
func (s *session) reportUsage(c events.Commit) {
	for _, e := range c.Events {
		if report, ok := e.Body.(events.UsageAdded); ok {
			s.owner.cfg.OnUsage(s.state().Spec.Agent, report)
		}
	}
}

// standings also returns the cap that the spender has reached, or nil.
func (s *session) standings(spender events.Principal) ([]spending.Standing, *spending.Reached, error) {
	all, err := s.owner.tally.Standings(s.ctx, spender, s.now())
	i := slices.IndexFunc(all, func(standing spending.Standing) bool { return standing.Reached })
	if i < 0 {
		return all, nil, err
	}
	reached := &spending.Reached{Standing: all[i]}
	if spending.Kind(spender.User) != "user" {
		return all, reached, nil // a route's refusals go to people outside
	}
	users, err := s.owner.directory.Users(s.ctx)
	for _, user := range users {
		if user.Role == events.Admin && user.Name != events.Operator && len(reached.Admins) < namedAdmins {
			reached.Admins = append(reached.Admins, user.Name)
		}
	}
	return all, reached, err
}

func (s *session) reachedCap(spender events.Principal) (*spending.Reached, error) {
	_, reached, err := s.standings(spender)
	return reached, err
}

// refuseCapped refuses those of the queued inputs whose senders have reached a cap.
func (s *session) refuseCapped(queued []events.Admission) error {
	if !s.owner.cfg.Caps.Any() {
		return nil
	}
	caps := map[string]*spending.Reached{} // by identity
	for _, a := range queued {
		reached, known := caps[a.By.Identity()]
		if !known {
			var err error
			if reached, err = s.reachedCap(a.By); err != nil {
				return err
			}
			caps[a.By.Identity()] = reached
		}
		if reached != nil {
			s.machine.RefuseQueued(s.now(), a, *reached)
		}
	}
	return nil
}

// onUsage gives the machine a report, with the turn that it belongs to.
func (s *session) onUsage(report events.UsageAdded) error {
	cfg := &s.owner.cfg
	facts := decide.UsageFacts{Day: s.owner.tally.Day(s.now())}
	used := report.Usage.Cost > 0 || report.Usage.Tokens() > 0
	if turn := s.state().Turn; turn != nil {
		facts.Turn = *turn
	} else if used && (cfg.Caps.Any() || cfg.Prices.Has(s.state().Spec.Agent)) {
		turns, err := s.turnsUpTo(s.state().Generation, 1)
		if err != nil && !unreadable(err) {
			return err
		}
		facts.Turn.Admission.By = s.state().Spec.Creator
		if len(turns) > 0 {
			facts.Turn = turns[0]
		}
	}
	before := s.state().Usage.Cost
	s.machine.Usage(s.now(), report, facts)
	s.agent.reportedCost = s.state().Usage.Cost - before
	return nil
}

// followCharge comes once a frame has been accounted for. If that had a cost under
// a cap, it is counted at once, so that whoever sees the turn end finds it counted.
func (s *session) followCharge() error {
	cost := s.agent.reportedCost
	s.agent.reportedCost = 0
	state := s.state()
	if cost == 0 || !state.Running() || len(s.owner.cfg.Caps.Of(state.Turn.Admission.By.User)) == 0 {
		return nil
	}
	if err := s.commit(); err != nil || !s.machine.Spending() {
		return err
	}
	standings, reached, err := s.standings(state.Turn.Admission.By)
	if err == nil {
		s.machine.Charged(s.now(), cost, standings, reached)
	}
	return err
}

// holdToCap stops the running turn if its prompter has reached a cap and a frame
// shows that it will go on. An agent comes back to its model only by way of a tool.
func (s *session) holdToCap(frame *runner.Frame) error {
	if !s.machine.Spending() {
		return nil
	}
	goesOn := frame.Ask != nil || frame.Call != nil && frame.Call.Method == runner.OverBudget
	if frame.Emit != nil {
		updated, isTool := frame.Emit.Body.(events.ToolUpdated)
		goesOn = isTool && !s.machine.HasOpenCall(updated.Tool.ID)
	}
	if !goesOn {
		return nil
	}
	reached, err := s.reachedCap(s.state().Turn.Admission.By)
	if err == nil && reached != nil {
		s.machine.StopAtCap(s.now(), *reached)
	}
	return err
}

// answerOverBudget is for an agent that asks before each request to its model.
func (s *session) answerOverBudget(answer func(any, error)) {
	stopping := s.state().Stopping
	if stopping == nil || !events.ErrOverCap.Is(&stopping.Cause) {
		answer(s.state().OverBudget(), nil)
		return
	}
	s.afterCommit = append(s.afterCommit, func() { answer(nil, &stopping.Cause) })
}

package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
)

// Capped tells the metrics that a cap has refused or stopped something.
type Capped struct{ Standing spending.Standing }

func (Capped) effect() {}

// UsageFacts are what the actor has looked up for a report of usage.
type UsageFacts struct {
	// Turn is the running one, or else the last: an agent may report after the end.
	Turn events.Turn
	// Day is the date now, in the zone of the caps.
	Day string
}

// Usage records what the agent has consumed, with a cost if it has a price, and
// with a charge if the turn's prompter has a cap.
func (m *Machine) Usage(now time.Time, reported events.UsageAdded, f UsageFacts) {
	m.begin(now)
	if m.State.Deleted != nil || m.State.Lost {
		return
	}
	m.turn.heard = m.now
	report := events.UsageAdded{Usage: saneUsage(reported.Usage), Model: events.Cut(reported.Model, 256)}
	report.Usage.AgentCost = 0
	report.CacheWrites = min(max(reported.CacheWrites, 0), report.Usage.CachedTokens)
	if price, priced := m.rules.Prices.Of(m.State.Spec.Agent, cmp.Or(report.Model, m.model())); priced {
		report.Usage = saneUsage(price.Apply(report, f.Turn.Usage))
	}
	if report.Usage.Cost > 0 && spending.Counts(report.Usage) {
		report.Charge = m.charge(f.Turn.Admission.By, f.Day)
	}
	m.emit(report)
}

// model is the one that the agent says it has, or else the one that was chosen.
func (m *Machine) model() string {
	for _, option := range m.State.Agent.Options {
		if option.ID == "model" && option.Current != "" {
			return option.Current
		}
	}
	return m.State.Settings.Options["model"]
}

// charge is nil for a spender who has no cap.
func (m *Machine) charge(spender events.Principal, day string) *events.Charge {
	if len(m.rules.Caps.Of(spender.User)) == 0 {
		return nil
	}
	return &events.Charge{User: spender.User, UserID: spender.UserID, Day: day}
}

const unpricedNotice = "unpriced"

// noteUnpriced is for a turn that the agent has ended. If that has cost nothing that a
// cap can count, and the agent is not known to be free, it tells the prompter and the tally.
func (m *Machine) noteUnpriced(completed bool, day string) {
	s := m.State
	used := s.Turn.Usage
	charge := m.charge(s.Turn.Admission.By, day)
	if charge == nil || used.Cost > 0 && spending.Counts(used) || m.hasNotice(unpricedNotice) {
		return
	}
	agent := s.Spec.Agent
	price, priced := m.rules.Prices.Of(agent, m.model())
	// An agent that reports costs may still answer a command of its own with no model.
	reportsCosts := s.Usage.Cost > 0 && s.FirstAgent == ""
	var why string
	switch {
	case priced && (price == spending.Price{} || used.Tokens() > 0):
		return
	case used.Cost > 0:
		why = fmt.Sprintf("reports its cost in %s, and caps are in %s", used.Currency, spending.Currency)
	case used.Tokens() > 0:
		why = "reported no cost, and has no price"
		if model := m.model(); model != "" {
			why += " for the model " + events.Cut(model, 256)
		}
		why += fmt.Sprintf(". An admin can give it one under [prices.%s]", agent)
	case completed && !reportsCosts:
		why = "reported neither tokens nor a cost"
	default:
		return
	}
	charge.Unpriced = agent
	text := fmt.Sprintf("This turn does not count towards the cap of %s, because the agent %s %s.",
		charge.User, agent, why)
	m.emit(events.Notice{Code: unpricedNotice, Text: text})
	m.emit(events.UsageAdded{Charge: charge})
}

func (m *Machine) hasNotice(code string) bool {
	return slices.ContainsFunc(m.State.Turn.Parts, func(p events.Part) bool {
		return p.Kind == events.PartNotice && p.ID == code
	})
}

// Spends reports whether a command would give the agent work, and so needs [Facts.Cap].
func (m *Machine) Spends(c events.Command) bool {
	switch c.Kind {
	case events.KindSubmit, events.KindSteer, events.KindCompress, events.KindRetry:
		return true
	case events.KindAmend:
		return c.Prompt != nil
	case events.KindContinue:
		return m.State.Turn != nil || m.State.PausedUntil.IsZero() // else it only ends a pause
	}
	return false
}

func (m *Machine) refuseAtCap(reached spending.Reached) *events.Error {
	m.do(Capped{reached.Standing})
	return reached.Refusal()
}

// RefuseQueued refuses an input whose sender has reached a cap while it waited.
func (m *Machine) RefuseQueued(now time.Time, a events.Admission, reached spending.Reached) {
	m.begin(now)
	receipt, found := m.State.Receipt(a.ID)
	if found && receipt.Status == events.Queued && a.ID != m.State.Offered {
		m.settle(receipt.End(events.Refused, m.refuseAtCap(reached)), a.By, a.ReplyTo)
	}
}

// Spending reports whether a turn is running that a cap could stop.
func (m *Machine) Spending() bool {
	s := m.State
	return s.Running() && s.Stopping == nil && len(m.rules.Caps.Of(s.Turn.Admission.By.User)) > 0
}

// HasOpenCall reports whether the running turn has begun a tool call, and not finished it.
func (m *Machine) HasOpenCall(id string) bool { return m.turn.tools[shortID(id)] }

// StopAtCap stops the running turn, whose prompter has reached a cap. It needs Spending.
func (m *Machine) StopAtCap(now time.Time, reached spending.Reached) {
	m.begin(now)
	m.stop(events.Failed, m.refuseAtCap(reached), nil)
}

const (
	reachedNotice = "cap_reached"
	// warnAt is the share of a cap at which its spender is told that it is near.
	warnAt = 0.8
)

// Charged follows a charge of cost to the running turn, with where its prompter
// then stands. It needs Spending.
//
// The report that reaches a cap does not stop the turn, because most agents send
// it as they finish. Another one shows that the agent is going on.
func (m *Machine) Charged(now time.Time, cost float64, standings []spending.Standing, reached *spending.Reached) {
	m.begin(now)
	switch {
	case reached != nil && m.hasNotice(reachedNotice):
		m.StopAtCap(now, *reached)
	case reached != nil:
		m.emit(events.Notice{Code: reachedNotice, Text: reached.Refusal().Message + "."})
	default:
		for _, s := range standings {
			if near := warnAt * s.Allowed(); s.Spent >= near && s.Spent-cost < near {
				text := fmt.Sprintf("%s has spent %s of the %s cap of %s, which starts again at %s.",
					s.Spender, spending.Money(s.Spent), s.Period, spending.Money(s.Allowed()), s.Until())
				m.emit(events.Notice{Code: "cap_near", Text: text})
			}
		}
	}
}

// Package replay puts past permission requests to a draft policy, says which would
// end otherwise, and suggests rules. It builds and decides each request with the
// code that owners use, and reads logs through a client, so it sees only what that may.
//
// It holds one session's brief state at a time, the sessions' ids, and tables of a fixed size.
package replay

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

// Options say what to replay, and against what.
type Options struct {
	Draft policy.Policy
	Since time.Time
	// Limit is how many different requests each change lists.
	Limit int
	// Local says that the owners' folders may be on this machine, to follow their symlinks.
	Local bool
	// Usable reports whether a rule could be added to the draft. No other is suggested.
	Usable func(policy.Rule) bool
	// Progress hears what share of the work is done.
	Progress func(share float64)
}

// Was is how a request ended.
type Was string

// The ways in which a request may have ended.
const (
	PersonAllowed Was = "person_allowed"
	PersonDenied  Was = "person_denied"
	// Unanswered is a request that expired, was withdrawn or still waits.
	Unanswered Was = "unanswered"
	// Unattended is one that was denied because its session has nobody to ask.
	Unattended  Was = "unattended"
	AutoAllowed Was = "auto_allowed"
	RuleDenied  Was = "rule_denied"
)

// Ask stands beside [events.Allow] and [events.Deny] for what a draft would do.
const Ask events.Verdict = "ask"

// Report is the result of a replay.
type Report struct {
	Since    time.Time `json:"since"`
	Rules    int       `json:"rules"`
	Sessions int       `json:"sessions"`
	Requests int       `json:"requests"`
	// Asked counts the requests that were put to a person, and WouldAsk those that would be.
	Asked    int `json:"asked"`
	WouldAsk int `json:"would_ask"`
	// Changes has the gravest first.
	Changes     []*Change    `json:"changes"`
	Suggestions []Suggestion `json:"suggestions"`
	// Damaged counts the sessions whose logs could be read only in part.
	Damaged int `json:"damaged,omitempty"`
}

// Change is the requests that ended in one way, and would end in another.
type Change struct {
	Was   Was            `json:"was"`
	Would events.Verdict `json:"would"`
	Count int            `json:"count"`
	// Omitted counts those that Requests does not account for.
	Omitted  int        `json:"omitted,omitempty"`
	Requests []*Example `json:"requests"`
}

// Example is a request that would end otherwise. Count says how often it was made,
// and the fields after that are about one of those times.
type Example struct {
	Tool    string `json:"tool"`
	Request string `json:"request"`
	// Rule is what would decide it, or have it asked about.
	Rule     string    `json:"rule,omitempty"`
	Count    int       `json:"count"`
	Session  string    `json:"session_id"`
	Gate     string    `json:"gate"`
	Time     time.Time `json:"time"`
	Prompter string    `json:"prompter"`
	// By is the person or rule that settled it.
	By string `json:"by,omitempty"`
}

// allChanges lists each difference that matters, the gravest first.
func allChanges() []*Change {
	return []*Change{
		{Was: PersonDenied, Would: events.Allow},
		{Was: RuleDenied, Would: events.Allow},
		{Was: Unattended, Would: events.Allow},
		{Was: Unanswered, Would: events.Allow},
		{Was: PersonAllowed, Would: events.Deny},
		{Was: AutoAllowed, Would: events.Deny},
		{Was: RuleDenied, Would: Ask},
		{Was: AutoAllowed, Would: Ask},
		{Was: Unanswered, Would: events.Deny},
		{Was: PersonDenied, Would: events.Deny},
		{Was: PersonAllowed, Would: events.Allow},
	}
}

// Run replays the requests made since a time. If any rule is worth suggesting, it
// then reads every log, however old, for a denial that speaks against it.
func Run(ctx context.Context, c *client.Client, o Options) (*Report, error) {
	recent, older, err := listSessions(ctx, c, o.Since)
	if err != nil {
		return nil, err
	}
	logs := &reader{client: c, options: o, total: 2*len(recent) + len(older)}
	report := &Report{Since: o.Since, Rules: len(o.Draft.Rules), Changes: allChanges()}
	tally := newTally(o.Draft)
	inPeriod := func(p *past) bool { return !p.request.Now.Before(o.Since) }
	var session string
	report.Damaged, err = logs.each(ctx, recent, inPeriod, func(p *past) {
		if p.session != session {
			session = p.session
			report.Sessions++
		}
		report.add(p, decide(o.Draft, p), o.Limit)
		tally.add(p)
	})
	if err != nil {
		return nil, err
	}
	report.Changes = slices.DeleteFunc(report.Changes, func(c *Change) bool { return c.Count == 0 })

	trial := tally.shortlist()
	if len(trial.candidates) > 0 {
		matters := func(p *past) bool { return p.was == PersonDenied || p.was == PersonAllowed && inPeriod(p) }
		report.Damaged, err = logs.each(ctx, slices.Concat(recent, older), matters, trial.add)
		if err != nil {
			return nil, err
		}
	}
	report.Suggestions, err = trial.best(o.Usable)
	return report, err
}

// decide is what the draft would have done.
func decide(draft policy.Policy, p *past) policy.Decision {
	d := draft.Decide(p.request)
	switch {
	case d.Verdict != "":
		return d
	case d.Rule == "" && p.was == AutoAllowed && strings.HasPrefix(p.by, "grant "):
		// A directory grant lives outside the session, whose log says only that it held.
		return policy.Decision{Verdict: events.Allow, Rule: p.by}
	case p.unattended:
		return policy.Decision{Verdict: events.Deny, Rule: policy.Unattended}
	}
	d.Verdict = Ask
	return d
}

func (r *Report) add(p *past, d policy.Decision, limit int) {
	r.Requests++
	if p.was == PersonAllowed || p.was == PersonDenied || p.was == Unanswered {
		r.Asked++
	}
	if d.Verdict == Ask {
		r.WouldAsk++
	}
	for _, change := range r.Changes {
		if change.Was == p.was && change.Would == d.Verdict {
			change.add(p.example(d.Rule), limit)
		}
	}
}

func (c *Change) add(e *Example, limit int) {
	c.Count++
	same := func(old *Example) bool { return old.Tool == e.Tool && old.Request == e.Request && old.Rule == e.Rule }
	switch i := slices.IndexFunc(c.Requests, same); {
	case i >= 0:
		c.Requests[i].Count++
	case len(c.Requests) < limit:
		c.Requests = append(c.Requests, e)
	default:
		c.Omitted++
	}
}

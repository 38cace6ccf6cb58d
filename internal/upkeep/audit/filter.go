package audit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

// Query is a filter as a person typed it.
type Query struct {
	User, Agent, Tool, Verdict, Search string
	Kinds                              []string
	// Since and Until are for [ParseTime], in Zone. That is an IANA name, or empty for this machine's.
	Since, Until, Zone string
}

// Filter picks rows. Every field that is set must match, in any case.
type Filter struct {
	// Sessions holds ids; see [FindSessions].
	Sessions                   map[string]bool
	User, Agent, Tool, Verdict string
	Kinds                      []string
	// Search is in lower case, and must be somewhere in the whole detail or in the rule.
	Search string
	// Since is the first moment that passes, and Until the first that does not.
	Since, Until time.Time
	// Zone, if set, is the one that rows' times are given in.
	Zone *time.Location
	// Index, if set, is asked which logs need be read.
	Index protocol.Asker
}

// Filter refuses a query that no row could pass because of a misspelling.
func (q Query) Filter(now time.Time) (f Filter, err error) {
	f = Filter{
		User:    strings.TrimSpace(q.User),
		Agent:   strings.TrimSpace(q.Agent),
		Tool:    strings.TrimSpace(q.Tool),
		Verdict: tidy(q.Verdict),
		Search:  tidy(q.Search),
	}
	verdicts := []events.Verdict{"", events.Allow, events.Deny, events.Respond, events.Skip}
	if !slices.Contains(verdicts, events.Verdict(f.Verdict)) {
		return f, invalid(q.Verdict, "a verdict; choose allow, deny, respond or skip")
	}
	for _, kind := range q.Kinds {
		if slices.Contains(Kinds, tidy(kind)) {
			f.Kinds = append(f.Kinds, tidy(kind))
		} else if tidy(kind) != "" {
			return f, invalid(kind, "a kind of row; the kinds are "+strings.Join(Kinds, ", "))
		}
	}
	if q.Zone != "" {
		f.Zone, err = time.LoadLocation(strings.TrimSpace(q.Zone))
		if err != nil {
			return f, invalid(q.Zone, "a time zone; write one like Europe/Berlin or UTC")
		}
		now = now.In(f.Zone)
	}
	if tidy(q.Since) != "" {
		f.Since, err = ParseTime(q.Since, now, false)
	}
	if tidy(q.Until) != "" && err == nil {
		f.Until, err = ParseTime(q.Until, now, true)
	}
	return f, err
}

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func invalid(text, what string) error {
	return events.ErrInvalid.With("%q is not %s", events.Cut(text, 100), what)
}

// FindSessions returns the ids of the sessions that text means: the one with that id
// or name; else all that have it as their title or name, in any case; else all that
// have it as a part of one. For blank text it returns nil, which is every session.
func FindSessions(ctx context.Context, c *client.Client, text string) (map[string]bool, error) {
	wanted := tidy(text)
	if wanted == "" {
		return nil, nil
	}
	for _, key := range []string{text, strings.TrimSpace(text)} {
		s, err := c.Session(ctx, key)
		if err == nil {
			return map[string]bool{s.ID(): true}, nil
		}
		if errors.Is(err, events.ErrAmbiguous) {
			break // the search finds them all
		}
		// A title may be longer than any name.
		if !errors.Is(err, events.ErrNotFound) && !errors.Is(err, events.ErrTooLarge) {
			return nil, err
		}
	}
	exact := map[string]bool{}
	partial := map[string]bool{}
	// The table marks a title that it has cut, and people paste that.
	part := strings.TrimSuffix(wanted, "…")
	candidates, err := searchSessions(ctx, c, part)
	if err != nil {
		return nil, err
	}
	for _, s := range candidates {
		if tidy(s.Title) == wanted || tidy(s.Name) == wanted {
			exact[s.ID] = true
		} else if strings.Contains(strings.ToLower(s.Title+"\n"+s.Name), part) {
			partial[s.ID] = true
		}
	}
	switch {
	case len(exact) > 0:
		return exact, nil
	case len(partial) > 0:
		return partial, nil
	}
	return nil, events.ErrNotFound.With("there is no session with the id, name or title %q", events.Cut(text, 100))
}

// searchSessions returns all that a search finds, and the most recently active too,
// since a search may not know a title that was given during the running turn.
func searchSessions(ctx context.Context, c *client.Client, text string) ([]events.Summary, error) {
	recent, err := c.List(ctx, client.Query{Archived: true})
	if err != nil {
		return nil, err
	}
	found := recent.Sessions
	query := client.Query{Search: text, Archived: true, Limit: 500}
	for more := true; more; more = query.Cursor != "" {
		page, err := c.List(ctx, query)
		if err != nil {
			return nil, err
		}
		found = append(found, page.Sessions...)
		query.Cursor = page.Next
	}
	return found, nil
}

// onlySession is the one log that need be read, or empty for all.
func (f Filter) onlySession() string {
	if len(f.Sessions) == 1 {
		for id := range f.Sessions {
			return id
		}
	}
	return ""
}

// passes applies all of the filter but Search, which may need a blob.
func (f Filter) passes(r Row) bool {
	is := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	return is(f.User, r.User) && is(f.Agent, r.Agent) && is(f.Verdict, r.Verdict) && is(f.Tool, r.Tool) &&
		(f.Sessions == nil || f.Sessions[r.Session]) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, r.Kind)) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until))
}

func (f Filter) finds(r Row) bool {
	return f.Search == "" || strings.Contains(strings.ToLower(r.Detail+"\n"+r.Rule), f.Search)
}

package audit

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Filter picks rows. Every field that is set must match.
type Filter struct {
	// Session is an id.
	Session, User, Agent, Tool, Verdict string
	Kinds                               []string
	// Since is the first moment that passes, and Until the first that does not.
	Since, Until time.Time
}

// Check refuses a filter that no row could pass because of a misspelling.
func (f Filter) Check() error {
	for _, kind := range f.Kinds {
		if !slices.Contains(Kinds, kind) {
			return events.ErrInvalid.With("%q is not a kind of row; the kinds are %s", kind, strings.Join(Kinds, ", "))
		}
	}
	if !slices.Contains([]events.Verdict{"", events.Allow, events.Deny, events.Respond, events.Skip}, events.Verdict(f.Verdict)) {
		return events.ErrInvalid.With("%q is not a verdict; choose allow, deny, respond or skip", f.Verdict)
	}
	return nil
}

func (f Filter) passes(r Row) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.User, r.User) && is(f.Agent, r.Agent) && is(f.Verdict, r.Verdict) && (f.Tool == "" || strings.EqualFold(f.Tool, r.Tool)) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, r.Kind)) && !r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until))
}

var daysPattern = regexp.MustCompile(`^(\d{1,5})([dw])$`)

// ParseTime reads a moment: a while ago ("90m", "7d", "2w"), a date or a date and
// time in now's zone, or RFC 3339. With end set, a date means the end of that day.
func ParseTime(text string, now time.Time, end bool) (time.Time, error) {
	text = strings.TrimSpace(text)
	if m := daysPattern.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if m[2] == "w" {
			days *= 7
		}
		return now.AddDate(0, 0, -days), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"} {
		t, err := time.ParseInLocation(layout, text, now.Location())
		if err == nil && layout == time.DateOnly && end {
			t = t.AddDate(0, 0, 1)
		}
		if err == nil {
			return t, nil
		}
	}
	return time.Time{}, events.ErrInvalid.With("%q is not a time; write 7d, 90m, 2030-01-31 or 2030-01-31T09:00:00Z", text)
}

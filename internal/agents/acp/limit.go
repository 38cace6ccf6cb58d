package acp

import (
	"errors"
	"net/http"
	"strings"
	"time"
	_ "time/tzdata" // Claude Code names a zone, and a small image may have no database

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/lazy"
)

// rateLimit is what Claude Code says of its allowance, in a usage update.
type rateLimit struct {
	Status   string
	ResetsAt int64
}

func (a *agent) noteRateLimit(limit *rateLimit) {
	switch {
	case limit == nil:
	case limit.Status == "rejected":
		a.limitResets.Store(limit.ResetsAt)
	default:
		a.limitResets.Store(0)
	}
}

// isUsageLimit reports whether an error response says that an allowance is spent.
// The protocol has no code for that, so each agent has its own mark.
func isUsageLimit(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return false
	}
	var data refusalData
	decodeLeniently(refusal.Data, &data)
	return refusal.Code == http.StatusTooManyRequests ||
		data.ErrorKind == "rate_limit" ||
		data.ErrorKind == "billing_error" ||
		data.CodexErrorInfo == "usageLimitExceeded"
}

// usageLimit is the error of a turn that met the limit. text is the agent's own account of it.
func (a *agent) usageLimit(text string) error {
	now := time.Now()
	reset := time.Unix(a.limitResets.Swap(0), 0)
	if !reset.After(now) {
		reset = resetIn(text, now)
	}
	limit := events.ErrUsageLimit.With("%s has reached a usage limit: %s", a.config.Name, text)
	limit.RetryAt = reset
	return limit
}

var (
	// Gemini CLI: "Your quota will reset after 2h3m4s", "Please retry in 34.5s".
	resetAfter = lazy.Regexp(`(?i)\b(?:reset|retry|try again) (?:in|after) ((?:[\d.]+(?:h|ms|m|s))+)\b`)
	// Codex: "try again at Jan 5th, 2031 3:45 PM". Claude Code: "resets Jan 5, 3pm (Europe/Paris)".
	// The groups are the day, the hour, the minutes, the half of the day and the zone.
	resetAt = lazy.Regexp(`(?i)\b(?:try again at|resets) ` +
		`(?:([a-z]{3} \d\d?)(?:st|nd|rd|th)?(?:, \d{4})?(?:,| at)? )?(\d\d?)(:\d\d)? ?([ap]m)(?: \(([\w/+-]+)\))?`)
)

// resetIn reads the time of the reset from an agent's message, since most agents
// give it in no field. It is zero if the message has none.
func resetIn(text string, now time.Time) time.Time {
	if match := resetAfter().FindStringSubmatch(text); match != nil {
		if wait, err := time.ParseDuration(match[1]); err == nil {
			return now.Add(wait).Add(time.Second).Truncate(time.Second)
		}
	}
	match := resetAt().FindStringSubmatch(text)
	if match == nil {
		return time.Time{}
	}
	if zone, err := time.LoadLocation(match[5]); match[5] != "" && err == nil {
		now = now.In(zone)
	}
	minutes := match[3]
	if minutes == "" {
		minutes = ":00"
	}
	clock, err := time.Parse("3:04pm", match[2]+minutes+strings.ToLower(match[4]))
	if err != nil {
		return time.Time{}
	}
	day, err := time.Parse("Jan 2", match[1])
	dated := err == nil
	if !dated {
		day = now
	}
	// A minute later, because the agent has cut off the seconds.
	reset := time.Date(now.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute()+1, 0, 0, now.Location())
	switch {
	case reset.After(now):
		return reset
	case dated:
		return reset.AddDate(1, 0, 0)
	}
	return reset.AddDate(0, 0, 1)
}

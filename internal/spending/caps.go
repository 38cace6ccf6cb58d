// Package spending holds the operator's prices and caps, and the words that
// people are told of them. It has no I/O or clock. Package tally counts.
package spending

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Currency is that of every price and cap.
const Currency = "USD"

// The periods that a cap can have. Both follow the calendar.
const (
	Daily   = "daily"
	Monthly = "monthly"
)

// Periods has the longer first, because that is the one to wait for when both are reached.
var Periods = []string{Monthly, Daily}

// Limits are one spender's caps, by period. A period that is absent has none.
type Limits map[string]float64

// Caps says what each spender may spend. A spender is a principal's user: a
// person, "route:NAME" or "schedule:NAME".
type Caps struct {
	Default Limits `json:"default,omitempty"`
	// Named replace the default whole.
	Named map[string]Limits `json:"named,omitempty"`
	// Zone names the time zone that days and months are in. Empty is UTC.
	Zone string `json:"time_zone,omitempty"`
}

// Any reports whether there are caps at all.
func (c Caps) Any() bool { return len(c.Default) > 0 || len(c.Named) > 0 }

// Of returns a spender's caps.
func (c Caps) Of(spender string) Limits {
	if limits, named := c.Named[spender]; named {
		return limits
	}
	return c.Default
}

// Kind is "route", "schedule" or "user".
func Kind(spender string) string {
	kind, _, qualified := strings.Cut(spender, ":")
	if qualified && (kind == "route" || kind == "schedule") {
		return kind
	}
	return "user"
}

// Name is that of the period which holds a day: "2030-01-31", or "2030-01".
func Name(period, day string) string {
	if period == Monthly {
		return day[:len("2006-01")]
	}
	return day
}

// End is the first moment after the period that holds now, in now's zone.
func End(period string, now time.Time) time.Time {
	year, month, day := now.Date()
	if period == Monthly {
		month++
		day = 0
	}
	end := time.Date(year, month, day+1, 0, 0, 0, 0, now.Location())
	if end.Hour() == 23 {
		// Clocks go forward at this midnight, and Date has chosen the time before the gap.
		_, end = end.ZoneBounds()
	}
	return end
}

// Standing is how near a spender is to one cap. Package client documents its fields.
type Standing struct {
	Spender  string         `json:"spender"`
	Pool     string         `json:"pool"`
	Period   string         `json:"period"`
	Limit    float64        `json:"limit"`
	Spent    float64        `json:"spent"`
	Reached  bool           `json:"reached"`
	Ends     time.Time      `json:"ends"`
	Zone     string         `json:"time_zone"`
	LiftedBy string         `json:"lifted_by,omitempty"`
	LiftedTo float64        `json:"lifted_to,omitempty"`
	Unpriced map[string]int `json:"unpriced,omitempty"`
}

// Allowed is the cap with its lift. It is zero if that has no limit.
func (s Standing) Allowed() float64 {
	switch {
	case s.LiftedBy == "":
		return s.Limit
	case s.LiftedTo == 0:
		return 0
	}
	return max(s.Limit, s.LiftedTo)
}

// Until is when the period ends: "00:00 on Fri 1 Jan (Europe/Berlin)".
func (s Standing) Until() string {
	return fmt.Sprintf("%s (%s)", s.Ends.Format("15:04 on Mon 2 Jan"), s.Zone)
}

// Money is "12.30 USD". An amount below a cent keeps four places.
func Money(amount float64) string {
	if amount > 0 && amount < 0.01 {
		return fmt.Sprintf("%.4f %s", amount, Currency)
	}
	return fmt.Sprintf("%.2f %s", amount, Currency)
}

// Reached is a cap that nothing more may be spent under.
type Reached struct {
	Standing
	// Admins are some of the people who can lift it.
	Admins []string
}

// Refusal says what the cap is, when it ends and who can lift it.
func (r Reached) Refusal() *events.Error {
	admin := "an admin"
	if len(r.Admins) > 0 {
		admin += " (" + strings.Join(r.Admins, ", ") + ")"
	}
	refusal := events.ErrOverCap.With(
		"%s has reached the %s cap of %s, with %s spent. It starts again at %s. Until then only %s can lift it, "+
			"with `/caps lift %[1]s %[2]s` or on the Spending page",
		r.Spender, r.Period, Money(r.Allowed()), Money(r.Spent), r.Until(), admin)
	refusal.RetryAt = r.Ends
	return refusal
}

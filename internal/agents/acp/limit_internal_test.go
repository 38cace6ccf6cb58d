package acp

import (
	"testing"
	"time"
)

func TestResetTimesAreReadAsAgentsWriteThem(t *testing.T) {
	now := time.Date(2030, 12, 30, 14, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"You've hit your usage limit. Try again at 3:45 PM.":    "2030-12-30T14:46:00Z",
		"Upgrade, or try again at Jan 2nd, 2031 12:05 AM.":      "2031-01-01T23:06:00Z",
		"You've hit your limit · resets 3pm (America/New_York)": "2030-12-30T20:01:00Z",
		"You've hit your limit · resets 9:30am (UTC)":           "2030-12-31T09:31:00Z",
		"Weekly limit reached · resets Jan 3, 9am (UTC)":        "2031-01-03T09:01:00Z",
		"Weekly limit reached · resets Dec 31 at 9am (UTC)":     "2030-12-31T09:01:00Z",
		"Your quota will reset after 2h3m4s.":                   "2030-12-30T15:03:05Z",
		"Please retry in 34.5s.":                                "2030-12-30T13:00:35Z",
		"Try again later.":                                      "0001-01-01T00:00:00Z",
		"It resets 45pm":                                        "0001-01-01T00:00:00Z",
	} {
		if got := resetIn(text, now).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

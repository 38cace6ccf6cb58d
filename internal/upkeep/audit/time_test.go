package audit

import (
	"errors"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

func TestARangeIsReadInTheViewersZone(t *testing.T) {
	now := time.Date(2025, 7, 1, 23, 30, 0, 0, time.UTC)
	for _, c := range []struct{ why, zone, text, since, until string }{
		{"a day", "Europe/Berlin", "2025-07-01", "2025-06-30T22:00", "2025-07-01T22:00"},
		{"a day of 25 hours", "Europe/Berlin", "2025-10-26", "2025-10-25T22:00", "2025-10-26T23:00"},
		{"a day of 23 hours", "America/New_York", "2025-03-09", "2025-03-09T05:00", "2025-03-10T04:00"},
		{"a day with no midnight", "America/Santiago", "2025-09-07", "2025-09-07T04:00", "2025-09-08T03:00"},
		{"the day before it", "America/Santiago", "2025-09-06", "2025-09-06T04:00", "2025-09-07T04:00"},
		{"a time that comes twice", "Europe/Berlin", "2025-10-26 02:30", "2025-10-26T00:30", "2025-10-26T01:30"},
		{"the same in the west", "America/New_York", "2025-11-02T01:30:00", "2025-11-02T05:30", "2025-11-02T06:30"},
		{"a time just after", "Europe/Berlin", "2025-10-26 03:00", "2025-10-26T02:00", "2025-10-26T02:00"},
		{"a time that is skipped", "America/New_York", "2025-03-09 02:30", "2025-03-09T07:00", "2025-03-09T07:00"},
		{"today, which is tomorrow in UTC", "Europe/Berlin", " 9:30", "2025-07-02T07:30", "2025-07-02T07:30"},
		{"an offset of its own", "Asia/Tokyo", "2025-01-01T09:00:00+01:00", "2025-01-01T08:00", "2025-01-01T08:00"},
		{"a while ago", "Asia/Tokyo", "90m", "2025-07-01T22:00", "2025-07-01T22:00"},
	} {
		f, err := Query{Since: c.text, Until: c.text, Zone: c.zone}.Filter(now)
		since := f.Since.UTC().Format("2006-01-02T15:04")
		until := f.Until.UTC().Format("2006-01-02T15:04")
		if err != nil || since != c.since || until != c.until {
			t.Errorf("%s: %s to %s, %v; want %s to %s", c.why, since, until, err, c.since, c.until)
		}
	}
}

func TestAMisspeltQueryIsRefused(t *testing.T) {
	for _, q := range []Query{
		{Zone: "Berlin"}, {Zone: "../UTC"}, {Since: "25:00"}, {Until: "2025-02-30"},
		{Verdict: "allowed"}, {Kinds: []string{"tool", "prompts"}},
	} {
		if _, err := q.Filter(time.Now()); !errors.Is(err, events.ErrInvalid) {
			t.Errorf("%+v: %v", q, err)
		}
	}
}

package audit

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a viewer names a zone, and a small image may have no database

	"github.com/belay/belay/internal/lazy"
)

var daysPattern = lazy.Regexp(`^(\d{1,5})([dw])$`)

// ParseTime reads a moment: a while ago ("90m", "7d", "2w"); a date, a date and time,
// or a time today, in now's zone; or RFC 3339. With end set, a date means the end of
// that day, and a time that the clocks show twice means the second.
func ParseTime(text string, now time.Time, end bool) (time.Time, error) {
	text = strings.TrimSpace(text)
	if m := daysPattern().FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1]) // the pattern has checked it
		if m[2] == "w" {
			days *= 7
		}
		return now.AddDate(0, 0, -days), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		if end {
			day = day.AddDate(0, 0, 1)
		}
		return whenClocksShow(day, now.Location(), false), nil
	}
	dated := strings.Replace(text, "T", " ", 1)
	if !strings.Contains(text, "-") {
		dated = now.Format(time.DateOnly) + " " + text
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		if wall, err := time.Parse(layout, dated); err == nil {
			return whenClocksShow(wall, now.Location(), end), nil
		}
	}
	return time.Time{}, invalid(text, "a time; write 7d, 90m, 09:30, 2030-01-31, 2030-01-31 09:30 or RFC 3339")
}

// whenClocksShow finds the moment at which a zone's clocks show what wall does in UTC.
// Where they skip that time, it is the moment of the skip. [time.Date] leaves both
// that and a repeated time unspecified, and a range would then miss an hour of rows.
func whenClocksShow(wall time.Time, zone *time.Location, second bool) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	oldOffset := offset(wall.AddDate(0, 0, -1))
	newOffset := offset(wall.AddDate(0, 0, 1))
	byOld := wall.Add(-oldOffset).In(zone)
	byNew := wall.Add(-newOffset).In(zone)
	oldHolds := offset(byOld) == oldOffset
	newHolds := offset(byNew) == newOffset
	switch {
	case newHolds && (second || !oldHolds):
		return byNew
	case oldHolds:
		return byOld
	}
	skip, _ := byOld.ZoneBounds()
	return skip
}

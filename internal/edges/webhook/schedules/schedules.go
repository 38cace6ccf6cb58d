// Package schedules says when a cron entry is due. Due times depend only on
// the entry, so every edge works out the same ones.
package schedules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for systems that have no zone files

	cron "github.com/netresearch/go-cron"
)

// Times are the due times of one entry.
type Times struct {
	schedule cron.Schedule
	zone     *time.Location
	// hourly entries go on through an hour that the clocks repeat.
	hourly bool
}

var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)

// Parse reads five cron fields, six with seconds first, or a word like @daily.
// The zone is UTC if it is empty.
func Parse(spec, zoneName string) (Times, error) {
	zone, err := time.LoadLocation(cmp.Or(zoneName, "UTC"))
	if err != nil || zoneName == "Local" {
		return Times{}, fmt.Errorf(`time_zone is %q; give a name like "Europe/Berlin"`, zoneName)
	}
	fields := strings.Fields(spec)
	switch {
	case len(fields) == 0 || strings.Contains(spec, "TZ="):
		return Times{}, errors.New("cron takes only the times; give the zone as time_zone")
	case fields[0] == "@every":
		return Times{}, errors.New(
			`cron cannot be @every, which would count from each edge's own start; write it like "*/5 * * * *"`)
	}
	schedule, err := parser.Parse("CRON_TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return Times{}, fmt.Errorf(`cron is %q: %w; write minute, hour, day, month and weekday, like "0 9 * * MON-FRI"`,
			spec, err)
	}
	t := Times{
		schedule: schedule,
		zone:     zone,
		hourly:   fields[0] == "@hourly" || len(fields) >= 5 && fields[len(fields)-4][0] == '*',
	}
	if t.Next(time.Now()).IsZero() {
		return Times{}, fmt.Errorf("cron is %q, which is never due", spec)
	}
	return t, nil
}

// Zone is the one that the entry's times are in.
func (t Times) Zone() *time.Location { return t.zone }

// Next is the first due time after a time, in the entry's zone, or zero.
//
// It takes one stretch between changes of the clocks at a time. The cron
// library's own answer near a change depends on where it starts.
func (t Times) Next(after time.Time) time.Time {
	for within := after.In(t.zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) { // as it is on the last day of some leap years
			end = within.Add(24 * time.Hour)
		}
		offset := offsetAt(within)
		shift := time.Duration(0)
		if !start.IsZero() {
			shift = offset - offsetAt(start.Add(-time.Second))
		}
		if repeats := start.Add(-shift - time.Second); shift < 0 && !t.hourly && after.Before(repeats) {
			after = repeats
		}
		due := t.nextAt(offset, after)
		if shift > 0 && after.Before(start.Add(shift)) {
			// A time that the clocks skipped is due when the old clocks would have shown it.
			if skipped := t.nextAt(offset-shift, after); skipped.Before(start.Add(shift)) && skipped.Before(due) {
				due = skipped
			}
		}
		if due.IsZero() || end.IsZero() || due.Before(end) {
			return due
		}
		within = end
		after = end.Add(-time.Second)
	}
}

// nextAt is the first due time on clocks that stay at one offset from UTC, or zero.
func (t Times) nextAt(offset time.Duration, after time.Time) time.Time {
	shown := t.schedule.Next(after.UTC().Add(offset))
	if shown.IsZero() {
		return shown
	}
	return shown.Add(-offset).In(t.zone)
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// Run calls fire for each due time after since, until ctx ends. Of the times
// that have already passed it fires only the latest, and only if that is at
// most catchUp old. A failed fire is repeated on the same terms.
func (t Times) Run(ctx context.Context, since time.Time, catchUp time.Duration, fire func(due time.Time) error) {
	for {
		now := time.Now()
		if oldest := now.Add(-catchUp); since.Before(oldest) {
			since = oldest
		}
		var due time.Time
		next := t.Next(since)
		for ; !next.IsZero() && !next.After(now); next = t.Next(next) {
			due = next
		}
		// Timers do not notice a clock that is set, or a machine that sleeps.
		wait := 30 * time.Second
		if !due.IsZero() && fire(due) != nil {
			wait = 5 * time.Second
		} else if !due.IsZero() {
			since = due
		}
		if !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

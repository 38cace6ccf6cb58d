package audit

import (
	"testing"
	"time"
)

// FuzzParseTime holds that a range from some text until the same text is never backwards, nor over a day.
func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"2w", "90m", "02:30", "2030-03-31", "2030-10-27T02:30", "2030-01-31T09:30:00+01:00"} {
		f.Add(text)
	}
	zone, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		f.Fatal(err)
	}
	now := time.Date(2030, time.October, 27, 12, 0, 0, 0, zone)
	f.Fuzz(func(t *testing.T, text string) {
		since, sinceErr := ParseTime(text, now, false)
		until, untilErr := ParseTime(text, now, true)
		if (sinceErr == nil) != (untilErr == nil) || until.Before(since) || until.Sub(since) > 25*time.Hour {
			t.Errorf("%q runs from %v (%v) until %v (%v)", text, since, sinceErr, until, untilErr)
		}
	})
}

package retry

import (
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	b := Backoff{First: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			longest := seconds * time.Second
			if got := b.Next(); got > longest || got < longest*3/4 {
				t.Errorf("a pause of %s, want up to a quarter less than %s", got, longest)
			}
		}
		b.Reset()
	}
}

func TestBackoffsDriftApart(t *testing.T) {
	pauses := map[time.Duration]bool{}
	for range 20 {
		b := Backoff{First: time.Second, Max: time.Second}
		pauses[b.Next()] = true
	}
	if len(pauses) < 10 {
		t.Errorf("20 backoffs chose only %d different pauses", len(pauses))
	}
}

package actors

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/runner"
)

func TestTextSlowsWithTheNumberOfSpeakers(t *testing.T) {
	s := &speakers{frameCost: time.Millisecond}
	now := time.Unix(1000, 0)
	heard := make([]time.Time, 5000)
	// speak has n runners send ten frames a second, and returns what the last was told.
	speak := func(n int, lasting time.Duration) (interval time.Duration) {
		for end := now.Add(lasting); now.Before(end); now = now.Add(100 * time.Millisecond) {
			for i := range n {
				interval = s.hear(now, heard[i])
				heard[i] = now
			}
		}
		return interval
	}
	for _, step := range []struct {
		speakers int
		want     time.Duration
	}{{80, 0}, {400, 400 * time.Millisecond}, {5000, runner.MaxTextInterval}, {200, 200 * time.Millisecond}, {1, 0}} {
		if got := speak(step.speakers, 3*speakerWindow); got != step.want {
			t.Errorf("%d speakers were told %s, and not %s", step.speakers, got, step.want)
		}
	}
	speak(400, speakerWindow)
	now = now.Add(time.Minute)
	if got := speak(1, time.Millisecond); got != 0 {
		t.Errorf("after a minute of silence, one speaker was told %s", got)
	}
}

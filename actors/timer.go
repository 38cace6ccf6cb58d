package actors

import (
	"sync"
	"time"
)

// alarm is an actor's one timer.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

// set makes sure of a call of ring no later than at, unless that is zero. An
// early call does no harm, so a timer that is due sooner is left alone.
func (a *alarm) set(now, at time.Time, ring func()) {
	switch {
	case at.IsZero() || a.at.After(now) && !at.Before(a.at):
		return
	case a.timer == nil:
		a.timer = time.AfterFunc(at.Sub(now), ring)
	default:
		a.timer.Reset(at.Sub(now))
	}
	a.at = at
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// sleepAfter is how long a gap between an owner's beats shows that it was not running.
const sleepAfter = 2 * time.Second

// wakefulness notices when the process has been frozen or the machine asleep.
// It uses the wall clock, since the monotonic one stops during sleep.
type wakefulness struct {
	mu         sync.Mutex
	seen, woke time.Time
}

// sinceSleep is how long ago the last sleep ended, if there has been one. It must
// be called more often than sleepAfter.
func (w *wakefulness) sinceSleep() (d time.Duration, slept bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now().Round(0)
	if !w.seen.IsZero() && now.Sub(w.seen) > sleepAfter {
		w.woke = now
	}
	w.seen = now
	return now.Sub(w.woke), !w.woke.IsZero()
}

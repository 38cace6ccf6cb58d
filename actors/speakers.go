package actors

import (
	"runtime"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner"
)

const (
	// framesPerCore is how many frames of text an owner asks for in a second, for each
	// of its cores. A frame costs far more than the text in it: it wakes a runner,
	// and is committed and sent to viewers.
	framesPerCore = 500
	// speakerWindow is long enough to hold a frame of each runner that is sending text.
	speakerWindow = 2 * runner.MaxTextInterval
)

// speakers counts the runners that are sending text, and shares the owner's frames
// among them. Without it, a thousand of them would take the processor from the owner
// and from their own agents, and text would fall further and further behind.
type speakers struct {
	frameCost time.Duration // each speaker's share of the interval

	mu     sync.Mutex
	window time.Time // when the present one began
	// present and previous count the speakers of this window and of the one before.
	present, previous int
}

func newSpeakers() *speakers {
	cores := min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	return &speakers{frameCost: time.Second / time.Duration(framesPerCore*cores)}
}

// hear notes a frame of text from a runner whose last came at the given time. It returns
// how long that runner should leave between frames, or zero for the usual interval.
func (s *speakers) hear(now, last time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if age := now.Sub(s.window); age >= speakerWindow {
		s.previous = s.present
		if age >= 2*speakerWindow {
			s.previous = 0
		}
		s.present = 0
		s.window = now
	}
	if last.Before(s.window) {
		s.present++
	}
	interval := s.frameCost * time.Duration(max(s.present, s.previous))
	if interval <= runner.TextInterval {
		return 0
	}
	return min(interval, runner.MaxTextInterval)
}

package runner

import (
	"context"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// steers is the [agents.Steers] of every turn. Word of a message may come
// before its turn's start, so it is the runner that keeps it.
type steers struct{ runner *Runner }

var _ agents.Steers = steers{}

func (s steers) announce() {
	select {
	case s.runner.steerWaiting <- struct{}{}:
	default:
	}
}

func (s steers) Waiting() <-chan struct{} { return s.runner.steerWaiting }

func (s steers) Offer(ctx context.Context) (*events.Admission, error) {
	r := s.runner
	var offer *events.Admission
	if err := r.call(ctx, Call{Method: OfferSteer}, &offer); err != nil || offer == nil {
		return nil, err
	}
	whole, err := events.Expand(offer.Prompt, func(b events.Blob) ([]byte, error) { return r.load(ctx, b) })
	if err == nil {
		offer.Prompt = whole
		return offer, nil
	}
	declined := events.NewEvent(0, 0, time.Time{}, events.SteerDeclined{Admission: offer.ID})
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.push(Frame{Emit: &declined}) // it is far below the limit
	return nil, err
}

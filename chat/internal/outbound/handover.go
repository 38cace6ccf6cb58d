package outbound

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// handOverGap is about what it costs another copy to take up one binding.
	handOverGap = 5 * time.Millisecond
	// handOverTime bounds a stop. Past it, several bindings go at each step.
	handOverTime = 1500 * time.Millisecond
)

// handOver spaces out the ends of a stopping copy's deliveries. If all ended at
// once, each thread would wait for the other copies to take up all of them. This
// way it is served here until its moment, and waits only for its own claim.
type handOver struct {
	begun atomic.Int64
}

// delay returns a context that ends a little after ctx does, and later than the one before it.
func (h *handOver) delay(ctx context.Context) (context.Context, context.CancelFunc) {
	delayed, end := context.WithCancel(context.WithoutCancel(ctx))
	disarm := context.AfterFunc(ctx, func() {
		ahead := time.Duration(h.begun.Add(1) - 1)
		time.AfterFunc(ahead*handOverGap%handOverTime, end)
	})
	return delayed, func() {
		disarm()
		end()
	}
}

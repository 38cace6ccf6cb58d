package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff spaces out the tries of something that keeps failing. Each pause is
// twice the last, from First up to Max, and is then shortened by up to a
// quarter at random, so that those who failed together do not return together.
type Backoff struct {
	First, Max time.Duration

	last time.Duration
}

// Next returns the pause before the next try.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Max)
	return b.last - rand.N(b.last/4+1)
}

// Wait sleeps for the next pause, or returns the error of a ctx that ends first.
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.Next()) }

// Reset makes the next pause the first again. Call it after a success.
func (b *Backoff) Reset() { b.last = 0 }

// AtLeast is the pause for a server that asked for d, as with Retry-After. It is
// lengthened by up to a quarter at random, and never shortened.
func AtLeast(d time.Duration) time.Duration { return d + rand.N(d/4+1) }

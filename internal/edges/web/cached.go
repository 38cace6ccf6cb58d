package web

import (
	"context"
	"sync"
	"time"
)

// cached shares one costly read among all who ask at about the same time.
type cached[T any] struct {
	mu    sync.Mutex
	value T
	until time.Time
}

// get keeps a value for at least fresh, and longer if reading it was slow, so
// that reading never takes more than a fifth of the time.
func (c *cached[T]) get(ctx context.Context, fresh time.Duration, read func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	if began.Before(c.until) {
		return c.value, nil
	}
	value, err := read(ctx)
	if err == nil {
		c.value = value
		c.until = time.Now().Add(max(fresh, min(4*time.Since(began), 10*time.Second)))
	}
	return value, err
}

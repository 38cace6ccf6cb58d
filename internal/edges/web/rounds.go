package web

import (
	"context"
	"sync"
)

// rounds lets requests that arrive together share a read. Unlike a cache it is
// never stale: each caller gets the result of a read that began after its call.
type rounds[T any] struct {
	mu sync.Mutex
	// next has a key while its reads are running: the round that has yet to begin, or nil.
	next map[string]*round[T]
}

type round[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// join needs the same read from every caller with one key, and one that ends by itself.
func (rs *rounds[T]) join(ctx context.Context, key string, read func() (T, error)) (value T, err error) {
	rs.mu.Lock()
	r, running := rs.next[key]
	if rs.next == nil {
		rs.next = map[string]*round[T]{}
	}
	if r == nil {
		r = &round[T]{done: make(chan struct{})}
		rs.next[key] = r
	}
	rs.mu.Unlock()
	if !running {
		go rs.run(key, read)
	}
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

func (rs *rounds[T]) run(key string, read func() (T, error)) {
	for {
		rs.mu.Lock()
		r := rs.next[key]
		rs.next[key] = nil
		if r == nil {
			delete(rs.next, key)
			rs.mu.Unlock()
			return
		}
		rs.mu.Unlock()
		r.value, r.err = read()
		close(r.done)
	}
}

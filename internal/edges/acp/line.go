package acp

import (
	"context"
	"sync"
)

// line sends a session's requests to Belay in the order that the editor made
// them, although each has its own goroutine. Only the reader joins it.
type line struct{ last chan struct{} }

// place is one request's position in a line. Its holder must leave.
type place struct {
	ahead <-chan struct{}
	leave func()
}

func (l *line) join() place {
	ahead := l.last
	left := make(chan struct{})
	if ahead == nil {
		ahead = make(chan struct{})
		close(ahead)
	}
	l.last = left
	// One that gives up early must not let those behind it overtake those ahead.
	return place{ahead, sync.OnceFunc(func() { go func() { <-ahead; close(left) }() })}
}

// wait returns once everyone ahead has left.
func (p place) wait(ctx context.Context) error {
	select {
	case <-p.ahead:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

package web

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

func (c *call) feed() error {
	cursor := cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query("cursor"))
	if _, err := protocol.ParseFeedCursor(cursor); err != nil {
		return err
	}
	return c.stream(func(s *stream) error { return s.relayFeed(cursor) })
}

// relayFeed reads on other goroutines, so that this one is free for heartbeats.
func (s *stream) relayFeed(cursor string) error {
	type step struct {
		frame []byte
		err   error
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	ready := make(chan struct{})
	steps := make(chan step, 1)
	relay := func(next step) bool {
		select {
		case ready <- struct{}{}:
			steps <- next
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		for item, err := range s.as.Feed(ctx, cursor) {
			if !relay(step{feedEvent(item), err}) {
				return
			}
		}
	}()
	if s.as.Principal().Role == events.Approver { // an admin's feed has every session
		go watchReviews(ctx, s.as, func() { relay(step{frame: named("reviews", struct{}{})}) })
	}
	for {
		if err := s.wait(ready); err != nil {
			return err
		}
		next := <-steps
		if next.err != nil {
			return next.err
		}
		if err := s.write(next.frame); err != nil {
			return err
		}
	}
}

func feedEvent(item client.FeedItem) []byte {
	name := "session"
	if item.Reset {
		name = "reset"
	} else if item.Session == nil {
		name = "gone"
	}
	return fmt.Appendf(nil, "id: %s\n%s", item.Cursor, named(name, item))
}

package chatio_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

type readingHost struct{ chat.Host }

func (readingHost) CatchUp(ctx context.Context, read func(context.Context, time.Time) error) {
	_ = read(ctx, time.Time{})
}

func TestEventsWaitForACatchUpButNotForARecheck(t *testing.T) {
	endless := func(ctx context.Context, _ time.Time) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for name, c := range map[string]struct {
		begin func(*chatio.Lanes, chat.Host, func(context.Context, time.Time) error)
		waits bool
	}{
		"catch-up": {(*chatio.Lanes).CatchUp, true},
		"recheck":  {(*chatio.Lanes).Recheck, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			lanes, _ := chatio.NewLanes(t.Context())
			defer func() { _ = lanes.Close(nil) }()
			began := time.Now()
			c.begin(lanes, readingHost{}, endless)
			lanes.Go(func(context.Context) error { return nil })
			if err := lanes.Wait(); err != nil {
				t.Fatal(err)
			}
			if waited := time.Since(began); waited > 0 != c.waits {
				t.Errorf("behind a %s, an event waited %v", name, waited)
			}
		})
	}
}

package server

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/awake"
)

const awakeLinger = 15 * time.Second

// sleepGuard returns nil except on a Mac.
func sleepGuard(log *slog.Logger) *awake.Guard {
	if runtime.GOOS != "darwin" {
		return nil
	}
	return awake.New(awake.Caffeinate, awakeLinger, log)
}

type commitHook = func(events.Commit, time.Duration)

// pokeOnTurns adds to a hook. With no guard it adds nothing.
func pokeOnTurns(guard *awake.Guard, hook commitHook) commitHook {
	if guard == nil {
		return hook
	}
	return func(c events.Commit, took time.Duration) {
		hook(c, took)
		for _, e := range c.Events {
			switch e.Body.(type) {
			case events.TurnStarted, events.TurnEnded:
				guard.Poke()
			}
		}
	}
}

// stayAwake keeps the machine from idle sleep while the owner has a turn, until stop is called.
func stayAwake(guard *awake.Guard, owner *actors.Owner) (stop func()) {
	if guard == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { guard.Run(ctx, func() bool { return owner.Status().Turns > 0 }) })
	return func() {
		cancel()
		running.Wait()
	}
}

package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/audit"
	"github.com/belay/belay/internal/commands"
	"github.com/belay/belay/internal/retry"
)

// engine is one running copy of a chat edge. It implements [Host].
type engine struct {
	*store
	platform   Platform
	traits     Traits
	options    Options
	log        *slog.Logger
	registry   *commands.Registry
	custom     map[string]Command
	rejections *audit.Rejections

	// life ends when the engine stops. Jobs run under it, not under their message's context.
	life context.Context
	// turnstiles has a channel for each chat, which admits one call at a time.
	turnstiles sync.Map

	mu      sync.Mutex
	working map[string]bool // the jobs that have a goroutine here
	workers sync.WaitGroup
}

var platformName = regexp.MustCompile(`^[a-z0-9_-]{1,32}$`)

// Run serves a platform until ctx ends, and then returns nil. It returns an
// error if the options will not do, or the platform can never listen. c must be
// an admin's client on NATS.
func Run(ctx context.Context, c *client.Client, p Platform, options Options) error {
	e := &engine{platform: p, traits: p.Traits(), options: options.withDefaults(), working: map[string]bool{}}
	e.log, e.rejections = e.options.Log, audit.NewRejections(c, e.options.Log)
	if _, ok := p.(Grouper); !ok && len(options.Groups) > 0 {
		return fmt.Errorf("%s has no groups to give a role to", e.traits.Name)
	}
	var err error
	if e.store, err = openStore(c, e.traits.Name); err != nil {
		return err
	}
	if err := e.registerCommands(); err != nil {
		return err
	}

	group, life := errgroup.WithContext(ctx)
	e.life = life
	group.Go(func() error { return e.listen(life) })
	group.Go(func() error { return c.Deliver(life, e.name, e.deliver) })
	group.Go(func() error { e.sweep(life); return nil })
	err = group.Wait()
	e.mu.Lock() // whoever saw the engine alive has added its worker by now
	e.working = nil
	e.mu.Unlock()
	e.workers.Wait()
	return err
}

func (e *engine) listen(ctx context.Context) error {
	for pause := (backoff{}); ; {
		began := time.Now()
		err := e.platform.Listen(ctx, e)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, ErrRejected) {
			return fmt.Errorf("cannot listen to %s: %w", e.name, err)
		}
		if time.Since(began) > time.Minute {
			pause = backoff{}
		}
		e.log.Warn("stopped listening, and will start again", "error", err)
		if retry.Sleep(ctx, pause.after(err)) != nil {
			return nil
		}
	}
}

// backoff spaces out the tries of something that keeps failing.
type backoff struct{ failures int }

// after is how long to wait after err.
func (b *backoff) after(err error) time.Duration {
	if limit, ok := errors.AsType[*RateLimitError](err); ok {
		return limit.RetryAfter
	}
	b.failures = min(b.failures+1, 9)
	return min(50*time.Millisecond<<b.failures, 20*time.Second)
}

// poll calls done, at lengthening intervals, until it says so or fails.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

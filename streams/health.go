package streams

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
)

const (
	// noSubject matches no message.
	noSubject = "belay.none"
	// probeSubject is written to find out whether anything can be.
	probeSubject = "belay.kv.health.probe"
)

// Healthy reports whether the inbox and the log have leaders that answer. It only reads.
func (s *Store) Healthy(ctx context.Context) error {
	return s.onTurnPath(ctx, func(ctx context.Context, stream Stream) error {
		_, err := s.last(ctx, stream.Name, noSubject)
		return err
	})
}

// onTurnPath checks every stream of the inbox and the log at once.
func (s *Store) onTurnPath(ctx context.Context, check func(context.Context, Stream) error) error {
	streams, err := s.holding(ctx, Commands, Logs)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, stream := range streams {
		group.Go(func() error { return check(ctx, stream) })
	}
	return group.Wait()
}

// Writable is [Store.Healthy], and also finds out by writing whether the store
// takes writes. On an embedded server's disk there must be room to start a turn.
func (s *Store) Writable(ctx context.Context) error {
	if err := s.readDisk(ctx).CheckRoom(); err != nil {
		return err
	}
	if err := s.Healthy(ctx); err != nil {
		return err
	}
	_, err := s.publish(ctx, probeSubject, nil, []byte(time.Now().UTC().Format(time.RFC3339)))
	if errors.Is(err, context.DeadlineExceeded) {
		return events.ErrUnavailable.With("JetStream answers reads but stores nothing; a node's disk may be full")
	}
	if err != nil || !s.ledger.keeping.Load() {
		return err
	}
	// A server remembers a failed write for each stream apart, until it restarts. A
	// purge of nothing fails as a write would. Only an owner may ask for one.
	return s.onTurnPath(ctx, func(ctx context.Context, stream Stream) error {
		if err := s.purge(ctx, stream.Name, jetstream.StreamPurgeRequest{Subject: noSubject}); err != nil {
			return events.ErrUnavailable.With("stream %s takes no writes: %v", stream.Name, err)
		}
		return nil
	})
}

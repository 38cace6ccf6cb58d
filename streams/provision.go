package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
)

// Provision creates the streams that are missing, and checks that those which
// exist could not lose data. Any number of processes may call it at once.
func (s *Store) Provision(ctx context.Context, replicas int) error {
	for _, stream := range Layout() {
		if err := s.provisionStream(ctx, stream, max(replicas, 1)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) provisionStream(ctx context.Context, stream Stream, replicas int) error {
	cfg := stream.config()
	cfg.Replicas = replicas
	cfg.Storage = jetstream.FileStorage
	cfg.Discard = jetstream.DiscardOld
	cfg.Metadata = map[string]string{incarnationKey: ulid.Make().String()}
	cfg.AllowAtomicPublish = stream.takesBatches(replicas)
	var found jetstream.StreamConfig
	err := s.retry(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, cfg.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			// Losing a race to create it is an error here, and a success on the next try.
			stream, err = s.js.CreateStream(ctx, cfg)
		}
		if err == nil {
			found = stream.CachedInfo().Config
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("set up stream %s with %d replicas: %w", cfg.Name, cfg.Replicas, err)
	}
	if err := checkStream(found, cfg); err != nil {
		return err
	}
	if stream.takesBatches(found.Replicas) && !found.AllowAtomicPublish {
		s.allowBatches(ctx, found)
	}
	return nil
}

// takesBatches is false with replicas, which sync their Raft log in batches of their own.
func (s Stream) takesBatches(replicas int) bool { return s.OnTurnPath() && replicas == 1 }

// allowBatches is for a stream that an earlier release made. It may fail, as on
// a server that is too old for them, and writes then go singly.
func (s *Store) allowBatches(ctx context.Context, cfg jetstream.StreamConfig) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	cfg.AllowAtomicPublish = true
	_, _ = s.js.UpdateStream(ctx, cfg)
}

func checkStream(found, want jetstream.StreamConfig) error {
	dropsOld := found.MaxAge > 0 || found.MaxMsgs > 0 ||
		found.MaxBytes > 0 && found.Discard == jetstream.DiscardOld ||
		max(found.MaxMsgsPerSubject, 0) != want.MaxMsgsPerSubject
	durable := found.Storage == jetstream.FileStorage &&
		found.Retention == jetstream.LimitsPolicy &&
		found.PersistMode != jetstream.AsyncPersistMode
	switch {
	case dropsOld:
		return events.ErrInvalid.With("stream %s has a limit that would drop stored messages; remove it", found.Name)
	case !durable:
		return events.ErrInvalid.With("stream %s could lose stored messages; "+
			"it needs file storage, limits retention and the default persist mode", found.Name)
	case found.Replicas < want.Replicas:
		return events.ErrInvalid.With("stream %s has %d replicas and the configuration asks for %d; "+
			"raise the stream's or lower nats.replicas", found.Name, found.Replicas, want.Replicas)
	}
	return nil
}

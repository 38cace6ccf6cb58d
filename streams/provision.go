package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
)

// Provision creates the streams that are missing, and checks that those which
// exist could not lose data. Any number of processes may call it at once.
func (s *Store) Provision(ctx context.Context, replicas int) error {
	return s.ProvisionShards(ctx, replicas, 0)
}

// ProvisionShards is [Store.Provision] that gives a new store so many shards, and
// returns a [ShardsError] if the store has another number. Zero is whatever number
// it has, or one for a new store.
func (s *Store) ProvisionShards(ctx context.Context, replicas, shards int) error {
	if shards < 0 || shards > maxShards {
		return events.ErrInvalid.With("a store has 1 to %d shards", maxShards)
	}
	replicas = max(replicas, 1)
	have, err := s.settleShards(ctx, replicas, max(shards, 1))
	if err != nil {
		return err
	}
	if shards != 0 && shards != have {
		return ShardsError{Have: have, Want: shards}
	}
	// A cluster puts each new stream on the nodes that have the fewest. So the logs
	// are made one after another, which spreads them evenly, and then the inboxes.
	// Those come last, so that once they exist all the streams do.
	split := slices.DeleteFunc(Layout(have), func(s Stream) bool { return !s.OnTurnPath() })
	for _, stream := range slices.Concat(commonStreams, split) {
		if _, err := s.provisionStream(ctx, stream, replicas, have); err != nil {
			return err
		}
	}
	return nil
}

// settleShards returns the store's number of shards. If there is no store, whoever
// creates its first stream decides.
func (s *Store) settleShards(ctx context.Context, replicas, proposed int) (shards int, err error) {
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		shards, err = s.findShards(ctx)
		if codeOf(err) == codeNoStream {
			return nil
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("look for the streams: %w", err)
	}
	if shards > 0 {
		return shards, nil
	}
	first, err := s.provisionStream(ctx, commonStreams[0], replicas, proposed)
	if err != nil {
		return 0, err
	}
	shards = ShardsIn(first.Metadata)
	s.shards.set(shards)
	return shards, nil
}

// provisionStream returns the configuration that the stream has.
func (s *Store) provisionStream(
	ctx context.Context, stream Stream, replicas, shards int,
) (found jetstream.StreamConfig, err error) {
	cfg := stream.config()
	cfg.Replicas = replicas
	cfg.Storage = jetstream.FileStorage
	cfg.Discard = jetstream.DiscardOld
	cfg.Metadata = map[string]string{incarnationKey: ulid.Make().String()}
	if shards > 1 {
		cfg.Metadata[shardsKey] = strconv.Itoa(shards)
	}
	cfg.AllowAtomicPublish = stream.takesBatches(replicas)
	err = s.retry(ctx, func(ctx context.Context) error {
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
		return found, fmt.Errorf("set up stream %s with %d replicas: %w", cfg.Name, cfg.Replicas, err)
	}
	if err := checkStream(found, cfg); err != nil {
		return found, err
	}
	if stream.takesBatches(found.Replicas) && !found.AllowAtomicPublish {
		s.allowBatches(ctx, found)
	}
	return found, nil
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

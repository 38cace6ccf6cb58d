package streams

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
)

// Bucket is a key-value bucket of JSON values. Reads come from the leader and
// every write is a compare-and-set, so it can decide access and deduplication.
//
// Return one from a function, and not from a method of a widely used type. Go
// compiles each instance again in every package that can reach it through a type.
type Bucket[T any] struct {
	store  *Store
	prefix string
}

// Entry is a bucket's value at one revision.
type Entry[T any] struct {
	Value T
	// Revision is zero if the key has no value.
	Revision uint64
}

// NewBucket opens a bucket; none needs creating. Any text may name a part
// within it, such as one user's entries.
func NewBucket[T any](s *Store, name string, part ...string) Bucket[T] {
	tokens := []string{"belay.kv", name}
	for _, p := range part {
		tokens = append(tokens, hashKey(p))
	}
	return Bucket[T]{store: s, prefix: strings.Join(tokens, ".") + "."}
}

// hashKey turns any text into one subject token.
func hashKey(key string) string { return events.Digest([]byte(key)) }

// Get reads a key.
func (b Bucket[T]) Get(ctx context.Context, key string) (Entry[T], error) {
	m, err := b.store.last(ctx, bucketStream, b.prefix+hashKey(key))
	if m == nil {
		return Entry[T]{}, err
	}
	return decodeEntry[T](m)
}

func decodeEntry[T any](m *message) (Entry[T], error) {
	e := Entry[T]{Revision: m.seq}
	if err := json.Unmarshal(m.data, &e.Value); err != nil {
		return Entry[T]{}, events.ErrCorrupt.With("%s: %v", m.subject, err)
	}
	return e, nil
}

// Put writes a key if it is still at revision, where zero means that it has no
// value. Otherwise it returns [ErrFenced].
func (b Bucket[T]) Put(ctx context.Context, key string, revision uint64, value T) (uint64, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	header := nats.Header{writerHeader: {ulid.Make().String()}}
	seq, _, err := b.store.publishAfter(ctx, bucketStream, b.prefix+hashKey(key), revision, header, data)
	return seq, err
}

// Create gives a key its value unless it has one, and returns the entry that
// it ends up with.
func (b Bucket[T]) Create(ctx context.Context, key string, value T) (Entry[T], error) {
	for {
		existing, err := b.Get(ctx, key)
		if err != nil || existing.Revision != 0 {
			return existing, err
		}
		revision, err := b.Put(ctx, key, 0, value)
		if !errors.Is(err, ErrFenced) {
			return Entry[T]{Value: value, Revision: revision}, err
		}
	}
}

// Update writes what change makes of a key's entry, starting again if another
// writer comes between. If an acknowledgement is lost too, change may see its
// own earlier write, so it should be idempotent.
func (b Bucket[T]) Update(ctx context.Context, key string, change func(Entry[T]) (T, error)) error {
	for {
		e, err := b.Get(ctx, key)
		if err != nil {
			return err
		}
		value, err := change(e)
		if err != nil {
			return err
		}
		if _, err := b.Put(ctx, key, e.Revision, value); !errors.Is(err, ErrFenced) {
			return err
		}
	}
}

// Delete removes a key's value, unless it was written after revision.
func (b Bucket[T]) Delete(ctx context.Context, key string, revision uint64) error {
	return b.store.purgeBelow(ctx, bucketStream, b.prefix+hashKey(key), revision+1)
}

// All yields the bucket's entries, those of its parts included, in the order
// written. An error is the last thing yielded.
func (b Bucket[T]) All(ctx context.Context) iter.Seq2[Entry[T], error] { return b.After(ctx, 0) }

// After is [Bucket.All] for the entries that were last written after a revision.
func (b Bucket[T]) After(ctx context.Context, revision uint64) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		for m, err := range b.store.scan(ctx, bucketStream, b.prefix+">", revision) {
			var e Entry[T]
			if err == nil {
				e, err = decodeEntry[T](m)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

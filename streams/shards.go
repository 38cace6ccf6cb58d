package streams

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	// maxShards is as many as the ledger of an embedded store has room for.
	maxShards = 32
	// shardsKey names the number of shards in the metadata of every stream. A store of one has no such key.
	shardsKey = "belay.shards"
)

// shard is one log stream and one inbox stream, which between them have all the
// commits and commands of some sessions. Sequences count within one stream.
type shard struct{ index, of int }

// unsharded is the only shard of its store. Its names and subjects have no
// number. Those of any other do, so an earlier release fails on a store that it would misread.
var unsharded = shard{of: 1}

// shardOf is what stored logs depend on, with [Shard]: it can never change.
func shardOf(session string, shards int) shard {
	if shards <= 1 {
		return unsharded
	}
	token, _ := strconv.ParseUint(Shard(session), 16, 8)
	return shard{index: int(token) % shards, of: shards}
}

func (h shard) log() string   { return h.name(logName) }
func (h shard) inbox() string { return h.name(inboxName) }

func (h shard) name(base string) string {
	if h == unsharded {
		return base
	}
	return base + "_" + strconv.Itoa(h.index)
}

// logSubjects are those of the tokens that fall to the shard.
func (h shard) logSubjects() (subjects []string) {
	for token := h.index; token < 256; token += h.of {
		subjects = append(subjects, fmt.Sprintf("belay.log.%02x.*", token))
	}
	return subjects
}

func (h shard) inboxSubject(a Address) string {
	if h == unsharded {
		return "belay.in." + a.Pool + "." + a.Session
	}
	return "belay.in." + strconv.Itoa(h.index) + "." + a.Pool + "." + a.Session
}

// inboxAddress is the inverse of [shard.inboxSubject].
func inboxAddress(subject string) Address {
	session := sessionOf(subject)
	return Address{Pool: sessionOf(strings.TrimSuffix(subject, "."+session)), Session: session}
}

// ShardsIn finds the number of a store's shards in the metadata of any of its streams.
func ShardsIn(metadata map[string]string) int {
	return int(min(max(number(metadata[shardsKey]), 1), maxShards))
}

// shardCount is what a store knows of the number of shards.
type shardCount struct {
	known atomic.Int32 // zero at first
	// doubted is set when a stream is missing. A client may outlive its store, and meet a restored one.
	doubted atomic.Bool
	// failures picks the stream to ask first, so that one with no leader is passed over.
	failures atomic.Uint32
}

// Shards is the number of streams that the log and the inbox are each split
// over. It is fixed when a store is made, and this waits until one has been.
func (s *Store) Shards(ctx context.Context) (shards int, err error) {
	if known := s.shards.known.Load(); known > 0 && !s.shards.doubted.Load() {
		return int(known), nil
	}
	err = s.limited(ctx, blobStream, func(ctx context.Context) (err error) {
		shards, err = s.findShards(ctx)
		return err
	})
	return shards, err
}

// findShards is one attempt. Its error has [codeNoStream] only if there is no store.
func (s *Store) findShards(ctx context.Context) (shards int, err error) {
	// Any one of them would do, but a damaged store may have lost some.
	asked := []string{blobStream, bucketStream, unsharded.log(), shard{of: maxShards}.log()}
	first := int(s.shards.failures.Load() % uint32(len(asked)))
	for i := range asked {
		var info streamInfo
		err = s.request(ctx, "STREAM.INFO", asked[(first+i)%len(asked)], struct{}{}, &info)
		if err == nil {
			shards = ShardsIn(info.Config.Metadata)
			s.shards.set(shards)
			return shards, nil
		}
		if codeOf(err) != codeNoStream {
			s.shards.failures.Add(1)
			break
		}
	}
	return 0, err
}

func (c *shardCount) set(shards int) {
	c.known.Store(int32(shards))
	c.doubted.Store(false)
}

// locate also checks that the id can be a subject's token.
func (s *Store) locate(ctx context.Context, session string) (shard, error) {
	if err := checkTokens(session); err != nil {
		return shard{}, err
	}
	shards, err := s.Shards(ctx)
	return shardOf(session, shards), err
}

// LogOf returns the stream that has a session's log.
func (s *Store) LogOf(ctx context.Context, session string) (Stream, error) {
	h, err := s.locate(ctx, session)
	return streamNamed(h.log()), err
}

// ShardsError says that the configuration asks for another number of shards than the store has.
type ShardsError struct{ Have, Want int }

func (e ShardsError) Error() string {
	return fmt.Sprintf("nats.shards is %d, but the store was made with %d; set it to %[2]d or leave it out. "+
		"To change the number, take a backup and restore it into a new store", e.Want, e.Have)
}

// CheckShards returns a [ShardsError] unless the store has that many, or want is zero.
func (s *Store) CheckShards(ctx context.Context, want int) error {
	if want == 0 {
		return nil
	}
	have, err := s.Shards(ctx)
	if err == nil && have != want {
		return ShardsError{Have: have, Want: want}
	}
	return err
}

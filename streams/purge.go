package streams

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// purgeBelow removes a subject's messages below seq. The explicit bound makes a
// late or repeated purge harmless.
func (s *Store) purgeBelow(ctx context.Context, stream, subject string, seq uint64) error {
	if seq <= 1 {
		return nil // nothing is below 1, and to JetStream 0 means everything
	}
	return s.purge(ctx, stream, jetstream.StreamPurgeRequest{Subject: subject, Sequence: seq})
}

// purgeAll removes everything on subjects that will never be needed again.
func (s *Store) purgeAll(ctx context.Context, stream, subjects string) error {
	return s.purge(ctx, stream, jetstream.StreamPurgeRequest{Subject: subjects})
}

func (s *Store) purge(ctx context.Context, stream string, request jetstream.StreamPurgeRequest) error {
	return s.limited(ctx, stream, func(ctx context.Context) error {
		finished, err := s.announcePurge(ctx, stream)
		if err != nil {
			return err
		}
		err = s.request(ctx, "STREAM.PURGE", stream, request, &apiResponse{})
		if err == nil {
			finished() // otherwise it may yet take effect
		}
		return err
	})
}

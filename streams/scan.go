package streams

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// shortScan is how many messages are read one by one before a consumer,
	// which costs a round of consensus to create, becomes worth it.
	shortScan = 96
	// pullBytes is what one request asks a consumer for. Two are kept open.
	pullBytes = 2 << 20
)

// scan yields a subject's messages after a sequence, in order, up to the last
// that the leader has. An error is the last thing yielded.
func (s *Store) scan(ctx context.Context, stream, subject string, after uint64) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		for n := 1; ; n++ {
			if n%shortScan == 0 && !s.consume(ctx, stream, subject, &after, yield) {
				return
			}
			m, err := s.next(ctx, stream, subject, after)
			if err != nil {
				yield(nil, err)
				return
			}
			if m == nil || !yield(m, nil) {
				return
			}
			after = m.seq
		}
	}
}

// consume reads ahead through a short-lived consumer, moving after along. It
// is only a shortcut: at any doubt it stops, and single reads go on from
// there. It returns false if yield did.
func (s *Store) consume(
	ctx context.Context, stream, subject string, after *uint64, yield func(*message, error) bool,
) bool {
	createCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	consumer, err := s.js.CreateConsumer(createCtx, stream, jetstream.ConsumerConfig{
		FilterSubject:     subject,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       *after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: time.Minute,
	})
	if err != nil {
		return true
	}
	name := consumer.CachedInfo().Name
	defer func() {
		// Nobody waits for the answer: if this is lost, the consumer expires.
		_ = s.nc.PublishRequest("$JS.API.CONSUMER.DELETE."+stream+"."+name, s.nc.NewInbox(), nil)
	}()
	if consumer.CachedInfo().NumPending == 0 {
		return true
	}
	delivered := uint64(0)
	for m := range s.pull(ctx, stream, name) {
		delivered++
		meta, err := m.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered || meta.Sequence.Stream <= *after {
			break // a delivery was lost
		}
		stored := &message{subject: m.Subject, seq: meta.Sequence.Stream, header: m.Header, data: m.Data}
		stored.time = meta.Timestamp
		if !yield(stored, nil) {
			return false
		}
		*after = meta.Sequence.Stream
		if meta.NumPending == 0 {
			break
		}
	}
	return true
}

// pull yields a consumer's deliveries until they pause or anything goes wrong.
// The NATS client's own iterator sets up a timer for each message, which shows
// in a read of a million.
func (s *Store) pull(ctx context.Context, stream, consumer string) iter.Seq[*nats.Msg] {
	return func(yield func(*nats.Msg) bool) {
		sub, err := s.nc.SubscribeSync(s.nc.NewInbox())
		if err != nil {
			return
		}
		defer func() { _ = sub.Unsubscribe() }()
		request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%[1]d}`, pullBytes)
		owed := 0 // bytes asked for, and not yet received
		for ctx.Err() == nil {
			for owed <= pullBytes {
				if s.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+stream+"."+consumer, sub.Subject, request) != nil {
					return
				}
				owed += pullBytes
			}
			m, err := sub.NextMsg(attemptTimeout)
			if err != nil {
				return
			}
			if m.Reply != "" {
				owed -= m.Size()
				if !yield(m) {
					return
				}
				continue
			}
			// A request ends early when the next message would not fit in it.
			unused := int(number(m.Header.Get("Nats-Pending-Bytes")))
			owed -= unused
			if m.Header.Get("Status") != "409" || unused == 0 || unused == pullBytes {
				return
			}
		}
	}
}

package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/retry"
)

// ErrFenced says that someone else wrote to the subject first.
var ErrFenced = errors.New("another writer came first")

// writerHeader tells apart fenced writes whose bodies may be equal.
const writerHeader = "Belay-Writer"

// laggingReads is how often, in about two seconds, a fenced append looks for the
// commit that the server says came before it.
const laggingReads = 9

// publish stores a message and returns its stream sequence. It may store the
// message more than once, unless the header fences or identifies it.
func (s *Store) publish(ctx context.Context, subject string, header nats.Header, data []byte) (uint64, error) {
	return s.publishIn(ctx, nil, subject, header, data)
}

// publishIn is [Store.publish] whose first attempt goes through a group, unless
// that is nil. A later one may be a repeat, which would fail a whole batch.
func (s *Store) publishIn(
	ctx context.Context, g *group, subject string, header nats.Header, data []byte,
) (seq uint64, err error) {
	if header == nil {
		// In a message with no header, JetStream's checksum does not cover where the
		// subject ends, so one flipped bit could move it to another subject unnoticed.
		header = nats.Header{"Belay": {"1"}}
	}
	attempt := s.publishOnce
	if g != nil {
		attempt = g.publish
	}
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		seq, err = attempt(ctx, &nats.Msg{Subject: subject, Header: header, Data: data})
		attempt = s.publishOnce
		return err
	})
	if err == nil {
		s.usage.wrote(len(data))
	}
	return seq, err
}

func (s *Store) publishOnce(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ack, err := s.requestAck(ctx, msg)
	return ack.Seq, err
}

// publishAck says that a message is stored.
type publishAck struct {
	apiResponse
	Seq uint64 `json:"seq"`
	// Count is the size of the batch that the message ended, if it did.
	Count uint64 `json:"count"`
}

func (s *Store) requestAck(ctx context.Context, msg *nats.Msg) (publishAck, error) {
	reply, err := s.nc.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return publishAck{}, err
	}
	var ack publishAck
	err = json.Unmarshal(reply.Data, &ack)
	switch {
	case err != nil:
		return publishAck{}, err
	case ack.Error != nil:
		return publishAck{}, ack.Error
	case ack.Seq == 0:
		return publishAck{}, jetstream.ErrInvalidJSAck
	}
	return ack, nil
}

// publishAfter stores a message only if the subject's last one is at expect.
// With ErrFenced it also returns the message that came first, if one is left.
//
// A timeout proves nothing, and nor does a read that finds nothing after it:
// the write may yet commit. So the same bytes are sent again until the server
// either stores them or says that the sequence has moved, and then the first
// message after expect says who moved it.
func (s *Store) publishAfter(
	ctx context.Context, stream, subject string, expect uint64, header nats.Header, data []byte,
) (seq uint64, first *message, err error) {
	header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10))
	backoff := retry.Backoff{First: 5 * time.Millisecond, Max: time.Second}
	g := s.stream(stream).group
	for range laggingReads {
		seq, err := s.publishIn(ctx, g, subject, header, data)
		g = nil
		if codeOf(err) != codeWrongSequence {
			return seq, nil, err
		}
		first, err := s.next(ctx, stream, subject, expect)
		switch {
		case err != nil:
			return 0, nil, err
		case first != nil && first.equals(header, data):
			return first.seq, nil, nil
		case first != nil || streamNamed(stream).Content != Logs:
			return 0, first, ErrFenced
		}
		// The read lagged, or the log was erased. Giving up on a log loses a
		// turn, so look again first.
		if backoff.Wait(ctx) != nil {
			return 0, nil, context.Cause(ctx)
		}
	}
	return 0, nil, ErrFenced
}

// equals reports whether m is the very write that had this header and body.
func (m *message) equals(header nats.Header, data []byte) bool {
	return bytes.Equal(m.data, data) && m.header.Get(writerHeader) == header.Get(writerHeader)
}

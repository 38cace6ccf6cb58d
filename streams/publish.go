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
	if header == nil {
		// In a message with no header, JetStream's checksum does not cover where the
		// subject ends, so one flipped bit could move it to another subject unnoticed.
		header = nats.Header{"Belay": {"1"}}
	}
	var seq uint64
	err := s.retry(ctx, func(ctx context.Context) error {
		reply, err := s.nc.RequestMsgWithContext(ctx, &nats.Msg{Subject: subject, Header: header, Data: data})
		if err != nil {
			return err
		}
		var ack struct {
			Error *jetstream.APIError `json:"error"`
			Seq   uint64              `json:"seq"`
		}
		err = json.Unmarshal(reply.Data, &ack)
		switch {
		case err != nil:
			return err
		case ack.Error != nil:
			return ack.Error
		case ack.Seq == 0:
			return jetstream.ErrInvalidJSAck
		}
		seq = ack.Seq
		return nil
	})
	if err == nil {
		s.usage.wrote(len(data))
	}
	return seq, err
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
	for range laggingReads {
		seq, err := s.publish(ctx, subject, header, data)
		if codeOf(err) != codeWrongSequence {
			return seq, nil, err
		}
		first, err := s.next(ctx, stream, subject, expect)
		switch {
		case err != nil:
			return 0, nil, err
		case first != nil && first.equals(header, data):
			return first.seq, nil, nil
		case first != nil || stream != logStream:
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

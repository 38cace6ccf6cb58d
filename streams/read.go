package streams

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

type getRequest struct {
	Seq     uint64 `json:"seq,omitempty"`
	LastFor string `json:"last_by_subj,omitempty"`
	NextFor string `json:"next_by_subj,omitempty"`
}

type getResponse struct {
	apiResponse
	Message struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
		Time    time.Time `json:"time"`
	} `json:"message"`
}

// message is a stored message, however it was read.
type message struct {
	subject string
	seq     uint64
	header  nats.Header
	data    []byte
	time    time.Time // when it was stored
}

// get reads one message from the stream's leader. It returns nil if there is none,
// and also if the leader cannot read it, which JetStream does not tell apart. What
// must be whole is read with [Store.readWhole].
func (s *Store) get(ctx context.Context, stream string, request getRequest) (*message, error) {
	var response getResponse
	err := s.call(ctx, "STREAM.MSG.GET", stream, request, &response)
	if codeOf(err) == codeNoMessage {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored := response.Message
	m := &message{subject: stored.Subject, seq: stored.Seq, data: stored.Data, time: stored.Time}
	if len(stored.Header) > 0 {
		// A header that cannot be parsed leaves the message without one.
		m.header, _ = nats.DecodeHeadersMsg(stored.Header)
	}
	return m, nil
}

// last reads a subject's latest message, or nil.
func (s *Store) last(ctx context.Context, stream, subject string) (*message, error) {
	return s.get(ctx, stream, getRequest{LastFor: subject})
}

// next reads a subject's first message after a sequence, or nil.
func (s *Store) next(ctx context.Context, stream, subject string, after uint64) (*message, error) {
	return s.get(ctx, stream, getRequest{Seq: after + 1, NextFor: subject})
}

type streamInfo struct {
	apiResponse
	// Total counts the subjects that match the filter, on all pages.
	Total  int `json:"total"`
	Config struct {
		Metadata     map[string]string `json:"metadata"`
		Replicas     int               `json:"num_replicas"`
		AllowBatches bool              `json:"allow_atomic"`
	} `json:"config"`
	State struct {
		Bytes    uint64            `json:"bytes"`
		FirstSeq uint64            `json:"first_seq"`
		LastSeq  uint64            `json:"last_seq"`
		LastTime time.Time         `json:"last_ts"`
		Messages uint64            `json:"messages"`
		Subjects map[string]uint64 `json:"subjects"`
		// Lost is what the leader cut from its files since it started. It comes only with details.
		Lost struct {
			Bytes uint64 `json:"bytes"`
		} `json:"lost"`
	} `json:"state"`
	Cluster struct {
		Leader string    `json:"leader"`
		Since  time.Time `json:"leader_since"`
		// Peers are the stream's other nodes. Active is how long ago the leader heard from one, or zero for never.
		Peers []struct {
			Current bool          `json:"current"`
			Active  time.Duration `json:"active"`
		} `json:"replicas"`
	} `json:"cluster"`
}

// info describes a stream, with a page of the subjects that match filter.
func (s *Store) info(ctx context.Context, stream, filter string, offset int) (streamInfo, error) {
	var info streamInfo
	request := struct {
		Filter string `json:"subjects_filter,omitempty"`
		Offset int    `json:"offset,omitempty"`
	}{filter, offset}
	err := s.call(ctx, "STREAM.INFO", stream, request, &info)
	return info, err
}

package chaos

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/test/rig/harness"
)

// The stored format, as far as the checker reads it.
type (
	commit struct {
		Session, Holder, Prev string
		Epoch, Seq            uint64
		Time                  time.Time
		Events                []event
	}
	event struct {
		Type string
		Data json.RawMessage
	}
	receipt struct {
		Session                      string `json:"session_id"`
		Admission                    string `json:"admission_id"`
		Status, Outcome, Reply, Code string
	}
	person struct{ User, Role, Via string }
)

// shardsOf names the streams that the log or the inbox is split over.
func (r *Run) shardsOf(stream string) (names []string) {
	if r.plan.shards <= 1 {
		return []string{stream}
	}
	for i := range r.plan.shards {
		names = append(names, fmt.Sprint(stream, "_", i))
	}
	return names
}

// readLog returns every message of the log, in order, by session.
func (r *Run) readLog(ctx context.Context) (map[string][][]byte, error) {
	logs := map[string][][]byte{}
	for _, name := range r.shardsOf("BELAY_LOG") {
		if err := r.readStream(ctx, name, logs); err != nil {
			return nil, err
		}
	}
	delete(logs, "system") // it has no holder and no inputs
	return logs, nil
}

func (r *Run) readStream(ctx context.Context, name string, logs map[string][][]byte) error {
	var last uint64
	return Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		stream, err := r.Cluster.JetStream.Stream(ctx, name)
		if err != nil {
			return err
		}
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: last + 1,
		})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages()
		if err != nil {
			return err
		}
		defer messages.Stop()
		for last < stream.CachedInfo().State.LastSeq {
			m, err := messages.Next(jetstream.NextMaxWait(5 * time.Second))
			if err != nil {
				return err
			}
			meta, err := m.Metadata()
			if err != nil {
				return err
			}
			if m.Headers().Get("Nats-Batch-Id") != "" {
				r.batched++
			}
			r.said.storedAt[sha256.Sum256(m.Data())] = meta.Timestamp
			session := m.Subject()[strings.LastIndexByte(m.Subject(), '.')+1:]
			logs[session], last = append(logs[session], m.Data()), meta.Sequence.Stream
		}
		return nil
	})
}

// keep writes each session's log beside the programs' own, if those are being kept.
func (r *Run) keep(logs map[string][][]byte) {
	if os.Getenv("BELAY_TEST_KEEP") == "" {
		return
	}
	for session, commits := range logs {
		path := filepath.Join(r.Cluster.Dir, session+".jsonl")
		harness.Must(r.T, os.WriteFile(path, bytes.Join(commits, []byte("\n")), 0o600))
	}
}

// unsettled lists the inboxes that still hold commands.
func (r *Run) unsettled(ctx context.Context) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	inboxes := map[string]uint64{}
	for _, name := range r.shardsOf("BELAY_INBOX") {
		stream, err := r.Cluster.JetStream.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
		if err != nil {
			return nil, err
		}
		maps.Copy(inboxes, info.State.Subjects)
	}
	return inboxes, nil
}

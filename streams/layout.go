package streams

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A session's are named by its [shard].
	inboxName = "BELAY_INBOX"
	logName   = "BELAY_LOG"

	blobStream     = "BELAY_BLOBS"
	catalogStream  = "BELAY_CATALOG"
	bucketStream   = "BELAY_KV"
	snapshotStream = "BELAY_SNAPSHOTS"
	outboxStream   = "BELAY_OUTBOX"
	receiptStream  = "BELAY_RECEIPTS"

	// incarnationKey names, in a stream's metadata, an id that is new whenever the
	// stream is created. Sequences of two incarnations cannot be compared.
	incarnationKey = "belay.incarnation"
)

// Content is what a stream holds, in the words that people are told.
type Content string

// The contents of the authoritative streams, which nothing else can replace.
const (
	Logs     Content = "the log"
	Commands Content = "the inbox"
	Blobs    Content = "attachments and large values"
	Entries  Content = "the list of sessions"
	Buckets  Content = "users, tokens and other records"
)

// Stream is one of Belay's streams.
type Stream struct {
	Name string
	// Content is empty unless the stream is authoritative.
	Content Content
	// LatestOnly says that a message replaces the one before it on its subject.
	LatestOnly bool

	subjects  string // matches all that it holds
	shard     shard  // of a log, which takes only its own share of those subjects
	republish string // where the server sends a copy of what it stores
}

// Authoritative reports whether losing the stream's messages loses anything.
func (s Stream) Authoritative() bool { return s.Content != "" }

// OnTurnPath reports whether the stream is of the log or the inbox, which are written in batches.
func (s Stream) OnTurnPath() bool { return s.Content == Logs || s.Content == Commands }

// Layout lists the streams of a store with so many shards. Whatever checks, copies
// or repairs them goes by this list.
func Layout(shards int) []Stream {
	var logs, inboxes []Stream
	for index := range shards {
		h := shard{index: index, of: shards}
		log := Stream{Name: h.log(), Content: Logs, subjects: "belay.log.*.*", shard: h}
		log.republish = "belay.live.{{wildcard(1)}}.{{wildcard(2)}}"
		inbox := Stream{Name: h.inbox(), Content: Commands, subjects: h.inboxSubject(Address{Pool: "*", Session: "*"})}
		inbox.republish = "belay.ring.{{wildcard(1)}}.{{wildcard(2)}}"
		logs = append(logs, log)
		inboxes = append(inboxes, inbox)
	}
	return slices.Concat(logs, commonStreams, inboxes)
}

// commonStreams are those that are never split.
var commonStreams = []Stream{
	{Name: blobStream, Content: Blobs, LatestOnly: true, subjects: "belay.blob.>"},
	{Name: bucketStream, Content: Buckets, LatestOnly: true, subjects: "belay.kv.>"},
	{Name: catalogStream, Content: Entries, LatestOnly: true, subjects: "belay.cat.*"},
	{Name: snapshotStream, LatestOnly: true, subjects: "belay.snap.>"},
	{Name: receiptStream, LatestOnly: true, subjects: "belay.rcpt.>"},
	{Name: outboxStream, LatestOnly: true, subjects: "belay.out.>", republish: "belay.news.>"},
}

// layout is [Layout] for this store.
func (s *Store) layout(ctx context.Context) ([]Stream, error) {
	shards, err := s.Shards(ctx)
	if err != nil {
		return nil, err
	}
	return Layout(shards), nil
}

// holding lists the streams that have one of the contents.
func (s *Store) holding(ctx context.Context, contents ...Content) ([]Stream, error) {
	all, err := s.layout(ctx)
	return slices.DeleteFunc(all, func(s Stream) bool { return !slices.Contains(contents, s.Content) }), err
}

func (s *Store) authoritative(ctx context.Context) ([]Stream, error) {
	all, err := s.layout(ctx)
	return slices.DeleteFunc(all, func(s Stream) bool { return !s.Authoritative() }), err
}

// StreamNamed describes the stream that has a name, in a store of any number of shards.
func StreamNamed(name string) (stream Stream, ours bool) {
	switch strings.TrimRight(name, "_0123456789") {
	case logName:
		return Stream{Name: name, Content: Logs}, true
	case inboxName:
		return Stream{Name: name, Content: Commands}, true
	}
	if i := slices.IndexFunc(commonStreams, func(s Stream) bool { return s.Name == name }); i >= 0 {
		return commonStreams[i], true
	}
	return Stream{Name: name}, false
}

func streamNamed(name string) Stream {
	stream, _ := StreamNamed(name)
	return stream
}

// config has no age or size limit, since a limit would silently drop history,
// a fence or a pending command.
func (s Stream) config() jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: s.Name, Subjects: []string{s.subjects}}
	if s.shard.of > 1 {
		cfg.Subjects = s.shard.logSubjects()
	}
	if s.LatestOnly {
		cfg.MaxMsgsPerSubject = 1
	}
	if s.republish != "" {
		cfg.RePublish = &jetstream.RePublish{Source: s.subjects, Destination: s.republish}
	}
	if s.Content == Commands {
		cfg.Duplicates = 30 * time.Second
	}
	return cfg
}

// Incarnation finds a stream's incarnation in its metadata.
func Incarnation(metadata map[string]string) string { return metadata[incarnationKey] }

package streams

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	inboxStream    = "BELAY_INBOX"
	logStream      = "BELAY_LOG"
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

	subjects  string
	republish string // where the server sends a copy of what it stores
}

// Authoritative reports whether losing the stream's messages loses anything.
func (s Stream) Authoritative() bool { return s.Content != "" }

// OnTurnPath reports whether the stream is of the log or the inbox, which are written in batches.
func (s Stream) OnTurnPath() bool { return s.Content == Logs || s.Content == Commands }

// Layout lists the streams. Whatever checks, copies or repairs them goes by this list.
func Layout() []Stream {
	const sameTokens = "{{wildcard(1)}}.{{wildcard(2)}}"
	return []Stream{
		{Name: logStream, Content: Logs, subjects: "belay.log.*.*", republish: "belay.live." + sameTokens},
		{Name: blobStream, Content: Blobs, LatestOnly: true, subjects: "belay.blob.>"},
		{Name: bucketStream, Content: Buckets, LatestOnly: true, subjects: "belay.kv.>"},
		{Name: catalogStream, Content: Entries, LatestOnly: true, subjects: "belay.cat.*"},
		{Name: snapshotStream, LatestOnly: true, subjects: "belay.snap.>"},
		{Name: receiptStream, LatestOnly: true, subjects: "belay.rcpt.>"},
		{Name: outboxStream, LatestOnly: true, subjects: "belay.out.>", republish: "belay.news.>"},
		// The inbox comes last, so that once it exists they all do.
		{Name: inboxStream, Content: Commands, subjects: "belay.in.*.*", republish: "belay.ring." + sameTokens},
	}
}

// holding lists the streams that have one of the contents.
func holding(contents ...Content) []Stream {
	return slices.DeleteFunc(Layout(), func(s Stream) bool { return !slices.Contains(contents, s.Content) })
}

func authoritative() []Stream {
	return slices.DeleteFunc(Layout(), func(s Stream) bool { return !s.Authoritative() })
}

func streamNamed(name string) Stream {
	all := Layout()
	return all[slices.IndexFunc(all, func(s Stream) bool { return s.Name == name })]
}

// config has no age or size limit, since a limit would silently drop history,
// a fence or a pending command.
func (s Stream) config() jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: s.Name, Subjects: []string{s.subjects}}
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

package streams

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
)

// Version tells whether the store has changed. While it stays equal, no session
// has been created, appended to or deleted.
type Version struct {
	// History changes when the store is made anew, restored or repaired. Nothing that
	// was read under another History holds, and the numbers cannot be compared.
	History string
	// Revision is the catalogue's latest, and Entries how many it has.
	Revision, Entries uint64
	// Commits rises with each commit.
	Commits uint64
}

// Version costs the same however many sessions there are.
func (s *Store) Version(ctx context.Context) (Version, error) {
	restored, err := s.RestoredAt(ctx)
	if err != nil {
		return Version{}, err
	}
	catalog, err := s.info(ctx, catalogStream, "", 0)
	if err != nil {
		return Version{}, err
	}
	v := Version{
		History:  Incarnation(catalog.Config.Metadata) + "@" + strconv.FormatInt(restored.UnixMicro(), 10),
		Revision: catalog.State.LastSeq,
		Entries:  catalog.State.Messages,
	}
	logs, err := s.holding(ctx, Logs)
	if err != nil {
		return Version{}, err
	}
	for _, stream := range logs {
		info, err := s.info(ctx, stream.Name, "", 0)
		if err != nil {
			return Version{}, err
		}
		v.Commits += info.State.LastSeq
	}
	return v, nil
}

// Questions for an index travel on subjects that every release's nats.conf lets
// edges and owners use.
const (
	indexSubject      = "belay.edge.index"
	spareIndexSubject = "belay.edge.index-spare"
	// indexHeader, on an answer, is the subject that reaches only the index that gave it.
	indexHeader = "Belay-Index"
)

// ErrNoIndex says that no process keeps an index.
var ErrNoIndex = errors.New("no running process keeps the index; start `belay up`, an edge or an owner of this release")

// IndexFunc answers a question, in less than NATS's limit for a message.
type IndexFunc func(ctx context.Context, question []byte) (answer []byte)

// ownIndexes has the [IndexFunc] that is served on each connection. Clients on
// that connection call it, so an edge never depends on another process for its lists.
var ownIndexes sync.Map

// ServeIndex answers questions, each on its own goroutine, until ctx ends. A spare
// index is asked only while there is no other.
func (s *Store) ServeIndex(ctx context.Context, spare bool, answer IndexFunc) error {
	shared := spareIndexSubject
	if !spare {
		shared = indexSubject
		ownIndexes.Store(s.nc, answer)
		context.AfterFunc(ctx, func() { ownIndexes.Delete(s.nc) })
	}
	own := indexSubject + "-" + ulid.Make().String()
	respond := func(m *nats.Msg) {
		reply := &nats.Msg{Data: answer(ctx, m.Data), Header: nats.Header{}}
		if ctx.Err() != nil {
			reply.Data = nil // it has stopped, and another may answer
		} else if !spare {
			reply.Header.Set(indexHeader, own)
		}
		_ = m.RespondMsg(reply) // whoever asked gives up in time
	}
	for _, subject := range []string{shared, own} {
		stop, err := s.subscribe(subject, "index", func(m *nats.Msg) { go respond(m) })
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, stop)
	}
	return nil
}

// IndexClient asks an index. It stays with one for as long as that answers, since
// another may be further behind. It is safe for concurrent use.
type IndexClient struct {
	nc   *nats.Conn
	last atomic.Pointer[string]
}

// IndexClient returns a client that has not chosen an index yet.
func (s *Store) IndexClient() *IndexClient { return &IndexClient{nc: s.nc} }

// Ask sends a question once. It fails with [ErrNoIndex] if nobody listens.
func (c *IndexClient) Ask(ctx context.Context, question []byte) ([]byte, error) {
	if own, ok := ownIndexes.Load(c.nc); ok {
		return own.(IndexFunc)(ctx, question), nil
	}
	subjects := []string{indexSubject, spareIndexSubject}
	if last := c.last.Load(); last != nil {
		subjects = []string{*last, indexSubject, spareIndexSubject}
	}
	for _, subject := range subjects {
		reply, err := c.nc.RequestWithContext(ctx, subject, question)
		if err == nil && len(reply.Data) > 0 {
			if own := reply.Header.Get(indexHeader); own != "" {
				c.last.Store(&own)
			}
			return reply.Data, nil
		}
		c.last.Store(nil)
		if err != nil && !errors.Is(err, nats.ErrNoResponders) {
			return nil, events.ErrUnavailable.With("the index has not answered: %v", err)
		}
	}
	return nil, ErrNoIndex
}

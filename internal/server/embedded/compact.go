package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/streams"
)

// Compact takes all that has been removed out of the files of a locked data
// folder, and returns the bytes freed. The server itself rewrites a block only
// once more than half of it is dead. A kill at any moment loses nothing.
func Compact(dataDir string, log *slog.Logger) (int64, error) {
	in, err := inspect(dataDir, everyBlock)
	if err != nil {
		return 0, err
	}
	if len(in.damage) > 0 {
		return 0, in.damage
	}
	return in.compact(log)
}

// compact leaves the inspection out of date.
func (in *inspection) compact(log *slog.Logger) (freed int64, err error) {
	_ = os.Remove(reservePath(in.dataDir)) // a block is rewritten beside itself
	if err := in.prepare(log); err != nil {
		return 0, err
	}
	if err := in.forgetTails(); err != nil {
		return 0, err
	}
	for _, s := range in.scans {
		saved, err := s.compact()
		freed += saved
		if err != nil {
			return freed, fmt.Errorf("compact stream %s, which takes up to 8 MiB of free space: %w", s.Name, err)
		}
	}
	return freed, nil
}

// forgetTails lets the streams' files shrink. Their sequences and counts stay true.
func (in *inspection) forgetTails() error {
	if len(in.ledger.Streams) == 0 {
		return nil
	}
	for name, e := range in.ledger.Streams {
		e.Tail = position{}
		in.ledger.Streams[name] = e
	}
	if !in.ledger.newest {
		// Writing it anew would vouch for counts that may be stale.
		for name := range in.ledger.Streams {
			if err := removeSynced(sealPath(in.dataDir, name)); err != nil {
				return err
			}
		}
	}
	return in.ledger.create(in.dataDir)
}

// compact goes through the blocks in order, so a message goes before the
// tombstone or the successor that says it is dead.
func (s *scan) compact() (freed int64, err error) {
	if len(s.blocks) == 0 {
		return 0, nil
	}
	if err := s.folder.DropIndex(); err != nil {
		return 0, err
	}
	if s.hasTombstone(s.last.seq) {
		// The stream must remember its last sequence. The server does it in the same way.
		next := s.blocks[len(s.blocks)-1].Index + 1
		if err := s.addTombstones(next, []version{s.last}); err != nil {
			return 0, err
		}
	}
	for _, block := range s.blocks {
		saved, err := rewriteBlock(block.Block, s.live)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return freed, err
		}
		freed += saved
	}
	return freed, nil
}

// compactAndRestart starts the server again even if compacting fails, and then
// the result has the failure.
func (s *Server) compactAndRestart() (result compaction, err error) {
	err = s.restart(func(in *inspection) error {
		freed, compactErr := in.compact(s.log)
		result.Freed = freed
		if compactErr != nil {
			result.Error = compactErr.Error()
		}
		after, err := inspect(s.dir, everyBlock)
		if err != nil {
			return err
		}
		*in = *after
		return in.damage.Err()
	})
	if err != nil {
		result.Error = err.Error()
	}
	return result, err
}

// A request for a compaction has an id. The server restarts before it could
// answer, so the request is repeated until the answer says that it is done.
const compactSubject = "belay.compact"

type compaction struct {
	Done  bool   `json:"done"`
	Freed int64  `json:"freed"`
	Error string `json:"error,omitempty"`
}

// compactions are the requests that a running server has had, by id.
type compactions struct {
	mu       sync.Mutex
	requests map[string]compaction
}

func (c *compactions) listen(nc *nats.Conn) error {
	c.requests = map[string]compaction{}
	_, err := nc.Subscribe(compactSubject, func(m *nats.Msg) {
		c.mu.Lock()
		defer c.mu.Unlock()
		state := c.requests[string(m.Data)]
		c.requests[string(m.Data)] = state
		_ = m.Respond(plain.JSON(state))
	})
	return err
}

// serve compacts once for all the requests that wait, if any do.
func (c *compactions) serve(compact func() (compaction, error)) error {
	c.mu.Lock()
	var waiting []string
	for id, state := range c.requests {
		if !state.Done {
			waiting = append(waiting, id)
		}
	}
	c.mu.Unlock()
	if len(waiting) == 0 {
		return nil
	}
	result, err := compact()
	result.Done = true
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range waiting {
		c.requests[id] = result
	}
	return err
}

// RequestCompaction has the running server that nc is connected to compact its
// store, and returns the bytes freed. It waits for as long as the server's
// process has the data folder.
func RequestCompaction(ctx context.Context, nc *nats.Conn, dataDir string) (int64, error) {
	if nc.ConnectedServerName() != streams.EmbeddedServerName {
		return 0, events.ErrUnsupported.With(
			"the running `belay up` is an older one, which cannot compact; stop it first")
	}
	id := []byte(ulid.Make().String())
	backoff := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}
	for inUse(dataDir) {
		var state compaction
		if reply, err := nc.Request(compactSubject, id, time.Second); err == nil {
			_ = json.Unmarshal(reply.Data, &state) // it is not done, then
		}
		if state.Error != "" {
			return state.Freed, errors.New(state.Error)
		}
		if state.Done {
			return state.Freed, nil
		}
		if err := backoff.Wait(ctx); err != nil {
			return 0, err
		}
	}
	return 0, events.ErrUnavailable.With("`belay up` ended before it had compacted; read what it printed")
}

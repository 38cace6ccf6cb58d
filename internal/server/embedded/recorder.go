package embedded

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

const (
	// recordEvery is how old the ledger gets, at most, while the store is written to.
	recordEvery = 250 * time.Millisecond
	// purgeLifetime is how long a purge that never reported its end may still take effect.
	purgeLifetime = time.Minute
)

// recorder keeps the [ledger] of a running server.
type recorder struct {
	dataDir string
	faults  *faults

	// mu is held from reading a count to sealing it, so that no purge begins between.
	mu     sync.Mutex
	off    bool // during a repair, which changes what a ledger holds fixed
	ledger ledger
	sealed map[string]bool
	purges map[string]map[string]time.Time // by stream and id: when each began
}

// restart takes over the ledger that the store was checked against. The server
// that has just started has removed all seals.
func (r *recorder) restart(l ledger) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger = l
	r.sealed = map[string]bool{}
	if r.purges == nil {
		r.purges = map[string]map[string]time.Time{}
	}
}

// begin starts a new ledger.
func (r *recorder) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.off = false
	r.ledger = ledger{}
}

func (r *recorder) beginPurge(stream, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealed[stream] {
		if err := removeSynced(sealPath(r.dataDir, stream)); err != nil {
			return err
		}
		r.sealed[stream] = false
	}
	if r.purges[stream] == nil {
		r.purges[stream] = map[string]time.Time{}
	}
	r.purges[stream][id] = time.Now()
	return nil
}

func (r *recorder) endPurge(stream, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.purges[stream], id)
}

// record brings the ledger up to date. A stream with a fault keeps its old
// entry, which is the evidence of whatever it has lost.
func (r *recorder) record(ns *server.Server) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.off {
		return nil
	}
	entries, present, err := r.measure(ns)
	if err != nil {
		return err
	}
	if !maps.Equal(entries, r.ledger.Streams) || !r.ledger.newest {
		next := ledger{Serial: r.ledger.Serial + 1, Streams: entries, newest: true}
		write := next.overwrite
		if !r.ledger.newest {
			write = next.create
		}
		if err := write(r.dataDir); err != nil {
			return err
		}
		r.ledger = next
	}
	for stream, e := range entries {
		maps.DeleteFunc(r.purges[stream], func(_ string, began time.Time) bool {
			return time.Since(began) > purgeLifetime
		})
		if !r.sealed[stream] && e.Extent == present[stream] && len(r.purges[stream]) == 0 && !r.faults.has(stream) {
			r.sealed[stream] = r.seal(stream) == nil // with no seal, less is checked
		}
	}
	return nil
}

func (r *recorder) seal(stream string) error {
	path := sealPath(r.dataDir, stream)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// measure reads the tails first and the server's state second. That waits for
// the write in progress, so every byte that a tail counts has been synced, unless
// it is of a batch. The streams that take batches are therefore synced here.
func (r *recorder) measure(ns *server.Server) (entries map[string]entry, extents map[string]streams.Extent, err error) {
	entries = map[string]entry{}
	maps.Copy(entries, r.ledger.Streams)
	if extents, err = readExtents(ns); err != nil {
		return nil, nil, err
	}
	known := streamsAmong(slices.AppendSeq(slices.Collect(maps.Keys(entries)), maps.Keys(extents)))
	tails := map[string]position{} // of the streams that have changed
	for _, stream := range known {
		was := entries[stream.Name]
		if stream.Authoritative() && (extents[stream.Name] != was.Extent || was.Tail == position{}) {
			tails[stream.Name] = findTail(blocks.FolderOf(r.dataDir, stream.Name))
		}
	}
	if extents, err = readExtents(ns); err != nil {
		return nil, nil, err
	}
	for _, stream := range known {
		now, running := extents[stream.Name]
		if loss, lost := stream.Shortfall(entries[stream.Name].Extent, now, time.Time{}); lost {
			r.faults.add(stream.Name, fault{cause: loss.Problem})
		}
		tail, changed := tails[stream.Name]
		if !changed || !running || r.faults.has(stream.Name) {
			continue
		}
		if stream.OnTurnPath() && now.LastSeq > entries[stream.Name].LastSeq {
			folder := blocks.FolderOf(r.dataDir, stream.Name)
			if err := syncBlocksFrom(folder, entries[stream.Name].Tail.Block); err != nil {
				return nil, nil, err
			}
		}
		entries[stream.Name] = entry{Extent: now, Tail: tail}
	}
	return entries, extents, nil
}

func syncBlocksFrom(folder blocks.Folder, first uint32) error {
	all, err := folder.Blocks()
	for _, block := range all {
		if err == nil && block.Index >= first {
			err = syncFile(block.Path)
		}
	}
	return err
}

// findTail passes over a block that has been made and not yet written to.
func findTail(folder blocks.Folder) position {
	all, _ := folder.Blocks() // with no tail, less is checked
	for _, block := range slices.Backward(all) {
		if info, err := os.Stat(block.Path); err == nil && info.Size() > 0 {
			return position{Block: block.Index, Offset: int(info.Size())}
		}
	}
	return position{}
}

func readExtents(ns *server.Server) (map[string]streams.Extent, error) {
	account, err := ns.JszAccount(&server.JSzOptions{
		Account: server.DEFAULT_GLOBAL_ACCOUNT,
		Streams: true,
		Config:  true,
	})
	if err != nil {
		return nil, err
	}
	extents := map[string]streams.Extent{}
	for _, stream := range account.Streams {
		extents[stream.Name] = streams.Extent{
			Incarnation: streams.Incarnation(stream.Config.Metadata),
			LastSeq:     stream.State.LastSeq,
			LastTime:    stream.State.LastTime.UTC(),
			Messages:    stream.State.Msgs,
		}
	}
	return extents, nil
}

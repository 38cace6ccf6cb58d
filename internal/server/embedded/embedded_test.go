package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

// running is a provisioned store.
type running struct {
	*Server
	*streams.Store
	nc *nats.Conn
	t  testing.TB
}

func run(t testing.TB, dir string) *running {
	t.Helper()
	s, err := Start(dir, 0, quiet)
	harness.Must(t, err)
	return attach(t, s)
}

func attach(t testing.TB, s *Server) *running {
	t.Helper()
	nc, err := s.Connect("test")
	harness.Must(t, err)
	store, err := streams.New(nc, harness.Patience)
	harness.Must(t, err)
	r := &running{Server: s, Store: store, nc: nc, t: t}
	t.Cleanup(r.Close)
	harness.Must(t, store.Provision(t.Context(), 1))
	return r
}

func (r *running) Close() {
	r.nc.Close()
	r.Server.Close()
}

// crash returns a copy of the folder as a kill -9 would leave it.
func (r *running) crash() string {
	r.t.Helper()
	r.recorder.mu.Lock()
	defer r.recorder.mu.Unlock()
	dir := r.t.TempDir()
	harness.Must(r.t, os.CopyFS(dir, os.DirFS(r.dir)))
	return dir
}

// record brings the ledger up to date, and seals every stream.
func (r *running) record() {
	r.t.Helper()
	harness.Eventually(r.t, "the seals", func() bool {
		harness.Must(r.t, r.recorder.record(r.nats.Load()))
		return exists(sealPath(r.dir, "BELAY_BLOBS")) && exists(sealPath(r.dir, "BELAY_KV"))
	})
}

// freeze keeps the ledger as it is, as it would be in the moment before a crash.
func (r *running) freeze() {
	r.record()
	r.recorder.mu.Lock()
	defer r.recorder.mu.Unlock()
	r.recorder.off = true
}

// put stores a blob of so many half mebibytes. Eight of them about fill a block.
func (r *running) put(session string, halves int) events.Blob {
	r.t.Helper()
	blob, err := r.PutBlob(r.t.Context(), session, noise(int64(halves)<<19))
	harness.Must(r.t, err)
	return blob
}

func (r *running) has(session string, blob events.Blob) bool {
	_, err := r.Blob(r.t.Context(), session, blob)
	return err == nil
}

func blobBlocks(t testing.TB, dir string) []blocks.Block {
	t.Helper()
	all, err := blocks.FolderOf(dir, "BELAY_BLOBS").Blocks()
	harness.Must(t, err)
	return all
}

func edit(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, change(data), 0o600))
}

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	sums := map[string]string{}
	harness.Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		sums[path] = events.Digest(data)
		return err
	}))
	return sums
}

// withoutBelay is a spell under a release that keeps no ledger.
func withoutBelay(t testing.TB, dir string, do func(*streams.Store)) {
	t.Helper()
	ns, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, NoSigs: true})
	harness.Must(t, err)
	ns.Start()
	defer ns.WaitForShutdown()
	defer ns.Shutdown()
	nc, err := nats.Connect("", nats.InProcessServer(ns))
	harness.Must(t, err)
	defer nc.Close()
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	harness.Must(t, store.Provision(t.Context(), 1))
	do(store)
}

func TestEachKindOfLossIsFoundBeforeAnyByteChanges(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	r.put("gone", 1)
	r.put("large", 34)
	harness.Must(t, r.Erase(t.Context(), "gone", 0))
	r.record()
	if n := len(blobBlocks(t, r.dir)); n < 3 {
		t.Fatalf("%d blocks have no middle", n)
	}

	cutRecords := func(n int) func(blocks.Block) {
		return func(b blocks.Block) {
			edit(t, b.Path, func(data []byte) []byte {
				var offsets []int
				b.Parse(data, func(r blocks.Record) { offsets = append(offsets, r.Offset) })
				return data[:offsets[len(offsets)-n]]
			})
		}
	}
	remove := func(b blocks.Block) { harness.Must(t, os.Remove(b.Path)) }
	stream := func(b blocks.Block) string { return filepath.Dir(filepath.Dir(b.Path)) }
	for _, c := range []struct {
		name   string
		last   bool
		damage func(blocks.Block)
		want   string
	}{
		{"a flipped bit in the middle", false, func(b blocks.Block) { edit(t, b.Path, flipMiddle) }, "of block 2 are damaged, which held message"},
		{"a middle block cut in a record", false, func(b blocks.Block) { edit(t, b.Path, func(d []byte) []byte { return d[:len(d)-9] }) }, "are damaged"},
		{"a middle block cut between records", false, cutRecords(2), "2 of its 34 messages are missing from its middle"},
		{"a middle block gone", false, remove, "missing from its middle"},
		{"the last block gone", true, remove, "to 35 are missing from its end"},
		{"only a tombstone cut", true, cutRecords(1), "recorded what had been removed"},
		{"the configuration", true, func(b blocks.Block) { edit(t, filepath.Join(stream(b), "meta.inf"), flipMiddle) }, "configuration"},
		{"the whole stream", true, func(b blocks.Block) { harness.Must(t, os.RemoveAll(stream(b))) }, "whole stream is missing"},
	} {
		dir := r.crash()
		all := blobBlocks(t, dir)
		if c.last {
			c.damage(all[len(all)-1])
		} else {
			c.damage(all[1])
		}
		before := contents(t, dir)
		_, err := Start(dir, 0, quiet)
		if !errors.Is(err, events.ErrCorrupt) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.name, err)
		}
		reader, damage, err := StartToRead(dir, nil, quiet)
		harness.Must(t, err)
		view := attach(t, reader)
		view.put("stand-in", 1)
		harness.Must(t, view.Erase(t.Context(), "large", 0))
		view.Close()
		if len(damage) == 0 || !maps.Equal(before, contents(t, dir)) {
			t.Errorf("%s: looking found %v, or changed the folder", c.name, damage)
		}
		harness.Must(t, os.RemoveAll(dir))
	}
}

func TestRepairKeepsTheRecordsAfterABadOne(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	before, hit, after := r.put("before", 1), r.put("hit", 1), r.put("after", 1)
	r.record()
	dir := r.crash()
	path := blobBlocks(t, dir)[0].Path
	edit(t, path, flipMiddle)
	damaged, err := os.ReadFile(path)
	harness.Must(t, err)

	keepDir := KeepDir(dir)
	s, damage, err := StartToRepair(dir, keepDir, quiet)
	harness.Must(t, err)
	attach(t, s).Close()
	if _, err := Start(dir, 0, quiet); len(damage) != 1 || !errors.Is(err, events.ErrCorrupt) {
		t.Fatalf("a repair of %v was cut short, and then: %v", damage, err)
	}
	kept, err := os.ReadFile(filepath.Join(keepDir, strings.TrimPrefix(path, dir)))
	if err != nil || !bytes.Equal(kept, damaged) {
		t.Errorf("the damaged block was not kept: %v", err)
	}

	s, damage, err = StartToRepair(dir, KeepDir(dir), quiet)
	harness.Must(t, err)
	again := attach(t, s)
	harness.Must(t, s.EndRepair())
	again.Close()
	r = run(t, dir)
	if len(damage) != 1 || !r.has("before", before) || r.has("hit", hit) || !r.has("after", after) {
		t.Errorf("after a repair of %v, the wrong blobs are left", damage)
	}
}

func TestAHealthyStoreIsNeverCalledDamaged(t *testing.T) {
	t.Parallel()
	// Erasing "middle" removes whole blocks, and writes no tombstone for what they held.
	fill := func(t *testing.T) *running {
		r := run(t, t.TempDir())
		r.put("first", 1)
		r.put("middle", 34)
		r.put("last", 1)
		r.freeze()
		return r
	}
	for name, history := range map[string]func(*testing.T, *running) string{
		"a crash just after a purge": func(t *testing.T, r *running) string {
			harness.Must(t, r.Erase(t.Context(), "middle", 0))
			return r.crash()
		},
		"a crash just after the stream was emptied": func(t *testing.T, r *running) string {
			for _, session := range []string{"last", "first", "middle"} {
				harness.Must(t, r.Erase(t.Context(), session, 0))
			}
			return r.crash()
		},
		"a crash in the middle of a write": func(t *testing.T, r *running) string {
			r.put("torn", 1)
			dir := r.crash()
			all := blobBlocks(t, dir)
			edit(t, all[len(all)-1].Path, func(data []byte) []byte { return data[:len(data)-1000] })
			return dir
		},
		"a purge under an earlier release": func(t *testing.T, r *running) string {
			dir := r.crash()
			withoutBelay(t, dir, func(store *streams.Store) { harness.Must(t, store.Erase(t.Context(), "middle", 0)) })
			return dir
		},
		"a new store made by an earlier release": func(t *testing.T, r *running) string {
			dir := r.crash()
			harness.Must(t, os.RemoveAll(filepath.Join(dir, "jetstream")))
			withoutBelay(t, dir, func(*streams.Store) {})
			return dir
		},
		"a torn ledger": func(t *testing.T, r *running) string {
			dir := r.crash()
			edit(t, ledgerPath(dir), func(data []byte) []byte { return data[:slotSize+20] })
			return dir
		},
		"no ledger": func(t *testing.T, r *running) string {
			dir := r.crash()
			harness.Must(t, os.Remove(ledgerPath(dir)))
			return dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := history(t, fill(t))
			for range 2 {
				r := run(t, dir)
				r.put("more", 1)
				r.Close()
			}
		})
	}
}

func TestEitherSlotOfTheLedgerShowsACutTail(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	r.put("one", 1)
	r.record()
	r.put("two", 1)
	r.record()
	for _, slot := range []int{0, slotSize} {
		dir := r.crash()
		edit(t, ledgerPath(dir), func(data []byte) []byte {
			data[slot+30] ^= 1
			return data
		})
		harness.Must(t, os.Truncate(blobBlocks(t, dir)[0].Path, 100))
		if _, err := Start(dir, 0, quiet); !errors.Is(err, events.ErrCorrupt) {
			t.Errorf("with the slot at %d damaged: %v", slot, err)
		}
	}
}

func TestADeletedValueStaysDeletedAfterACrash(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	ctx := t.Context()
	bucket := streams.NewBucket[string](r.Store, "tokens")
	_, err := bucket.Put(ctx, "other", 0, "live")
	harness.Must(t, err)
	revision, err := bucket.Put(ctx, "token", 0, "live")
	harness.Must(t, err)
	revision, err = bucket.Put(ctx, "token", revision, "revoked")
	harness.Must(t, err)
	harness.Must(t, bucket.Delete(ctx, "token", revision))

	for range 2 {
		r = run(t, r.crash())
		bucket = streams.NewBucket[string](r.Store, "tokens")
		token, tokenErr := bucket.Get(ctx, "token")
		other, otherErr := bucket.Get(ctx, "other")
		if err := errors.Join(tokenErr, otherErr); err != nil || token.Revision != 0 || other.Value != "live" {
			t.Fatalf("the token is %v and the other %v: %v", token, other, err)
		}
	}
}

func TestADamagedCacheIsNoLoss(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	snapshot := streams.Snapshot{State: &events.State{ID: "s"}}
	_, err := r.PutSnapshot(t.Context(), snapshot)
	harness.Must(t, err)
	r.Close()
	edit(t, blocks.FolderOf(r.dir, "BELAY_SNAPSHOTS").Block(1).Path, flipMiddle)

	r = run(t, r.dir)
	_, err = r.PutSnapshot(t.Context(), snapshot)
	harness.Must(t, err)
	if got, err := r.Snapshot(t.Context(), "s"); err != nil || got.State == nil {
		t.Errorf("the snapshot cannot be made again: %v", err)
	}
}

func TestDamageUnderARunningServerStopsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start  func(string, int64, *slog.Logger) (*Server, error)
		damage func([]byte) []byte
		early  bool
	}{
		// The server comes upon this one when it reads, and cuts the block.
		"a record's length": {start: Start, damage: func(data []byte) []byte { data[3] ^= 0x40; return data }},
		// Of this one it says nothing. The reading that follows a resumption finds it.
		"a record's body": {start: Resume, damage: flipMiddle, early: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, t.TempDir())
			blob := r.put("large", 20)
			r.Close()
			path := blobBlocks(t, r.dir)[0].Path
			if c.early {
				edit(t, path, c.damage)
			}
			s, err := c.start(r.dir, 0, quiet)
			harness.Must(t, err)
			defer s.Close()
			if !c.early {
				r = attach(t, s)
				edit(t, path, c.damage)
				r.has("large", blob)
			}
			select {
			case damage := <-s.Failed():
				if !damage.Has(streams.Blobs) {
					t.Errorf("it stopped for %v", damage)
				}
			case <-harness.Context(t).Done():
				t.Fatal("the server went on")
			}
			if kept, _ := filepath.Glob(filepath.Join(r.dir, "damaged/*/jetstream/*/streams/*/msgs/1.blk")); !c.early && len(kept) != 1 {
				t.Error("the block was cut, and not kept")
			}
			if _, err := Start(r.dir, 0, quiet); !errors.Is(err, events.ErrCorrupt) {
				t.Errorf("the next start: %v", err)
			}
		})
	}
}

func TestCompactionFreesWhatTheServerWouldNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	unlock, err := Lock(dir)
	harness.Must(t, err)
	defer unlock()
	r := run(t, dir)
	ctx := harness.Context(t)
	// Every block stays more than half live. The last message is among the dead.
	kept := map[string]events.Blob{}
	for i := range 25 {
		session := fmt.Sprint("s", i)
		kept[session] = r.put(session, 1)
	}
	for i := 0; i < 25; i += 3 {
		session := fmt.Sprint("s", i)
		harness.Must(t, r.Erase(ctx, session, 0))
		delete(kept, session)
	}
	check := func(r *running) {
		t.Helper()
		for session, blob := range kept {
			if !r.has(session, blob) {
				t.Fatalf("%s was lost", session)
			}
		}
		kept["new"] = r.put("new", 1)
		extents, err := readExtents(r.nats.Load())
		harness.Must(t, err)
		if e := extents["BELAY_BLOBS"]; e.LastSeq != 26 || e.Messages != 17 {
			t.Errorf("the stream has %d messages, up to %d", e.Messages, e.LastSeq)
		}
		delete(kept, "new")
	}

	// A kill leaves the first blocks rewritten and the rest as they were.
	r.record()
	before := r.crash()
	after := r.crash()
	_, err = Compact(after, quiet)
	harness.Must(t, err)
	for _, later := range blobBlocks(t, before)[1:] {
		harness.Must(t, copyFile(later.Path, blocks.FolderOf(after, "BELAY_BLOBS").Block(later.Index).Path))
	}
	check(run(t, after))

	freed, err := RequestCompaction(ctx, r.nc, dir)
	if err != nil || freed < 9<<19 {
		t.Fatalf("freed %d bytes: %v", freed, err)
	}
	check(run(t, r.crash()))
	check(r)
}

// A real full disk needs root to make, so test/damage has those under the interop tag.
func TestAFailedWriteRestartsTheServerUnderItsClients(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	before := r.put("before", 1)
	outside, err := nats.Connect(r.URL, nats.Token(r.Token), nats.ReconnectWait(time.Millisecond), nats.MaxReconnects(-1))
	harness.Must(t, err)
	defer outside.Close()

	r.nats.Load().Errorf("Filestore [BELAY_BLOBS] Critical write error: write 1.blk: no space left on device")
	if err := r.Disk().Err(); outside.Stats().Reconnects == 0 && r.faults.has("BELAY_BLOBS") && !errors.Is(err, events.ErrStoreFull) {
		t.Errorf("the disk: %v", err)
	}
	harness.Eventually(t, "a client to find the server again", func() bool { return outside.Stats().Reconnects > 0 })
	if after := r.put("after", 1); !r.has("before", before) || !r.has("after", after) || r.Disk().Err() != nil {
		t.Errorf("after the restart, the disk: %v", r.Disk().Err())
	}
}

func TestClosedConnectionsAreForgotten(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	ns := r.nats.Load()
	open := ns.NumClients()
	for range 20 {
		nc, err := r.Connect("runner")
		harness.Must(t, err)
		nc.Close()
	}
	harness.Eventually(t, "the connections to close", func() bool { return ns.NumClients() <= open })
	closed, err := ns.Connz(&server.ConnzOptions{State: server.ConnClosed})
	harness.Must(t, err)
	if len(closed.Conns) > 1 {
		t.Errorf("the server remembers %d closed connections", len(closed.Conns))
	}
}

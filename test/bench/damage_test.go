package bench

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	store "github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// BenchmarkLedger sets a turn against one of a build that keeps no ledger. The
// ledger's work comes now and then, so it is the mean that shows it.
func BenchmarkLedger(b *testing.B) {
	measure := func(b *testing.B, with, without *stand) {
		turn := turnOf(with.sessions(b, "instant", 1)[0])
		bare := turnOf(without.sessions(b, "instant", 1)[0])
		var got, base samples
		for b.Loop() {
			for range 20 {
				got.time(b, 150, turn)
				base.time(b, 300, bare)
				got.time(b, 150, turn)
			}
		}
		report(b, "turn", got, base)
		b.ReportMetric(got.mean()/base.mean(), "mean/baseline")
	}
	b.Run("embedded", func(b *testing.B) {
		without := harness.New(b, "")
		without.Program = harness.Mutant(b, "./cmd/belay", harness.Edit{
			File: "internal/server/embedded/embedded.go",
			From: "	s.recorder.dataDir = dir\n",
			To:   "	s.recorder.dataDir = dir\n	s.recorder.off = true\n",
		})
		measure(b, embedded(b), up(b, without))
	})
	b.Run("three-nodes", func(b *testing.B) {
		without := harness.Mutant(b, "./cmd/owner", harness.Edit{
			File: "internal/server/guard.go",
			From: "g.store = store\n\tif g.embedded != nil {",
			To:   "g.store = store\n\tif g.embedded == nil {\nreturn\n} else {",
		})
		measure(b, threeNodes(b), clusterFrom(b, without, ""))
	})
}

func (s samples) mean() float64 {
	var sum time.Duration
	for _, d := range s {
		sum += d
	}
	return sum.Seconds() / float64(len(s))
}

// BenchmarkStartAfterCrash sets the check of a store against one reading of it
// through NATS, and against the whole of a start.
func BenchmarkStartAfterCrash(b *testing.B) {
	dir := b.TempDir()
	rig.Fill(b, dir, func(s *streams.Store) {
		harness.Must(b, each(400, 16, func(i int) error { return fillLog(b, s, fmt.Sprint("s", i), 1000) }))
	})
	var checks, starts, reads samples
	var checkedBytes float64
	for b.Loop() {
		for range 3 {
			size := dropIndexes(b, dir)
			before := bytesRead(b)
			began := time.Now()
			damage, err := store.Inspect(dir, false)
			checks = append(checks, time.Since(began))
			harness.Must(b, cmp.Or(err, damage.Err()))
			checkedBytes = (bytesRead(b) - before) / size
			b.ReportMetric(size/1e6, "store-MB")

			began = time.Now()
			server, err := store.Start(dir, 0, slog.New(slog.DiscardHandler))
			starts = append(starts, time.Since(began))
			harness.Must(b, err)
			reads.time(b, 1, func(ctx context.Context) error { return readLog(ctx, server) })
			server.Close()
		}
	}
	report(b, "check", checks, reads)
	b.ReportMetric(starts.percentile(50), "start-p50-ms")
	b.ReportMetric(checkedBytes, "bytes-read/store")
}

func fillLog(b *testing.B, s *streams.Store, session string, commits int) error {
	var last streams.Record
	text := events.Chunk{Kind: events.PartText, Text: strings.Repeat("word ", 120)}
	for seq := range uint64(commits) {
		c := events.Commit{MinWriter: 1, Session: session, Holder: "bench", Prev: last.Hash}
		c.Events = []events.Event{events.NewEvent(seq+1, 1, time.Now().UTC(), text)}
		var err error
		if last, err = s.Append(b.Context(), last.Position, last.Inbox, c); err != nil {
			return err
		}
	}
	return nil
}

// dropIndexes leaves the server to rebuild them, as a crash does, and returns the size of the store.
func dropIndexes(b *testing.B, dir string) (bytes float64) {
	harness.Must(b, filepath.Walk(filepath.Join(dir, "jetstream"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == "index.db" {
			return os.Remove(path)
		}
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return err
	}))
	return bytes
}

var readCharacters = regexp.MustCompile(`rchar: (\d+)`)

func bytesRead(b *testing.B) float64 {
	counters, err := os.ReadFile("/proc/self/io")
	harness.Must(b, err)
	n, _ := strconv.ParseFloat(string(readCharacters.FindSubmatch(counters)[1]), 64)
	return n
}

// readLog decodes nothing.
func readLog(ctx context.Context, server *store.Server) error {
	nc, err := server.Connect("bench")
	if err != nil {
		return err
	}
	defer nc.Close()
	s, err := streams.New(nc, harness.Patience)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, err := range s.Survey(ctx, "", func(float64) {}) {
		if err != nil {
			return err
		}
	}
	return nil
}

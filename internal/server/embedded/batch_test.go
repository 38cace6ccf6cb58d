package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/test/rig/harness"
)

// sendInBatch sends message n of a batch to the inbox, and waits until the server has taken it.
func (r *running) sendInBatch(n int, last bool) {
	r.t.Helper()
	header := nats.Header{"Nats-Batch-Id": {"one"}, "Nats-Batch-Sequence": {fmt.Sprint(n)}}
	if last {
		header.Set("Nats-Batch-Commit", "1")
	}
	msg := &nats.Msg{Subject: fmt.Sprint("belay.in.p.s", n), Header: header, Data: []byte(fmt.Sprint("batched ", n))}
	_, err := r.nc.RequestMsgWithContext(harness.Context(r.t), msg)
	harness.Must(r.t, err)
}

func TestAPowerCutInMidBatchIsNoDamage(t *testing.T) {
	t.Parallel()
	r := run(t, t.TempDir())
	_, err := r.nc.Request("belay.in.p.before", []byte("acknowledged"), harness.Patience)
	harness.Must(t, err)
	r.freeze()
	for n := 1; n <= 4; n++ {
		r.sendInBatch(n, false)
	}
	inbox := blocks.FolderOf(r.dir, "BELAY_INBOX")
	harness.Eventually(t, "the staged copy", func() bool { return inbox.StagedBatches()["one"] })
	staging := func(dir string) string { return filepath.Join(blocks.FolderOf(dir, "BELAY_INBOX").Path, "batches") }
	staged := r.crash()
	r.sendInBatch(5, true)

	// cut is the folder with one record never written, and without the batch's last.
	cut := func(unwritten string, inMidBatch bool) string {
		dir := r.crash()
		harness.Must(t, os.RemoveAll(staging(dir)))
		if inMidBatch {
			harness.Must(t, os.CopyFS(staging(dir), os.DirFS(staging(staged))))
		}
		block := blocks.FolderOf(dir, "BELAY_INBOX").Block(1)
		edit(t, block.Path, func(data []byte) []byte {
			end := 0
			block.Parse(bytes.Clone(data), func(record blocks.Record) {
				if bytes.Contains(record.Bytes, []byte(unwritten)) {
					clear(data[record.Offset:][:len(record.Bytes)])
				}
				end = record.Offset
			})
			return data[:end]
		})
		return dir
	}

	dir := cut("batched 2", true)
	var log strings.Builder
	s, err := Start(dir, 0, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	harness.Must(t, err)
	again := attach(t, s)
	backlog, err := again.Backlog(t.Context(), "p")
	again.Close()
	if err != nil || len(backlog) != 4 || exists(staging(dir)) || log.Len() > 0 {
		t.Errorf("the inboxes are %v, %v, and the start logged %q", backlog, err, &log)
	}
	run(t, dir).Close()

	for name, dir := range map[string]string{
		"a batch that was finished": cut("batched 2", false),
		"a message before a batch":  cut("acknowledged", true),
	} {
		if _, err := Start(dir, 0, quiet); !errors.Is(err, events.ErrCorrupt) {
			t.Errorf("a hole in %s: %v", name, err)
		}
	}
}

package blocks

import (
	"bytes"
	"os"
	"path/filepath"
)

// The server writes an atomic batch twice: to a small store of its own, which it
// syncs, and then to the stream, which it syncs after the last message. Only then
// does it answer or show any of them, and remove the staged copy.
func (f Folder) stagingDir() string { return filepath.Join(f.Path, "batches") }

// StagedBatches has the ids of the batches that the server had not finished with.
// One that cannot be read is left out, for the server had not begun to store it.
func (f Folder) StagedBatches() map[string]bool {
	ids := map[string]bool{}
	entries, _ := os.ReadDir(f.stagingDir())
	for _, entry := range entries {
		block := Folder{Stream: entry.Name(), Path: filepath.Join(f.stagingDir(), entry.Name())}.Block(1)
		data, _ := os.ReadFile(block.Path)
		if first, ok := parseRecord(block.hash(), data); ok && first.Batch() != "" {
			ids[first.Batch()] = true
		}
	}
	return ids
}

// DropStagedBatches keeps the server from storing the rest of a batch when it starts.
func (f Folder) DropStagedBatches() error { return os.RemoveAll(f.stagingDir()) }

// Batch is the id of the atomic batch that the message came in, or empty.
func (r Record) Batch() string {
	_, rest, _ := bytes.Cut(r.header, []byte("\r\nNats-Batch-Id: "))
	id, _, _ := bytes.Cut(rest, []byte("\r\n"))
	return string(id)
}

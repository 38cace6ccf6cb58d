package blocks_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// realBlock is written by a real server: three messages, and a tombstone for the second.
func realBlock(t testing.TB) (blocks.Block, []byte) {
	dir := t.TempDir()
	rig.Fill(t, dir, func(store *streams.Store) {
		for _, session := range []string{"one", "two", "three"} {
			_, err := store.PutBlob(t.Context(), session, []byte("1 line\r\n\r\nand another"))
			harness.Must(t, err)
		}
		harness.Must(t, store.Erase(t.Context(), "two", 0))
	})
	folder := blocks.FolderOf(dir, "BELAY_BLOBS")
	all, err := folder.Blocks()
	harness.Must(t, err)
	data, err := os.ReadFile(all[0].Path)
	harness.Must(t, err)
	if metadata, err := folder.Metadata(); err != nil || streams.Incarnation(metadata) == "" {
		t.Fatalf("the stream's metadata is %v: %v", metadata, err)
	}
	if !folder.IndexCovers(data[len(data)-8:]) || folder.IndexCovers(make([]byte, 8)) {
		t.Fatal("the index of a server that stopped tidily covers its last record, and no other")
	}
	return all[0], data
}

func parse(block blocks.Block, data []byte) (records []blocks.Record, gaps []blocks.Gap) {
	gaps = block.Parse(data, func(r blocks.Record) { records = append(records, r) })
	return records, gaps
}

func TestReadsAndWritesWhatTheServerDoes(t *testing.T) {
	block, data := realBlock(t)
	records, gaps := parse(block, data)
	if len(records) != 4 || len(gaps) != 0 || !bytes.HasPrefix(records[2].Subject, []byte("belay.blob.three.")) {
		t.Fatalf("records %v, gaps %v", records, gaps)
	}
	tombstone := records[3]
	own := block.AppendTombstone(nil, 2, records[1].Time)
	if tombstone.Kind != blocks.Tombstone || !bytes.Equal(own, tombstone.Bytes) {
		t.Errorf("the server's tombstone is %x, and ours %x", tombstone.Bytes, own)
	}
}

func TestEveryFlippedBitCostsJustItsOwnRecord(t *testing.T) {
	block, data := realBlock(t)
	whole, _ := parse(block, data)
	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		hit := whole[slices.IndexFunc(whole, func(r blocks.Record) bool { return bit/8 < r.Offset+len(r.Bytes) })]
		records, gaps := parse(block, flipped)
		if len(records) != 3 || len(gaps) != 1 || gaps[0].Offset != hit.Offset || gaps[0].Length != len(hit.Bytes) {
			t.Fatalf("bit %d of byte %d, in the record at %d: %d records, gaps %v", bit%8, bit/8, hit.Offset, len(records), gaps)
		}
	}
}

func TestEveryCutLooksUnfinished(t *testing.T) {
	block, data := realBlock(t)
	for length := range len(data) {
		// After a power cut, some file systems fill the rest with zeros.
		for _, cut := range [][]byte{data[:length], append(slices.Clone(data[:length]), make([]byte, 4096)...)} {
			if _, gaps := parse(block, cut); len(gaps) > 1 || len(gaps) == 1 && !gaps[0].Unfinished {
				t.Fatalf("cut at %d of %d: gaps %v", length, len(cut), gaps)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	block, data := realBlock(f)
	f.Add(data)
	f.Add(data[7:])
	f.Fuzz(func(t *testing.T, data []byte) {
		records, gaps := parse(block, data)
		covered := 0
		for _, r := range records {
			covered += len(r.Bytes)
		}
		for _, g := range gaps {
			covered += g.Length
		}
		if covered != len(data) {
			t.Errorf("records and gaps cover %d bytes of %d", covered, len(data))
		}
	})
}

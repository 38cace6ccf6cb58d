package embedded

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

// scan is what one reading of a stream's files found.
type scan struct {
	streams.Stream
	folder blocks.Folder
	was    entry // in the ledger

	configured   bool // the server will find the stream
	incarnation  string
	blocks       []scannedBlock // those that are not empty
	last         version        // the highest sequence in any record
	lastChecksum []byte
	tail         position  // the end of the last sound record
	atLedgerSeq  time.Time // of the message at the ledger's last sequence

	// staged has the batches that the server had not finished with, and
	// lastUnstaged is the place of the last record that is not theirs.
	staged       map[string]bool
	lastUnstaged position

	// seqs has the messages of a stream that keeps them all, and versions those of
	// one that keeps the latest on each subject. Removed ones are among them.
	seqs     []uint64
	versions map[string][]version
	// tombstones says of each whether it lies before the ledger's tail.
	tombstones map[uint64]bool
}

// version is one message on a subject.
type version struct {
	seq  uint64
	time int64
}

type scannedBlock struct {
	blocks.Block
	gaps []gap
}

type gap struct {
	blocks.Gap
	after version // the last message before it
	next  uint64  // the sequence of the first message after it, or zero
}

// scanStream reads each block once, into buffer, and changes nothing.
func scanStream(dataDir string, stream streams.Stream, was entry, depth depth, buffer *bytes.Buffer) (*scan, error) {
	s := &scan{
		Stream:     stream,
		folder:     blocks.FolderOf(dataDir, stream.Name),
		was:        was,
		versions:   map[string][]version{},
		tombstones: map[uint64]bool{},
	}
	metadata, err := s.folder.Metadata()
	if err != nil && !errors.Is(err, blocks.ErrNoConfig) {
		return nil, err
	}
	s.configured = err == nil
	s.incarnation = streams.Incarnation(metadata)
	s.staged = s.folder.StagedBatches()

	all, err := s.folder.Blocks()
	if err != nil {
		return nil, err
	}
	if depth == lastBlocks {
		all = all[max(len(all)-1, 0):]
	}
	for _, block := range all {
		err := readInto(buffer, block.Path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a running server has just removed it
		}
		if err != nil {
			return nil, err
		}
		if buffer.Len() > 0 {
			s.addBlock(block, buffer.Bytes())
		}
	}
	return s, nil
}

func readInto(buffer *bytes.Buffer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer.Reset()
	_, err = buffer.ReadFrom(file)
	return err
}

func (s *scan) addBlock(block blocks.Block, data []byte) {
	before := s.last
	var last blocks.Record
	gaps := block.Parse(data, func(r blocks.Record) {
		s.addRecord(block, r)
		last = r
	})
	if last.Bytes != nil {
		s.lastChecksum = bytes.Clone(last.Checksum())
		s.tail = position{Block: block.Index, Offset: last.Offset + len(last.Bytes)}
	}
	s.blocks = append(s.blocks, scannedBlock{Block: block, gaps: placeGaps(block, data, gaps, before)})
}

func (s *scan) addRecord(block blocks.Block, r blocks.Record) {
	v := version{seq: r.Seq, time: r.Time}
	if r.Seq > s.last.seq {
		s.last = v
	}
	if len(s.staged) > 0 && !s.staged[r.Batch()] {
		s.lastUnstaged = position{Block: block.Index, Offset: r.Offset}
	}
	switch {
	case r.Kind == blocks.Tombstone:
		recorded := position{Block: block.Index, Offset: r.Offset}.before(s.was.Tail)
		s.tombstones[r.Seq] = s.tombstones[r.Seq] || recorded
		return
	case r.Kind == blocks.Erased:
		return
	case s.LatestOnly:
		s.versions[string(r.Subject)] = append(s.versions[string(r.Subject)], v)
	default:
		s.seqs = append(s.seqs, r.Seq)
	}
	if r.Seq == s.was.LastSeq {
		s.atLedgerSeq = time.Unix(0, r.Time)
	}
}

// placeGaps finds the messages on either side of each gap.
func placeGaps(block blocks.Block, data []byte, found []blocks.Gap, before version) []gap {
	if len(found) == 0 {
		return nil
	}
	gaps := make([]gap, len(found))
	for i, g := range found {
		gaps[i] = gap{Gap: g}
	}
	placed := 0
	block.Parse(data, func(r blocks.Record) {
		if r.Kind != blocks.Message {
			return
		}
		for ; placed < len(gaps) && gaps[placed].Offset < r.Offset; placed++ {
			gaps[placed].after = before
			gaps[placed].next = r.Seq
		}
		before = version{seq: r.Seq, time: r.Time}
	})
	for i := placed; i < len(gaps); i++ {
		gaps[i].after = before
	}
	return gaps
}

// torn reports whether the gap is only a write that a crash cut short.
func (s *scan) torn(block scannedBlock, g gap) bool {
	if g.Unfinished && block.Index == s.blocks[len(s.blocks)-1].Index {
		return true
	}
	// A batch is synced only at its end, so a power cut may leave any parts of it, in more than one block.
	at := position{Block: block.Index, Offset: g.Offset}
	return len(s.staged) > 0 && !at.before(s.lastUnstaged) && !at.before(s.was.Tail)
}

// held counts the messages to compare with the ledger's count. It errs upwards.
func (s *scan) held() uint64 {
	var count uint64
	for _, seq := range s.seqs {
		if seq <= s.was.LastSeq && !s.tombstones[seq] {
			count++
		}
	}
	for _, versions := range s.versions {
		if !s.tombstones[versions[len(versions)-1].seq] {
			count++
		}
	}
	return count
}

func (s *scan) hasTombstone(seq uint64) bool {
	_, found := s.tombstones[seq]
	return found
}

// revenants are the messages that the server would wrongly bring back.
//
// It writes no tombstone for a message that a newer one replaces. If the newer
// one is then purged, and the server has to rebuild its index, it finds the older
// one alone on its subject. A revoked token would be live again after a kill -9.
func (s *scan) revenants() []version {
	var all []version
	for _, versions := range s.versions {
		if !s.hasTombstone(versions[len(versions)-1].seq) {
			continue
		}
		for _, v := range versions {
			if !s.hasTombstone(v.seq) {
				all = append(all, v)
			}
		}
	}
	return all
}

// live reports whether the record is a message that has not been removed.
func (s *scan) live(r blocks.Record) bool {
	if r.Kind != blocks.Message || s.hasTombstone(r.Seq) {
		return false
	}
	versions := s.versions[string(r.Subject)]
	return len(versions) == 0 || versions[len(versions)-1].seq == r.Seq
}

package embedded

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/streams"
)

// ledger says what the authoritative streams should hold. It is a file in the
// data folder, and never speaks of anything that is not yet on disk.
//
// A stream's last sequence and its tail only move forwards, so they can be held
// against it however old the ledger is. Its count of messages falls with each
// purge, so that is held against it only while the stream has a seal: an empty
// file that is made after the count is written, and removed before any purge
// begins. Seals lie in a folder that every NATS server empties when it starts,
// so they do not outlast a spell under a release that keeps no ledger.
type ledger struct {
	// Serial rises with each writing.
	Serial  uint64           `json:"serial"`
	Streams map[string]entry `json:"streams"`

	// newest says that no later writing can have been lost.
	newest bool
	// unreadable says that the file is there, and neither slot can be read.
	unreadable bool
	// turns is the third slot, which only has last sequences.
	turns map[string]entry
}

type entry struct {
	streams.Extent
	// Tail is where the stream's files end. A purge moves it, and no sequence.
	Tail position `json:"tail"`

	// turn is where the last turn that was noted began.
	turn streams.Extent
}

// position is a place in a stream's blocks.
type position struct {
	Block  uint32 `json:"block"`
	Offset int    `json:"offset"`
}

func (p position) before(other position) bool {
	return cmp.Or(cmp.Compare(p.Block, other.Block), cmp.Compare(p.Offset, other.Offset)) < 0
}

func ledgerPath(dataDir string) string { return filepath.Join(dataDir, "ledger") }

func sealPath(dataDir, stream string) string {
	return filepath.Join(dataDir, "jetstream", ".snap-staging", stream+".seal")
}

// The file has two slots of a fixed size, which are written in turn. So a torn
// write leaves the one before, and writing needs no free space. A slot is a
// checksum, a length and JSON. A third slot is for [Server.NoteTurn].
const (
	slotSize   = 16 << 10
	slotPrefix = 8
)

// readLedger returns an empty ledger if there is none.
func readLedger(dataDir string) (ledger, error) {
	data, err := os.ReadFile(ledgerPath(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return ledger{}, nil
	}
	if err != nil {
		return ledger{}, err
	}
	best, firstOK := decodeSlot(data[:min(slotSize, len(data))])
	second, secondOK := decodeSlot(data[min(slotSize, len(data)):])
	if second.Serial > best.Serial {
		best = second
	}
	best.newest = firstOK && secondOK
	best.unreadable = !firstOK && !secondOK
	third, _ := decodeSlot(data[min(2*slotSize, len(data)):])
	best.turns = third.Streams
	return best, nil
}

func decodeSlot(slot []byte) (ledger, bool) {
	if len(slot) < slotPrefix {
		return ledger{}, false
	}
	length := int64(binary.LittleEndian.Uint32(slot[4:]))
	if length > int64(len(slot)-slotPrefix) {
		return ledger{}, false
	}
	body := slot[slotPrefix : slotPrefix+length]
	var l ledger
	if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(slot) || json.Unmarshal(body, &l) != nil {
		return ledger{}, false
	}
	return l, true
}

func (l ledger) slot() []byte {
	body := plain.JSON(l)
	slot := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
	slot = binary.LittleEndian.AppendUint32(slot, uint32(len(body)))
	return append(slot, body...)
}

// create writes the whole file anew.
func (l ledger) create(dataDir string) error {
	data := make([]byte, 3*slotSize)
	copy(data, l.slot())
	copy(data[slotSize:], l.slot())
	return replaceFile(ledgerPath(dataDir), data)
}

// overwrite writes the slot whose turn it is.
func (l ledger) overwrite(dataDir string) error {
	file, err := os.OpenFile(ledgerPath(dataDir), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return l.create(dataDir)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(l.slot(), int64(l.Serial%2)*slotSize)
	return cmp.Or(err, file.Sync(), file.Close())
}

// turnNotes is what the third slot holds.
type turnNotes struct {
	mu   sync.Mutex
	last map[string]entry // by stream
}

// NoteTurn puts in the ledger, at once, the sequence of a commit that starts a
// turn. That is the commit whose loss would run a prompt again, and it need not
// wait for the next writing. It is not synced, so it costs next to nothing and
// outlasts any crash of the process, though not a power cut.
func (s *Server) NoteTurn(stream string, seq uint64) {
	s.turns.mu.Lock()
	defer s.turns.mu.Unlock()
	if s.turns.last == nil {
		s.turns.last = map[string]entry{}
	}
	if seq <= s.turns.last[stream].LastSeq {
		return
	}
	s.turns.last[stream] = entry{Extent: streams.Extent{LastSeq: seq, LastTime: time.Now().UTC()}}
	// If this fails, the next writing of the ledger covers the commit.
	if file, err := os.OpenFile(ledgerPath(s.dir), os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteAt(ledger{Streams: s.turns.last}.slot(), 2*slotSize)
		_ = file.Close()
	}
}

// entryOf is the most that the ledger knows of a stream.
func (l ledger) entryOf(stream string) entry {
	e := l.Streams[stream]
	e.turn = l.turns[stream].Extent
	return e
}

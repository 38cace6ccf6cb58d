// Package blocks reads and rewrites the files in which a NATS server keeps a
// stream's messages, with no server running on them.
//
// The server has no way to look without touching: when it opens a block with a
// bad record it cuts the file there, good records and all, and goes on. So
// Belay looks first. The layout is that of nats-server's filestore.go, without
// compression or encryption, which Belay's streams never have. This package's
// tests hold it to files that the real server writes and reads.
package blocks

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/minio/highwayhash"
)

// A record is, with all numbers little-endian:
//
//	length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] body checksum(8)
//
// The checksum covers everything but the three lengths.
const (
	prefixSize   = 22
	checksumSize = 8
	emptySize    = prefixSize + checksumSize

	hasHeaderBit = 1 << 31 // of the length
	erasedBit    = 1 << 63 // of the sequence
	tombstoneBit = 1 << 62 // of the sequence
)

// Kind says what a record is.
type Kind int

const (
	// Message is a stored message, unless a tombstone or a successor has removed it.
	Message Kind = iota
	// Tombstone says that the message with its sequence has been removed.
	Tombstone
	// Erased keeps the place of a message that was wiped.
	Erased
)

// Record is one entry of a block. Its slices point into the block's bytes.
type Record struct {
	Kind    Kind
	Seq     uint64
	Time    int64 // in nanoseconds since 1970
	Subject []byte
	Offset  int
	Bytes   []byte // the whole record

	header []byte
}

// Gap is a stretch of a block that holds no sound record.
type Gap struct {
	Offset, Length int
	// Unfinished says that it could be a write that a crash cut short: it ends the
	// block, and is either the start of a record or space that was never filled.
	Unfinished bool
}

func newHash(key string) hash.Hash64 {
	sum := sha256.Sum256([]byte(key))
	h, _ := highwayhash.New64(sum[:]) // the key has the right length
	return h
}

// Parse gives visit every sound record of the block's bytes, those after a gap included.
func (b Block) Parse(data []byte, visit func(Record)) (gaps []Gap) {
	h := b.hash()
	for offset := 0; offset < len(data); {
		if r, ok := parseRecord(h, data[offset:]); ok {
			r.Offset = offset
			visit(r)
			offset += len(r.Bytes)
			continue
		}
		gap := Gap{Offset: offset, Length: 1 + nextRecord(h, data[offset+1:])}
		gap.Unfinished = offset+gap.Length == len(data) && unfinished(data[offset:])
		gaps = append(gaps, gap)
		offset += gap.Length
	}
	return gaps
}

func recordLength(data []byte) int { return int(binary.LittleEndian.Uint32(data) &^ hasHeaderBit) }

func unfinished(tail []byte) bool {
	return len(tail) < emptySize || recordLength(tail) > len(tail) || bytes.HasSuffix(tail, make([]byte, checksumSize))
}

// nextRecord returns the offset of the first sound record, or the length of data.
func nextRecord(h hash.Hash64, data []byte) int {
	for offset := 0; offset+emptySize <= len(data); offset++ {
		if !plausible(data[offset:]) {
			continue
		}
		if _, ok := parseRecord(h, data[offset:]); ok {
			return offset
		}
	}
	return len(data)
}

// plausible spares a search the checksum of nearly every place that is not a record.
func plausible(data []byte) bool {
	length := recordLength(data)
	seq := binary.LittleEndian.Uint64(data[4:]) &^ (erasedBit | tombstoneBit)
	time := binary.LittleEndian.Uint64(data[12:])
	modern := time>>60 >= 1 && time>>60 <= 3 // from 2006 to 2116
	return seq < 1<<48 && (length == emptySize || length < 2<<20 && modern)
}

// parseRecord reads the record that data begins with.
func parseRecord(h hash.Hash64, data []byte) (Record, bool) {
	if len(data) < emptySize {
		return Record{}, false
	}
	length := recordLength(data)
	subjectEnd := prefixSize + int(binary.LittleEndian.Uint16(data[20:]))
	if length > len(data) || subjectEnd > length-checksumSize {
		return Record{}, false
	}
	subject := data[prefixSize:subjectEnd]
	content := data[subjectEnd : length-checksumSize]
	var header []byte
	if binary.LittleEndian.Uint32(data)&hasHeaderBit != 0 {
		if !headerFits(content) {
			return Record{}, false
		}
		header = content[4:][:binary.LittleEndian.Uint32(content)]
		content = content[4:]
	}
	h.Reset()
	h.Write(data[4:20])
	h.Write(subject)
	h.Write(content)
	if h.Sum64() != binary.LittleEndian.Uint64(data[length-checksumSize:]) {
		return Record{}, false
	}

	seq := binary.LittleEndian.Uint64(data[4:])
	r := Record{
		Seq:     seq &^ (erasedBit | tombstoneBit),
		Time:    int64(binary.LittleEndian.Uint64(data[12:])),
		Subject: subject,
		Bytes:   data[:length],
		header:  header,
	}
	if seq&tombstoneBit != 0 {
		r.Kind = Tombstone
	} else if seq&erasedBit != 0 || seq == 0 {
		r.Kind = Erased
	}
	return r, true
}

// headerFits checks the header's length, which no checksum covers, against the blank line that ends it.
func headerFits(content []byte) bool {
	const blankLine = "\r\n\r\n"
	if len(content) < 4 {
		return false
	}
	end := bytes.Index(content[4:], []byte(blankLine))
	return end >= 0 && end+len(blankLine) == int(binary.LittleEndian.Uint32(content))
}

// AppendTombstone adds to data the record that, in this block, removes a message.
func (b Block) AppendTombstone(data []byte, seq uint64, time int64) []byte {
	data = binary.LittleEndian.AppendUint32(data, emptySize)
	start := len(data)
	data = binary.LittleEndian.AppendUint64(data, seq|tombstoneBit)
	data = binary.LittleEndian.AppendUint64(data, uint64(time))
	h := b.hash()
	h.Write(data[start:])
	data = binary.LittleEndian.AppendUint16(data, 0)
	return h.Sum(data)
}

// Filter returns the sound records of the block's bytes that keep accepts.
func (b Block) Filter(data []byte, keep func(Record) bool) []byte {
	var kept []byte
	b.Parse(data, func(r Record) {
		if keep(r) {
			kept = append(kept, r.Bytes...)
		}
	})
	return kept
}

package streams

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// The receipt index says where in the log each evicted receipt is. It is a list,
// in the order of eviction, of a key and a seq of eight bytes each. Full pages of
// it never change. The head has the list's length, its watermark, and then the
// entries after the last full page, so one write indexes a batch of receipts.
const (
	entryBytes  = 16
	pageEntries = 2048
	pageBytes   = pageEntries * entryBytes
)

// ErrIndexBehind says that the receipt index lacks earlier evictions, and must
// be filled from the log before later ones are added.
var ErrIndexBehind = errors.New("the receipt index is behind the log")

func receiptPrefix(session string) string { return "belay.rcpt." + session + "." }

func pageSubject(session string, page uint64) string {
	return receiptPrefix(session) + "page." + strconv.FormatUint(page, 10)
}

// ReceiptKey is an admission's key in the index. Two may share one.
func ReceiptKey(admission string) uint64 {
	sum := sha256.Sum256([]byte(admission))
	return binary.BigEndian.Uint64(sum[:])
}

// IndexEntry names the event that holds a receipt.
type IndexEntry struct{ Key, Seq uint64 }

type indexHead struct {
	count    uint64 // of all entries
	tail     []byte // the entries after the last full page
	revision uint64
}

func (s *Store) indexHead(ctx context.Context, session string) (indexHead, error) {
	if err := checkTokens(session); err != nil {
		return indexHead{}, err
	}
	m, err := s.last(ctx, receiptStream, receiptPrefix(session)+"head")
	if m == nil {
		return indexHead{}, err
	}
	// A damaged head counts nothing, and is written again.
	head := indexHead{revision: m.seq}
	if len(m.data) < 8 {
		return head, nil
	}
	count := binary.BigEndian.Uint64(m.data)
	tail := m.data[8:]
	if uint64(len(tail)) == count%pageEntries*entryBytes {
		head.count = count
		head.tail = tail
	}
	return head, nil
}

// Indexed returns the session's watermark: how many of its evicted receipts,
// counting from the first, have been indexed.
func (s *Store) Indexed(ctx context.Context, session string) (uint64, error) {
	head, err := s.indexHead(ctx, session)
	return head.count, err
}

// IndexReceipts adds the receipts that were evicted after the first `after`.
// The head is written last, and only onto the one that was read first. Any
// writer derives the same pages from the log.
func (s *Store) IndexReceipts(ctx context.Context, session string, after uint64, receipts []events.Receipt) error {
	total := after + uint64(len(receipts))
	for {
		head, err := s.indexHead(ctx, session)
		switch {
		case err != nil || head.count >= total:
			return err
		case head.count < after:
			return ErrIndexBehind
		}
		tail := head.tail
		for _, r := range receipts[head.count-after:] {
			tail = binary.BigEndian.AppendUint64(tail, ReceiptKey(r.Admission))
			tail = binary.BigEndian.AppendUint64(tail, r.Seq)
		}
		for page := head.count / pageEntries; len(tail) >= pageBytes; page++ {
			if _, err := s.publish(ctx, pageSubject(session, page), nil, tail[:pageBytes]); err != nil {
				return err
			}
			tail = tail[pageBytes:]
		}
		data := append(binary.BigEndian.AppendUint64(nil, total), tail...)
		_, _, err = s.publishAfter(ctx, receiptStream, receiptPrefix(session)+"head", head.revision, nats.Header{}, data)
		if !errors.Is(err, ErrFenced) {
			return err
		}
	}
}

// ReceiptIndex reads the index, and gives each entry to visit. It returns how
// many there were. Those are the first that were evicted, with none left out:
// it stops at a page that has been lost.
func (s *Store) ReceiptIndex(ctx context.Context, session string, visit func(IndexEntry)) (count uint64, err error) {
	head, err := s.indexHead(ctx, session)
	for page := uint64(0); count < head.count; page++ {
		data := head.tail
		if page < head.count/pageEntries {
			m, err := s.last(ctx, receiptStream, pageSubject(session, page))
			if m == nil || len(m.data) != pageBytes {
				return count, err
			}
			data = m.data
		}
		for entry := range slices.Chunk(data, entryBytes) {
			visit(IndexEntry{Key: binary.BigEndian.Uint64(entry), Seq: binary.BigEndian.Uint64(entry[8:])})
			count++
		}
	}
	return count, err
}

package events

import (
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/belay/belay/internal/plain"
)

const (
	// Format is the commit format that this version writes, and the newest it reads.
	Format = 1
	// WriterVersion is this version's standing as a writer. It declines to
	// claim a session whose last commit demands a higher one.
	// Version 2 adopts a running turn, where version 1 marks it lost.
	// Version 3 knows remote runners.
	WriterVersion = 3
	// MaxCommit is the size, in bytes, that every commit stays under.
	MaxCommit = 512 << 10
)

// Commit is one or more events, stored together or not at all.
type Commit struct {
	// MinWriter is the least [WriterVersion] that may append after this commit.
	MinWriter int
	Session   string
	// Holder is the process incarnation that wrote the commit.
	Holder string
	// Prev is the Hash of the commit before, or empty for the first.
	Prev string
	// Events share one epoch and time, and have consecutive numbers.
	Events []Event
	// Hash is the SHA-256 of the commit's exact bytes.
	Hash string
}

type wireCommit struct {
	Format    int         `json:"format"`
	MinWriter int         `json:"min_writer"`
	Session   string      `json:"session"`
	Epoch     uint64      `json:"epoch"`
	Seq       uint64      `json:"seq"`
	Holder    string      `json:"holder"`
	Time      time.Time   `json:"time"`
	Prev      string      `json:"prev"`
	Events    []wireEvent `json:"events"`
}

// First is the commit's first event.
func (c Commit) First() Event { return c.Events[0] }

// Last is the commit's last event.
func (c Commit) Last() Event { return c.Events[len(c.Events)-1] }

// Tombstone returns the deletion that the commit records, if it is one.
func (c Commit) Tombstone() (SessionDeleted, bool) {
	if len(c.Events) == 0 {
		return SessionDeleted{}, false
	}
	deleted, ok := c.First().Body.(SessionDeleted)
	return deleted, ok
}

// Encode returns the bytes to store, and sets Hash to match them.
func (c *Commit) Encode() []byte {
	first := c.First()
	w := wireCommit{
		Format: Format, MinWriter: c.MinWriter, Session: c.Session, Epoch: first.Epoch, Seq: first.Seq,
		Holder: c.Holder, Time: first.Time, Prev: c.Prev, Events: make([]wireEvent, len(c.Events)),
	}
	for i, e := range c.Events {
		w.Events[i] = wireEvent{Type: e.Body.typeName(), Data: e.stored()}
	}
	data := plain.JSON(w)
	c.Hash = Digest(data)
	return data
}

// DecodeCommit reads a stored commit. It fails with [ErrNewerFormat] or [ErrCorrupt].
func DecodeCommit(data []byte) (Commit, error) {
	var w wireCommit
	if err := json.Unmarshal(data, &w); err != nil && w.Format <= Format {
		return Commit{}, ErrCorrupt.With("not a commit: %v", err)
	}
	switch {
	case w.Format > Format:
		return Commit{}, ErrNewerFormat.With("the log is in format %d and this Belay reads up to %d; upgrade it",
			w.Format, Format)
	case w.Format < 1 || w.Seq == 0 || len(w.Events) == 0:
		return Commit{}, ErrCorrupt.With("not a commit: it lacks a format, a seq or events")
	case w.Seq > math.MaxUint64-uint64(len(w.Events)):
		return Commit{}, ErrCorrupt.With("not a commit: its seq is out of range")
	}
	c := Commit{
		MinWriter: w.MinWriter, Session: w.Session, Holder: w.Holder, Prev: w.Prev,
		Events: make([]Event, len(w.Events)), Hash: Digest(data),
	}
	for i, stored := range w.Events {
		stored.Seq = w.Seq + uint64(i)
		stored.Epoch = w.Epoch
		stored.Time = w.Time
		e, err := stored.decode()
		if err == nil {
			err = checkWritable(e)
		}
		if err != nil {
			return Commit{}, ErrCorrupt.Wrap(err)
		}
		c.Events[i] = e
	}
	return c, nil
}

// checkWritable refuses what encoding/json reads but cannot write, which is a
// time in a zone such as +24:00. Whatever is folded must fit in a snapshot.
func checkWritable(e Event) error {
	if _, err := e.Time.MarshalText(); err != nil {
		return err
	}
	if _, onlyText := e.Body.(Chunk); onlyText {
		return nil
	}
	return json.NewEncoder(io.Discard).Encode(e.Body)
}

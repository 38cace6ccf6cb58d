package streams

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// A commit's headers hold stream positions. They are outside the hash chain,
// because a restore renumbers streams.
const (
	inboxHeader  = "Belay-Inbox"
	turnHeader   = "Belay-Turn"
	runnerHeader = "Belay-Runner"
	// keyHeader is reserved for the id of a key that encrypts the commit.
	keyHeader = "Belay-Key"
)

// Position is where a session stands in the streams after a commit.
type Position struct {
	// Log is the commit's sequence in its log stream, and the fence for the next.
	Log uint64 `json:"log"`
	// Inbox is the last command that the commit accounts for.
	Inbox Cursor `json:"inbox"`
	// Turn is the sequence of the latest commit that holds a condensed turn.
	Turn uint64 `json:"turn"`
	// Runner is zero if the session has none.
	Runner RunnerCursor `json:"runner,omitzero"`
}

// Record is a commit as the log holds it.
type Record struct {
	events.Commit
	Position
	// PrevTurn is Turn as it was before this commit.
	PrevTurn uint64
	Size     int
}

// Stray reports whether the message is not Belay's. Nothing but its Log is
// set. Readers pass over it, and it cannot break the chain.
func (r Record) Stray() bool { return len(r.Events) == 0 }

// Shard is the subject token, 00 to ff, under which a session's log is stored.
// Stored logs depend on this function: it can never change.
func Shard(session string) string { return events.Digest([]byte(session))[:2] }

func logSubject(session string) string { return "belay.log." + Shard(session) + "." + session }

// stray reports whether a message on a log's subject is not a commit. NATS lets
// anyone who may make requests have a reply sent to any subject, with no fence.
func stray(m *message) bool { return m.header.Get(inboxHeader) == "" }

func decodeRecord(m *message) (Record, error) {
	if stray(m) {
		return Record{Position: Position{Log: m.seq}}, nil
	}
	if m.header.Get(keyHeader) != "" {
		return Record{}, events.ErrNewerFormat.With("the log is encrypted, which this Belay cannot read; upgrade it")
	}
	commit, err := events.DecodeCommit(m.data)
	if err != nil {
		return Record{}, err
	}
	stream, seq, _ := strings.Cut(m.header.Get(inboxHeader), ":")
	inbox := Cursor{Stream: stream, Seq: number(seq)}
	prevTurn := number(m.header.Get(turnHeader))
	record := newRecord(commit, m.seq, inbox, prevTurn, len(m.data))
	runner, frame, _ := strings.Cut(m.header.Get(runnerHeader), ":")
	record.Runner = RunnerCursor{ID: runner, Frame: number(frame)}
	return record, nil
}

func newRecord(c events.Commit, seq uint64, inbox Cursor, prevTurn uint64, size int) Record {
	r := Record{Commit: c, Position: Position{Log: seq, Inbox: inbox, Turn: prevTurn}, PrevTurn: prevTurn, Size: size}
	if slices.ContainsFunc(c.Events, holdsTurn) {
		r.Turn = seq
	}
	return r
}

// OnTurnStart has note called for each commit that starts a turn, once it is
// stored and before [Store.Append] returns. Call it before the first append.
func (s *Store) OnTurnStart(note func(stream string, seq uint64)) { s.onTurnStart = note }

func startsTurn(e events.Event) bool {
	_, ok := e.Body.(events.TurnStarted)
	return ok
}

func isClaim(e events.Event) bool {
	_, ok := e.Body.(events.SessionClaimed)
	return ok
}

func holdsTurn(e events.Event) bool {
	_, ok := e.Turn()
	return ok
}

func commitHeader(at Position, inbox Cursor) nats.Header {
	header := nats.Header{
		inboxHeader: {inbox.Stream + ":" + strconv.FormatUint(inbox.Seq, 10)},
		turnHeader:  {strconv.FormatUint(at.Turn, 10)},
	}
	if at.Runner.ID != "" {
		header.Set(runnerHeader, at.Runner.ID+":"+strconv.FormatUint(at.Runner.Frame, 10))
	}
	return header
}

// number reads a sequence from a header. Anything else is zero, "none".
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// Append stores the commit that follows at, and with it the inbox cursor and
// at.Runner, which the caller moves on first. It returns [ErrFenced] if another
// writer has appended since. After any other error the commit may or may not be
// stored, and the caller must reread the log.
func (s *Store) Append(ctx context.Context, at Position, inbox Cursor, c events.Commit) (Record, error) {
	h, err := s.locate(ctx, c.Session)
	if err != nil {
		return Record{}, err
	}
	stream := h.log()
	data := c.Encode()
	if len(data) >= events.MaxCommit {
		return Record{}, events.ErrTooLarge.With("a commit of %d bytes is past the limit of %d",
			len(data), events.MaxCommit)
	}
	if slices.ContainsFunc(c.Events, isClaim) {
		if err := s.awaitWholeLog(ctx, streamNamed(stream), c); err != nil {
			return Record{}, err
		}
	}
	header := commitHeader(at, inbox)
	expect := at.Log
	for {
		seq, first, err := s.publishAfter(ctx, stream, logSubject(c.Session), expect, header, data)
		switch {
		case errors.Is(err, ErrFenced) && first != nil && stray(first):
			expect = first.seq // a stray message fences nobody
		case err != nil:
			return Record{}, err
		default:
			if s.onTurnStart != nil && slices.ContainsFunc(c.Events, startsTurn) {
				s.onTurnStart(stream, seq)
			}
			record := newRecord(c, seq, inbox, at.Turn, len(data))
			record.Runner = at.Runner
			return record, nil
		}
	}
}

// Head returns the session's last commit. Its Log is zero if there is none.
func (s *Store) Head(ctx context.Context, session string) (Record, error) {
	m, err := s.lastInLog(ctx, session)
	if m == nil {
		return Record{}, err
	}
	return decodeRecord(m)
}

// lastInLog reads the latest message on a log's subject, or nil.
func (s *Store) lastInLog(ctx context.Context, session string) (*message, error) {
	h, err := s.locate(ctx, session)
	if err != nil {
		return nil, err
	}
	return s.last(ctx, h.log(), logSubject(session))
}

// LastCommit is [Store.Head] that looks past stray messages.
func (s *Store) LastCommit(ctx context.Context, session string) (Record, error) {
	last, err := s.Head(ctx, session)
	if err != nil || last.Log == 0 || !last.Stray() {
		return last, err
	}
	last = Record{}
	for r, err := range s.Log(ctx, session, 0) {
		if err != nil {
			return Record{}, err
		}
		if !r.Stray() {
			last = r
		}
	}
	return last, nil
}

// Read returns the session's first commit at or after a log sequence. Its Log
// is zero if there is none.
func (s *Store) Read(ctx context.Context, session string, seq uint64) (Record, error) {
	for r, err := range s.Log(ctx, session, max(seq, 1)-1) {
		if err != nil || !r.Stray() {
			return r, err
		}
	}
	return Record{}, nil
}

// Log yields the session's commits after a log sequence, up to its head. An
// error is the last thing yielded.
func (s *Store) Log(ctx context.Context, session string, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		h, err := s.locate(ctx, session)
		if err != nil {
			yield(Record{}, err)
			return
		}
		for m, err := range s.scan(ctx, h.log(), logSubject(session), after) {
			var r Record
			if err == nil {
				r, err = decodeRecord(m)
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// Seek finds the commit that holds an event, by bisecting the stream up to a
// log sequence that is known to be at or after it.
func (s *Store) Seek(ctx context.Context, session string, event, upTo uint64) (Record, error) {
	low := uint64(1)
	high := upTo
	for low <= high {
		mid := low + (high-low)/2
		r, err := s.Read(ctx, session, mid)
		switch {
		case err != nil:
			return Record{}, err
		case r.Stray() || r.First().Seq > event:
			high = mid - 1
		case r.Last().Seq < event:
			low = r.Log + 1
		default:
			return r, nil
		}
	}
	return Record{}, events.ErrNotFound.With("session %s has no event %d", session, event)
}

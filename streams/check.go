package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// wholeRead says what [Store.readWhole] reads.
type wholeRead struct {
	stream Stream
	// subject is one subject, or empty for the whole stream.
	subject string
	// toEnd goes on past where the stream stood at the start, until nothing is
	// left. That is for a stream in which a rewritten entry moves to the end.
	toEnd bool
	// progress, if set, hears what share of the stream has been read.
	progress func(share float64)
}

// readWhole reads a stream from its start, and returns where it stood then. If
// the server holds messages that it would not hand over, the error is a [Damage].
//
// JetStream answers "no such message" for one that it cannot read, and a scan
// then ends early and looks whole. So what was read is counted against the
// stream's state. A message that is there afterwards was there all along, unless
// it is past the end.
func (s *Store) readWhole(ctx context.Context, r wholeRead, visit func(*message) error) (end uint64, err error) {
	before, err := s.info(ctx, r.stream.Name, "", 0)
	if err != nil {
		return 0, err
	}
	end = before.State.LastSeq
	var after, read uint64
	// A server that is restarting gives the same answer, so it gets time to come back.
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for tries := 1; ; tries++ {
		for m, err := range s.scan(ctx, r.stream.Name, r.filter(), after) {
			if err != nil {
				return 0, err
			}
			if m.seq > end && !r.toEnd {
				break
			}
			if err := visit(m); err != nil {
				return 0, err
			}
			after = m.seq
			if m.seq <= end {
				read++
			}
			if r.progress != nil && read%1024 == 0 {
				r.progress(float64(m.seq) / float64(end))
			}
		}
		least, err := s.leastHeld(ctx, r, end)
		if err != nil || read >= least {
			return end, err
		}
		if tries == 4 {
			loss := r.stream.Loss("the server cannot read %d of its %d messages", least-read, least)
			if before.Config.Replicas > 1 {
				loss.Problem += "; replace node " + before.Cluster.Leader
			}
			return 0, Damage{loss}
		}
		if err := backoff.Wait(ctx); err != nil {
			return 0, err
		}
	}
}

func (r wholeRead) filter() string {
	if r.subject == "" {
		return ">" // which the server need not match
	}
	return r.subject
}

// leastHeld is a lower bound on the messages up to end. It is exact if none has come since.
func (s *Store) leastHeld(ctx context.Context, r wholeRead, end uint64) (uint64, error) {
	now, err := s.info(ctx, r.stream.Name, r.subject, 0)
	held := now.State.Messages
	if r.subject != "" {
		// The server counts a subject after it has read its last sequence, so that is read again.
		held = now.State.Subjects[r.subject]
		if err == nil {
			now, err = s.info(ctx, r.stream.Name, "", 0)
		}
	}
	newer := max(now.State.LastSeq, end) - end
	return max(held, newer) - newer, err
}

// CheckReadable reads the authoritative streams that neither [Store.Survey] nor
// [Store.CheckTails] does, and reports the messages that the server cannot hand over.
func (s *Store) CheckReadable(ctx context.Context) (Damage, error) {
	streams, err := s.holding(ctx, Commands, Blobs, Buckets)
	if err != nil {
		return nil, err
	}
	var all Damage
	for _, stream := range streams {
		_, err := s.readWhole(ctx, wholeRead{stream: stream}, func(*message) error { return nil })
		damage, damaged := errors.AsType[Damage](err)
		if err != nil && !damaged {
			return nil, err
		}
		all = append(all, damage...)
	}
	return all, nil
}

// links finds holes in logs that are read in order, without
// decoding them: each commit's fence names the message before it on its subject.
type links struct {
	last   map[string]uint64 // by subject
	broken map[string]bool   // by session
}

func newLinks() *links {
	return &links{last: map[string]uint64{}, broken: map[string]bool{}}
}

func (l *links) add(m *message) {
	fence := m.header.Get(jetstream.ExpectedLastSubjSeqHeader)
	if fence != "" && number(fence) != l.last[m.subject] && !isTombstone(m) {
		l.broken[sessionOf(m.subject)] = true
	}
	l.last[m.subject] = m.seq
}

// holes reads again each log whose links did not hold. One that was being erased,
// or that a repair has rewritten, has such links and no hole.
func (l *links) holes(ctx context.Context, s *Store) (Damage, error) {
	var damage Damage
	for _, session := range slices.Sorted(maps.Keys(l.broken)) {
		missing, err := s.firstHole(ctx, session)
		if err != nil {
			return nil, err
		}
		log, err := s.LogOf(ctx, session)
		if err != nil {
			return nil, err
		}
		if missing != "" {
			loss := log.SessionLoss(session, "events %s are missing from the middle of its log", missing)
			damage = append(damage, loss)
		}
	}
	return damage, nil
}

// firstHole names the first events that a log lacks, or nothing if it is whole or deleted.
func (s *Store) firstHole(ctx context.Context, session string) (missing string, err error) {
	var last uint64
	for r, err := range s.Log(ctx, session, 0) {
		if err != nil {
			return "", err
		}
		if _, deleted := r.Tombstone(); deleted {
			return "", nil
		}
		if r.Stray() {
			continue
		}
		if missing == "" && r.First().Seq > last+1 {
			missing = fmt.Sprintf("%d to %d", last+1, r.First().Seq-1)
		}
		last = r.Last().Seq
	}
	return missing, nil
}

// checkLog reads a log stream whole, and looks for holes and cut tails.
func (s *Store) checkLog(ctx context.Context, stream Stream) (Damage, error) {
	l := newLinks()
	_, err := s.readWhole(ctx, wholeRead{stream: stream}, func(m *message) error {
		l.add(m)
		return nil
	})
	if damage, ok := errors.AsType[Damage](err); ok {
		return damage, nil
	}
	if err != nil {
		return nil, err
	}
	holes, err := l.holes(ctx, s)
	if err != nil {
		return nil, err
	}
	tails, err := s.CheckTails(ctx, "")
	return append(holes, tails...), err
}

// CheckTails finds the logs that end before the event that the catalogue has
// for them. It checks one session, or all if none is named.
func (s *Store) CheckTails(ctx context.Context, session string) (Damage, error) {
	restored, err := s.RestoredAt(ctx)
	if err != nil {
		return nil, err
	}
	read := wholeRead{stream: streamNamed(catalogStream), toEnd: true}
	if session != "" {
		read.subject = catalogSubject(session)
	}
	var mu sync.Mutex
	var damage Damage
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	_, err = s.readWhole(groupCtx, read, func(m *message) error {
		entry, err := decodeListed(m)
		if err != nil {
			return nil // it says nothing of the log
		}
		group.Go(func() error {
			found, err := s.checkTail(groupCtx, entry.Value, restored)
			mu.Lock()
			defer mu.Unlock()
			damage = append(damage, found...)
			return err
		})
		return nil
	})
	err = cmp.Or(group.Wait(), err)
	if unread, ok := errors.AsType[Damage](err); ok {
		damage = append(damage, unread...)
		err = nil
	}
	slices.SortFunc(damage, func(a, b Loss) int { return cmp.Compare(a.Session, b.Session) })
	return damage, err
}

func (s *Store) checkTail(ctx context.Context, entry events.Summary, restored time.Time) (Damage, error) {
	// A backup copies the catalogue after the log, so a restored entry may be ahead.
	if entry.Seq == 0 || !entry.Updated.After(restored) {
		return nil, nil
	}
	head, err := s.LastCommit(ctx, entry.ID)
	if errors.Is(err, events.ErrCorrupt) || errors.Is(err, events.ErrNewerFormat) {
		return nil, nil // it is there, and checking its chain says what is wrong with it
	}
	if err != nil {
		return nil, err
	}
	var last uint64
	if !head.Stray() {
		last = head.Last().Seq
	}
	if _, deleted := head.Tombstone(); deleted || last >= entry.Seq {
		return nil, nil
	}
	log, err := s.LogOf(ctx, entry.ID)
	if err != nil {
		return nil, err
	}
	loss := log.SessionLoss(entry.ID, "events %d to %d are missing from the end of its log", last+1, entry.Seq)
	if entry.Name != "" {
		loss.Problem += fmt.Sprintf("; its name is %q", entry.Name)
	}
	return Damage{loss}, nil
}

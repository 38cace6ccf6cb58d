package streams

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
)

// On servers whose files Belay cannot see, the ledger says what the authoritative
// streams should hold. Owners write it twice a second to the snapshot stream, which
// has files and a Raft group of its own, and every running process remembers it too.
// With no ledger, as in a store from an earlier release, there is nothing to compare.
//
// An entry is replaced only by one that has been compared with it and shows no
// loss. So a loss is reported for as long as it lasts, by whoever looks, and no
// longer: if one node was damaged, the report ends when that node stops leading.
const (
	ledgerSubject  = "belay.snap.ledger"
	ledgerInterval = 500 * time.Millisecond
	// staleFor is how long a stream must seem short before it is called so. A
	// leader that has just been deposed may answer with an older state.
	staleFor = 5 * time.Second
	// heardWithin is how lately a leader must have heard from a majority to be believed.
	// It is below staleFor, so one that is cut off loses that credit before a loss is reported.
	heardWithin = 3 * time.Second
)

// errNoMajority is an outage, and no damage: the node that answered may just be behind.
var errNoMajority = errors.New("a stream has no leader that a majority of its nodes follows")

// fromMajority reports whether the answer speaks for the stream. While a stream has
// no leader, any node answers from its own copy, and so does a leader that is cut off.
func (info streamInfo) fromMajority() bool {
	if info.Config.Replicas <= 1 {
		return true
	}
	nodes := 1
	for _, peer := range info.Cluster.Peers {
		if peer.Active < heardWithin && (peer.Active > 0 || peer.Current) {
			nodes++
		}
	}
	return info.Cluster.Leader != "" && nodes > info.Config.Replicas/2
}

type ledgerEntry struct {
	Extent
	// Tenure changes whenever other files may have come to stand for the stream:
	// with an election, or a lone server's restart. It is empty if that is unknown.
	Tenure string `json:"tenure,omitempty"`
}

// ledger is what this process knows of the ledger.
type ledger struct {
	keeping atomic.Bool            // this process writes it
	cut     atomic.Pointer[Damage] // found by a claim, for the watch to report

	mu      sync.Mutex
	entries map[string]ledgerEntry // by stream; never changed in place
	doubt   bool                   // the last look found a loss
}

func (l *ledger) read() (entries map[string]ledgerEntry, doubt bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries, l.doubt
}

func (l *ledger) write(entries map[string]ledgerEntry, doubt bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = entries
	l.doubt = doubt
}

// KeepLedger makes this process one that writes the ledger, as owners do. From
// then on it claims no session while a loss is suspected.
func (s *Store) KeepLedger() { s.ledger.keeping.Store(true) }

// CheckLedger compares the streams with the ledger, and returns a [Damage] if
// they fall short of it. It changes nothing unless this process keeps the ledger.
func (s *Store) CheckLedger(ctx context.Context) error {
	began := time.Now()
	for {
		damage, stale, err := s.reviewLedger(ctx)
		switch {
		case len(damage) == 0:
			return err
		case !stale || time.Since(began) > staleFor:
			return damage
		}
		if err := retry.Sleep(ctx, ledgerInterval/2); err != nil {
			return err
		}
	}
}

// CheckSound is the check to make before trusting a store that is not embedded.
func (s *Store) CheckSound(ctx context.Context) error {
	if err := s.checkRepaired(ctx); err != nil {
		return err
	}
	began := time.Now()
	err := s.CheckLedger(ctx)
	// A look gives up on a stream sooner than an election ends.
	for (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errNoMajority)) && time.Since(began) < s.timeout {
		if retry.Sleep(ctx, ledgerInterval/2) != nil {
			break
		}
		err = s.CheckLedger(ctx)
	}
	if err != nil {
		return err
	}
	return s.checkRepaired(ctx) // one may have begun, and removed the ledger
}

// WatchLedger repeats [Store.CheckLedger] until it finds damage, or ctx ends.
// It then brings the ledger up to date once more.
func (s *Store) WatchLedger(ctx context.Context) Damage {
	for retry.Sleep(ctx, ledgerInterval) == nil {
		if cut := s.ledger.cut.Load(); cut != nil {
			return *cut
		}
		// Any other error is an outage, which is not this watch's to report.
		if damage, ok := errors.AsType[Damage](s.CheckLedger(ctx)); ok {
			return damage
		}
	}
	if s.ledger.keeping.Load() {
		lastCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerInterval)
		defer cancel()
		_, _, _ = s.reviewLedger(lastCtx) // whoever starts next will find what this does
	}
	return nil
}

// reviewLedger is one look. stale says that a deposed leader could explain all the damage.
func (s *Store) reviewLedger(ctx context.Context) (damage Damage, stale bool, err error) {
	streams, err := s.authoritative(ctx)
	if err != nil {
		return nil, false, err
	}
	// The ledger is read first, so that no stream can honestly be behind it.
	stored, err := s.readLedger(ctx)
	if err != nil {
		return nil, false, err
	}
	remembered, _ := s.ledger.read()
	entries := map[string]ledgerEntry{}
	maps.Copy(entries, stored.Value)
	for name, own := range remembered {
		if other := entries[name]; other.Incarnation != own.Incarnation || other.LastSeq < own.LastSeq {
			entries[name] = own
		}
	}

	reviews := make([]review, len(streams))
	var looking sync.WaitGroup
	for i, stream := range streams {
		looking.Go(func() { reviews[i] = s.reviewStream(ctx, stream, entries[stream.Name]) })
	}
	looking.Wait()

	stale = s.nc.ConnectedClusterName() != ""
	for i, r := range reviews {
		if r.err == nil && r.holes && len(r.damage) == 0 && s.ledger.keeping.Load() {
			r.damage, r.err = s.checkLog(ctx, streams[i])
		}
		damage = damage.With(r.damage...)
		stale = stale && (len(r.damage) == 0 || r.short)
		err = errors.Join(err, r.err)
		if r.err == nil && len(r.damage) == 0 {
			entries[streams[i].Name] = r.now
		}
	}
	s.ledger.write(entries, len(damage) > 0)
	if s.ledger.keeping.Load() && len(damage) == 0 && !maps.Equal(entries, stored.Value) {
		s.writeLedger(ctx, stored.Revision, entries)
	}
	return damage, stale, err
}

func (s *Store) readLedger(ctx context.Context) (Entry[map[string]ledgerEntry], error) {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	var stored Entry[map[string]ledgerEntry]
	m, err := s.last(ctx, snapshotStream, ledgerSubject)
	if m != nil {
		stored.Revision = m.seq
		if json.Unmarshal(m.data, &stored.Value) != nil {
			stored.Value = nil // it is written again
		}
	}
	return stored, err
}

// writeLedger may fail: another owner has then written it, or the next look will.
func (s *Store) writeLedger(ctx context.Context, revision uint64, entries map[string]ledgerEntry) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_, _, _ = s.publishAfter(ctx, snapshotStream, ledgerSubject, revision, nats.Header{}, plain.JSON(entries))
}

// review is what one look at a stream found.
type review struct {
	now    ledgerEntry
	damage Damage
	short  bool // the damage is only that the stream ends too soon
	// holes says that a log has a new leader and fewer of its old messages. That
	// is a deletion or a loss, and only reading the log can tell which.
	holes bool
	err   error
}

func (s *Store) reviewStream(ctx context.Context, stream Stream, was ledgerEntry) review {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	info, err := s.info(ctx, stream.Name, "", 0)
	if err != nil {
		return review{err: err}
	}
	if info.Config.AllowBatches && info.State.LastSeq != was.LastSeq {
		// The state may count a batch that is not synced yet. A read waits until it is.
		if _, err := s.last(ctx, stream.Name, noSubject); err != nil {
			return review{err: err}
		}
	}
	r := review{now: s.ledgerEntryOf(info)}
	sameFiles := r.now.Tenure != "" && r.now.Tenure == was.Tenure

	var atLast time.Time
	if !sameFiles && was.LastSeq > 0 && r.now.LastSeq >= was.LastSeq {
		m, err := s.get(ctx, stream.Name, getRequest{Seq: was.LastSeq})
		if err != nil {
			return review{err: err}
		}
		if m != nil {
			atLast = m.time
		}
	}
	if loss, lost := stream.Shortfall(was.Extent, r.now.Extent, atLast); lost {
		if !info.fromMajority() {
			return review{err: errNoMajority}
		}
		r.damage = Damage{loss}
		r.short = r.now.Incarnation == was.Incarnation && r.now.LastSeq < was.LastSeq
		return r
	}
	shrunk := r.now.LastSeq-r.now.Messages > was.LastSeq-was.Messages
	if was.LastSeq > 0 && r.now.Tenure != was.Tenure && shrunk {
		r.holes = stream.Content == Logs
		r.damage, r.err = s.reportedLoss(ctx, stream, info)
	}
	return r
}

func (s *Store) ledgerEntryOf(info streamInfo) ledgerEntry {
	entry := ledgerEntry{Extent: Extent{
		Incarnation: Incarnation(info.Config.Metadata),
		LastSeq:     info.State.LastSeq,
		LastTime:    info.State.LastTime.UTC(),
		Messages:    info.State.Messages,
	}}
	if s.nc.ConnectedClusterName() == "" {
		entry.Tenure = s.nc.ConnectedServerId()
	} else if !info.Cluster.Since.IsZero() {
		entry.Tenure = info.Cluster.Leader + " " + info.Cluster.Since.UTC().Format(time.RFC3339Nano)
	}
	return entry
}

const (
	// maxTornBytes is the most that a crash can leave of an unfinished write.
	maxTornBytes = 1 << 20
	// maxDetails is how many removed messages the server can list in one answer.
	maxDetails = 50_000
)

// reportedLoss asks the leader whether it cut its files when it started.
func (s *Store) reportedLoss(ctx context.Context, stream Stream, info streamInfo) (Damage, error) {
	if state := info.State; state.LastSeq > state.FirstSeq+state.Messages+maxDetails {
		return nil, nil
	}
	err := s.call(ctx, "STREAM.INFO", stream.Name, map[string]bool{"deleted_details": true}, &info)
	if err != nil || info.State.Lost.Bytes <= maxTornBytes {
		return nil, err
	}
	return Damage{stream.Loss("server %s cut %d bytes that it could not read, and has fewer messages than there were",
		info.Cluster.Leader, info.State.Lost.Bytes)}, nil
}

// awaitWholeLog holds back a claim while the log may have lost commits. An owner
// whose last commit has gone is fenced at once, and would claim the session again
// and rerun its inbox long before the next look at the ledger.
func (s *Store) awaitWholeLog(ctx context.Context, stream Stream, claim events.Commit) error {
	began := time.Now()
	for s.ledger.keeping.Load() {
		entries, doubt := s.ledger.read()
		r := s.reviewStream(ctx, stream, entries[stream.Name])
		cut, err := s.checkClaim(ctx, claim)
		if !doubt && r.err == nil && len(r.damage) == 0 && !r.holes && err == nil && len(cut) == 0 {
			break
		}
		if len(cut) == 0 || r.err != nil {
			began = time.Now()
		} else if time.Since(began) > staleFor {
			s.ledger.cut.Store(&cut)
		}
		if retry.Sleep(ctx, ledgerInterval/5) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// checkClaim finds the loss if a claim would take the place of events that the catalogue knows of.
func (s *Store) checkClaim(ctx context.Context, claim events.Commit) (Damage, error) {
	entry, found, err := s.Entry(ctx, claim.Session)
	if !found || entry.Seq < claim.First().Seq {
		return nil, ignoreCorrupt(err)
	}
	restored, err := s.RestoredAt(ctx)
	if err != nil {
		return nil, err
	}
	return s.checkTail(ctx, entry, restored)
}

func ignoreCorrupt(err error) error {
	if errors.Is(err, events.ErrCorrupt) {
		return nil
	}
	return err
}

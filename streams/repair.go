package streams

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// repairingSubject holds the kinds of loss from the start of a repair to its end.
// A repair removes its own evidence, so one that is cut short goes on from these.
const repairingSubject = "belay.snap.repairing"

// RepairHolder begins the holder of each commit that a repair writes.
const RepairHolder = "repair-"

// checkRepaired returns a [Damage] if a repair of this store has not finished.
func (s *Store) checkRepaired(ctx context.Context) error {
	m, err := s.last(ctx, snapshotStream, repairingSubject)
	if m == nil {
		return err
	}
	var damage Damage
	if err := json.Unmarshal(m.data, &damage); err != nil {
		return events.ErrCorrupt.With("%s: %v", repairingSubject, err)
	}
	return damage.Err()
}

// ChangeLeaders has another node lead each replicated authoritative stream, and
// returns, by stream, the nodes that led them before.
func (s *Store) ChangeLeaders(ctx context.Context) (map[string]string, error) {
	streams, err := s.authoritative(ctx)
	if err != nil {
		return nil, err
	}
	before := map[string]string{}
	for _, stream := range streams {
		info, err := s.info(ctx, stream.Name, "", 0)
		if err != nil {
			return nil, err
		}
		if info.Config.Replicas < 2 {
			continue
		}
		old := info.Cluster.Leader
		before[stream.Name] = old
		err = s.retry(ctx, func(ctx context.Context) error {
			var now streamInfo
			if err := s.request(ctx, "STREAM.INFO", stream.Name, struct{}{}, &now); err != nil {
				return err
			}
			if leader := now.Cluster.Leader; leader != old && leader != "" {
				return nil
			}
			_ = s.request(ctx, "STREAM.LEADER.STEPDOWN", stream.Name, struct{}{}, &apiResponse{}) // the next look tells
			return errors.New("no other node leads stream " + stream.Name)
		})
		if err != nil {
			return nil, err
		}
	}
	return before, nil
}

// BeginRepair keeps owners off the store until [Store.EndRepair]. None may be running.
func (s *Store) BeginRepair(ctx context.Context, damage Damage) error {
	var summary Damage
	for _, loss := range damage {
		summary = summary.With(streamNamed(loss.Stream).Loss("a repair is under way or was cut short"))
	}
	_, err := s.publish(ctx, repairingSubject, nil, plain.JSON(summary))
	return err
}

// EndRepair does for a repaired store what a restore does by its nature. The
// inbox becomes a new incarnation, since its sequences may have gone back behind
// the cursors in the logs. [Store.RestoredAt] moves, so that no gate id and no
// turn from the lost commits is taken for a new one.
func (s *Store) EndRepair(ctx context.Context) error {
	inboxes, err := s.holding(ctx, Commands)
	if err != nil {
		return err
	}
	for _, stream := range inboxes {
		if err := s.renew(ctx, stream); err != nil {
			return err
		}
	}
	if err := s.moveRestoredAt(ctx); err != nil {
		return err
	}
	if err := s.purgeAll(ctx, snapshotStream, ledgerSubject); err != nil {
		return err
	}
	s.ledger.write(nil, false)
	return s.purgeAll(ctx, snapshotStream, repairingSubject)
}

func (s *Store) renew(ctx context.Context, stream Stream) error {
	defer s.stream(stream.Name).incarnation.Store(nil)
	incarnation := ulid.Make().String()
	return s.retry(ctx, func(ctx context.Context) error {
		found, err := s.js.Stream(ctx, stream.Name)
		if err != nil {
			return err
		}
		cfg := found.CachedInfo().Config
		cfg.Metadata[incarnationKey] = incarnation
		_, err = s.js.UpdateStream(ctx, cfg)
		return err
	})
}

// MendLog appends encoded commits to a log, whatever it holds. With replace they
// are the whole log, and what it held goes once they are all stored.
func (s *Store) MendLog(ctx context.Context, session string, commits [][]byte, replace bool) error {
	head, err := s.LastCommit(ctx, session)
	if err != nil && !errors.Is(err, events.ErrCorrupt) {
		return err
	}
	// The runner stays named, so that the next owner can tell it to stop.
	at := Position{Turn: head.Turn, Runner: head.Runner}
	if replace {
		at.Turn = 0
	}
	h, err := s.locate(ctx, session)
	if err != nil {
		return err
	}
	subject := logSubject(session)
	last, err := s.last(ctx, h.log(), subject)
	if err != nil {
		return err
	}
	if last != nil {
		at.Log = last.seq
	}
	oldEnd := at.Log
	for _, data := range commits {
		commit, err := events.DecodeCommit(data)
		if err != nil {
			return err
		}
		seq, _, err := s.publishAfter(ctx, h.log(), subject, at.Log, commitHeader(at, head.Inbox), data)
		if err != nil {
			return err
		}
		at.Turn = newRecord(commit, seq, Cursor{}, at.Turn, 0).Turn
		at.Log = seq
	}
	if !replace {
		return nil
	}
	return s.purgeBelow(ctx, h.log(), subject, oldEnd+1)
}

// DropCaches removes a session's snapshot and receipt index.
func (s *Store) DropCaches(ctx context.Context, session string) error {
	if err := checkTokens(session); err != nil {
		return err
	}
	if err := s.purgeAll(ctx, receiptStream, receiptPrefix(session)+">"); err != nil {
		return err
	}
	return s.purgeAll(ctx, snapshotStream, snapshotPrefix(session)+">")
}

// EraseAgain finishes the deletion of a session that has a tombstone. Its
// commands go too: their refusals may have been delivered already.
func (s *Store) EraseAgain(ctx context.Context, at Address, tombstone uint64) error {
	if err := s.Erase(ctx, at.Session, tombstone); err != nil {
		return err
	}
	if at.Pool == "" {
		return nil
	}
	stream, subject, err := s.inboxOf(ctx, at)
	if err != nil {
		return err
	}
	return s.purgeAll(ctx, stream, subject)
}

// FirstEntries returns, by session, the entries that sessions with a name or key began with.
func (s *Store) FirstEntries(ctx context.Context) (map[string]events.Summary, error) {
	entries := map[string]events.Summary{}
	for _, slot := range []nameSlot{sharedSlot(s, ""), keySlot(s, "")} {
		for e, err := range slot.bucket.All(ctx) {
			if err != nil {
				return nil, err
			}
			entries[e.Value.ID] = e.Value
		}
	}
	return entries, nil
}

// ClearBucket removes every entry of a bucket and its parts.
func (s *Store) ClearBucket(ctx context.Context, name string) error {
	return s.purgeAll(ctx, bucketStream, NewBucket[any](s, name).prefix+">")
}

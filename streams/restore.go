package streams

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// restoringSubject has a message from the start of a restore to its end.
const restoringSubject = "belay.snap.restoring"

// CheckRestored fails if a restore into this store has not finished.
func (s *Store) CheckRestored(ctx context.Context) error {
	m, err := s.last(ctx, snapshotStream, restoringSubject)
	if m != nil {
		return events.ErrCorrupt.With(
			"a restore into this store is under way or was cut short; run `belay restore` again")
	}
	return err
}

// Restored is what a restore needs to know afterwards of a session.
type Restored struct {
	Address
	Seq      uint64
	Bindings []events.Binding
	// Pending says that the session had commands in its inbox, or work to do.
	Pending bool

	at      Position
	open    int // admissions queued and not ended
	deleted bool
}

// Restore stores a dump. No owner or edge may be running. The store must have no
// sessions, unless they are from a restore that was cut short; its users and
// system log are replaced. finish is called for each session that is not deleted.
func (s *Store) Restore(
	ctx context.Context, items func(yield func(Item) error) error, finish func(context.Context, Restored) error,
) error {
	if err := s.clearForRestore(ctx); err != nil {
		return err
	}
	sessions, err := s.restoreItems(ctx, items)
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(restoreWriters)
	for _, session := range sessions {
		group.Go(func() error { return s.finishSession(groupCtx, session, finish) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.moveRestoredAt(ctx); err != nil {
		return err
	}
	return s.purgeAll(ctx, snapshotStream, restoringSubject)
}

// restoreWriters write at once. A cluster stores in batches, so many writers are much faster than one.
const restoreWriters = 16

// restoreItems stores every item, and returns the sessions that they belong to.
// Commits keep their order. For the rest, the order within a subject is all that
// matters, so each subject has one writer.
func (s *Store) restoreItems(ctx context.Context, items func(yield func(Item) error) error) ([]*Restored, error) {
	shards, err := s.Shards(ctx)
	if err != nil {
		return nil, err
	}
	defer s.js.CleanupPublisher()
	var queues [restoreWriters]chan Item
	group, ctx := errgroup.WithContext(ctx)
	for i := range queues {
		queues[i] = make(chan Item, 8)
		group.Go(func() error {
			for item := range queues[i] {
				if err := s.restoreItem(ctx, item, shards); err != nil {
					return err
				}
			}
			return nil
		})
	}
	sessions := restoredSessions{}
	commits := commitRestorer{store: s, shards: shards}
	take := func(item Item) error {
		switch {
		case strings.HasPrefix(item.Subject, "belay.log."):
			return commits.add(ctx, item, sessions.of(item))
		case isCommand(item):
			sessions.of(item).Pool = inboxAddress(item.Subject).Pool
			sessions.of(item).Pending = true
		}
		select {
		case queues[shardOf(item.Subject, restoreWriters).index] <- item:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	group.Go(func() error {
		for _, queue := range queues {
			defer close(queue)
		}
		if err := items(take); err != nil {
			return err
		}
		return commits.await(ctx, len(commits.inFlight))
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(sessions)), nil
}

// restoredSessions is keyed by id.
type restoredSessions map[string]*Restored

// of returns the session of a commit or a command.
func (all restoredSessions) of(item Item) *Restored {
	id := sessionOf(item.Subject)
	if all[id] == nil {
		all[id] = &Restored{Address: Address{Session: id}}
	}
	return all[id]
}

func isCommand(item Item) bool { return strings.HasPrefix(item.Subject, "belay.in.") }

func restores(s *Store) Bucket[time.Time] { return NewBucket[time.Time](s, "restores") }

// moveRestoredAt always moves to a later second, since gate ids hold only the second.
func (s *Store) moveRestoredAt(ctx context.Context) error {
	return restores(s).Update(ctx, "last", func(last Entry[time.Time]) (time.Time, error) {
		wait := time.Until(last.Value.Truncate(time.Second).Add(time.Second))
		err := retry.Sleep(ctx, min(wait, time.Second))
		return time.Now().UTC(), err
	})
}

// RestoredAt is when the store was last restored or repaired, or zero.
func (s *Store) RestoredAt(ctx context.Context) (time.Time, error) {
	e, err := restores(s).Get(ctx, "last")
	return e.Value, err
}

// checkEmpty fails if the store has, or has had, any session.
func (s *Store) checkEmpty(ctx context.Context) error {
	logs, err := s.LogSizes(ctx, "")
	if err != nil {
		return err
	}
	delete(logs, SystemLog)
	catalog, err := s.info(ctx, catalogStream, "", 0)
	if err != nil {
		return err
	}
	if len(logs) > 0 || catalog.State.LastSeq > 0 {
		return events.ErrExists.With("the store already has sessions; restore into an empty one")
	}
	return nil
}

// clearForRestore marks the store as being restored, and only then empties it.
func (s *Store) clearForRestore(ctx context.Context) error {
	switch err := s.CheckRestored(ctx); {
	case errors.Is(err, events.ErrCorrupt): // what an unfinished restore left may go
	case err != nil:
		return err
	default:
		if err := s.checkEmpty(ctx); err != nil {
			return err
		}
	}
	if _, err := s.publish(ctx, restoringSubject, nil, []byte(time.Now().UTC().Format(time.RFC3339))); err != nil {
		return err
	}
	streams, err := s.layout(ctx)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		subjects := stream.subjects
		if stream.Name == snapshotStream {
			subjects = ledgerSubject // it may speak of streams that have been made again
		}
		if err := s.purgeAll(ctx, stream.Name, subjects); err != nil {
			return err
		}
	}
	return nil
}

// isDumped reports whether the tokens are those of a subject that a dump could hold.
func isDumped(tokens []string) bool {
	if len(tokens) < 3 || tokens[0] != "belay" || checkTokens(tokens...) != nil {
		return false
	}
	if tokens[1] == "in" {
		return len(tokens) == 4
	}
	return slices.Contains([]string{"log", "blob", "kv", "cat"}, tokens[1])
}

// CheckItem reports whether an item is one that a dump could hold.
func CheckItem(item Item) error {
	tokens := strings.Split(item.Subject, ".")
	if !isDumped(tokens) {
		return events.ErrCorrupt.With("%q is not one of Belay's subjects", events.Cut(item.Subject, 200))
	}
	if tokens[1] != "log" {
		return nil
	}
	c, err := events.DecodeCommit(item.Data)
	if err == nil && logSubject(c.Session) != item.Subject {
		err = events.ErrCorrupt.With("%s holds a commit of another session", item.Subject)
	}
	return err
}

// restoreItem stores anything but a commit.
func (s *Store) restoreItem(ctx context.Context, item Item, shards int) error {
	var header nats.Header
	if isCommand(item) {
		at := inboxAddress(item.Subject)
		item.Subject = shardOf(at.Session, shards).inboxSubject(at)
		header = nats.Header{"Nats-Msg-Id": {ulid.Make().String()}}
	}
	_, err := s.publish(ctx, item.Subject, header, item.Data)
	return err
}

func (s *Store) finishSession(ctx context.Context, r *Restored, finish func(context.Context, Restored) error) error {
	r.Pending = r.Pending || r.open > 0
	switch {
	case r.deleted:
		return s.EraseAgain(ctx, r.Address, r.at.Log)
	case r.Session != SystemLog && r.Pool != "":
		return finish(ctx, *r)
	}
	return nil
}

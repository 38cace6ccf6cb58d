package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
	"unicode"

	"github.com/oklog/ulid/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/streams"
)

const (
	// A round reads so many entries, and begins batches of logs for so long. Questions
	// wait for rounds, so these bound their delay.
	roundEntries = 2000
	roundTime    = 150 * time.Millisecond
	// rebuildEvery keeps a full or broken disk from being written to without end.
	rebuildEvery = time.Minute
)

// status is how a round has left the index.
type status struct {
	// listed says that every session has a row.
	listed bool
	// unread are the sessions at work whose logs the round had no time for.
	unread []string
	// building says that there is work left for sessions at rest.
	building bool
	progress float64
	// complete is a moment such that every change before it has a stamp.
	complete time.Time
}

// follower is the only writer. One goroutine uses it.
type follower struct {
	store *streams.Store
	db    *database
	log   *slog.Logger

	opened bool
	// done is the store's version at the last round that left nothing to do.
	done     streams.Version
	complete time.Time
	// failure is why the database was last removed, and failedAt when.
	failure  error
	failedAt time.Time
	// reported is when a build began or was last logged, and announced says that it has been logged.
	reported  time.Time
	announced bool
	// damaged are the sessions that have been warned of.
	damaged map[string]bool
}

// follow is one round.
func (f *follower) follow(ctx context.Context) (status, error) {
	if f.failure != nil && time.Since(f.failedAt) < rebuildEvery {
		return status{}, f.failure
	}
	f.failure = nil
	st, err := f.round(ctx)
	if _, failed := errors.AsType[failure](err); !failed {
		f.report(st, err)
		return st, err
	}
	f.opened = false
	cause := errors.Join(err, f.db.remove())
	again := time.Since(f.failedAt) < rebuildEvery
	f.failedAt = time.Now()
	if again {
		f.log.Error("the index cannot be kept; lists are slower, and search and the feed are off, until it can",
			"error", cause, "retry_in", rebuildEvery)
		f.failure = err
		return status{}, err
	}
	f.log.Warn("the index is being built again", "error", cause)
	return f.follow(ctx)
}

// finish erases the sessions that were deleted just before a stop.
func (f *follower) finish() {
	if !f.opened || f.db.path == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	// The next start does whatever this leaves.
	now, err := f.store.Version(ctx)
	if err != nil || f.db.meta.Source != sourceOf(now) {
		return
	}
	if _, err := f.readCatalog(ctx, now); err == nil {
		_, _ = f.db.erase()
	}
}

func (f *follower) round(ctx context.Context) (st status, err error) {
	began := time.Now()
	now, err := f.store.Version(ctx)
	if err != nil {
		return st, err
	}
	if err := f.open(ctx, now); err != nil {
		return st, err
	}
	if now == f.done {
		f.complete = began
		return status{listed: true, progress: 1, complete: began}, nil
	}

	// A session has a backlog until the catalogue shows it at rest, so reading in
	// this order misses none.
	backlog, err := f.store.Backlog(ctx, "")
	if err != nil {
		return st, err
	}
	st.listed, err = f.readCatalog(ctx, now)
	if err != nil || !st.listed {
		st.building = true
		st.progress = catalogShare * min(float64(f.db.meta.Sessions)/float64(max(now.Entries, 1)), 1)
		return st, err
	}

	deadline := time.Now().Add(roundTime)
	var atWork []string // in no order, so that each has its chance
	for at := range backlog {
		atWork = append(atWork, at.Session)
	}
	st.unread, err = f.readLogs(ctx, atWork, deadline)
	if err != nil {
		return st, err
	}
	behind, err := f.readBehind(ctx, atWork, deadline)
	if err != nil {
		return st, err
	}
	erasing, err := f.db.erase()
	if err != nil {
		return st, err
	}
	st.building = behind || erasing
	if len(st.unread) == 0 {
		f.complete = began
	}
	if len(st.unread) == 0 && !st.building {
		f.done = now
	}
	st.complete = f.complete
	st.progress, err = f.progress()
	return st, err
}

// rules changes whenever the same log may give other rows or other terms. Any release
// may word the audit's rows otherwise, so each builds its own index.
var rules = sync.OnceValue(func() string {
	tables := events.Digest([]byte(schema))
	return fmt.Sprintln(version.String(), events.FoldVersion, unicode.Version, norm.Version, tables)
})

// sourceOf is what [meta.Source] must be.
func sourceOf(now streams.Version) string { return now.History + " " + rules() }

// open makes sure that the database is open, and is of this store.
func (f *follower) open(ctx context.Context, now streams.Version) error {
	source := sourceOf(now)
	if f.opened {
		_, err := os.Stat(f.db.path)
		deleted := f.db.path != "" && errors.Is(err, fs.ErrNotExist)
		if !deleted && f.db.meta.Source == source {
			return f.db.read(func() {}) // a question may have met an error
		}
	} else {
		if err := f.openFile(); err != nil {
			return err
		}
		// A store that is behind its index has been replaced by an older copy.
		if f.db.meta.Source == source && f.db.meta.Revision <= now.Revision {
			f.opened = true
			return f.db.read(f.db.emptyJournal) // a crash may have cut an erasure short
		}
	}
	return f.begin(ctx, source)
}

func (f *follower) openFile() error {
	f.db.close()
	err := f.db.open()
	if !isLocked(err) {
		return err
	}
	f.log.Warn("another process has the index's file, so this one builds a temporary index; "+
		"give each its own index.dir", "file", f.db.path)
	f.db.close()
	f.db.path = ""
	return f.db.open()
}

// begin replaces whatever the database holds with an empty index.
func (f *follower) begin(ctx context.Context, source string) error {
	system, err := f.store.Head(ctx, streams.SystemLog)
	if err != nil {
		return err
	}
	f.opened = false
	f.done = streams.Version{}
	f.damaged = nil
	if f.db.meta.Source != "" {
		if err := f.db.remove(); err != nil {
			return err
		}
		if err := f.openFile(); err != nil {
			return err
		}
	}
	f.opened = true
	return f.db.write(func() {
		f.db.meta = meta{Source: source, ID: ulid.Make().String(), System: system.Log, Stamp: time.Now().UnixMicro()}
	})
}

// readCatalog reports whether it has reached the end.
func (f *follower) readCatalog(ctx context.Context, now streams.Version) (atEnd bool, err error) {
	var entries []streams.Entry[events.Summary]
	for e, err := range f.store.CatalogAfter(ctx, f.db.meta.Revision) {
		if err != nil {
			return false, err
		}
		entries = append(entries, e)
		if len(entries) == roundEntries {
			break
		}
	}
	atEnd = len(entries) < roundEntries
	uncounted := uint64(0) // sessions that may be newer than now
	if len(entries) > 0 || f.db.meta.Horizon == 0 {
		err = f.db.write(func() {
			for _, e := range entries {
				if e.Value.ID != "" && f.db.putEntry(e.Value) && e.Revision > now.Revision {
					uncounted++
				}
				f.db.meta.Revision = e.Revision
			}
			if atEnd && f.db.meta.Horizon == 0 {
				f.db.meta.Horizon = f.db.stamp()
			}
			f.db.forgetOldDepartures()
		})
	}
	if err != nil || !atEnd {
		return false, err
	}
	return true, f.removeDeleted(ctx, now.Entries+uncounted)
}

// removeDeleted goes by the system log, since an entry that is purged leaves no trace in
// the catalogue. An owner can die before it logs a deletion, and then the count shows it.
func (f *follower) removeDeleted(ctx context.Context, expected uint64) error {
	if err := f.removeLogged(ctx); err != nil || f.db.meta.Sessions <= expected {
		return err
	}
	return f.removeUnlisted(ctx)
}

func (f *follower) removeLogged(ctx context.Context) error {
	var deleted []string
	last := f.db.meta.System
	for r, err := range f.store.Log(ctx, streams.SystemLog, last) {
		if isDamage(err) {
			break
		}
		if err != nil {
			return err
		}
		last = r.Log
		for _, e := range r.Events {
			if act, _ := e.Body.(events.AdminAct); act.Act == "session.deleted" {
				deleted = append(deleted, act.Subject)
			}
		}
	}
	if last == f.db.meta.System {
		return nil
	}
	return f.db.write(func() {
		f.db.meta.System = last
		for _, id := range deleted {
			f.db.removeSession(id)
		}
	})
}

func (f *follower) removeUnlisted(ctx context.Context) error {
	listed, err := f.store.Listed(ctx)
	if err != nil {
		return err
	}
	var ids []string
	if err := f.db.read(func() { ids = column[string](f.db, `SELECT id FROM sessions`) }); err != nil {
		return err
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return listed[id] }) {
		// A long list comes in pages, which may skip a session.
		_, found, err := f.store.Entry(ctx, id)
		if err == nil && !found {
			err = f.db.write(func() { f.db.removeSession(id) })
		}
		if err != nil && !isDamage(err) {
			return err
		}
	}
	return nil
}

// isDamage tells what is wrong with one session from a store that cannot be reached.
func isDamage(err error) bool {
	return errors.Is(err, events.ErrCorrupt) || errors.Is(err, events.ErrNewerFormat) ||
		errors.Is(err, events.ErrInvalid)
}

// catalogShare is about how much of a build the catalogue takes.
const catalogShare = 0.1

func (f *follower) progress() (share float64, err error) {
	var behind float64
	err = f.db.read(func() { f.db.get(`SELECT count(*) FROM sessions WHERE behind`, nil, &behind) })
	return 1 - (1-catalogShare)*behind/float64(max(f.db.meta.Sessions, 1)), err
}

// report logs the progress of a build that takes long enough to be noticed.
func (f *follower) report(st status, err error) {
	switch {
	case err != nil:
	case !st.building:
		if f.announced {
			f.log.Info("the index is up to date", "sessions", f.db.meta.Sessions)
		}
		f.reported = time.Time{}
		f.announced = false
	case f.reported.IsZero():
		f.reported = time.Now()
	case time.Since(f.reported) > 5*time.Second:
		f.log.Info("building the index", "done", fmt.Sprintf("%.0f%%", 100*st.progress))
		f.reported = time.Now()
		f.announced = true
	}
}

package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/decoding"
	"github.com/belay/belay/streams"
)

// maxOpen bounds the logs being folded at once. Logs interleave in the stream,
// and those that find no room wait for another pass over it.
var maxOpen = 2000

// Report is what a verification found.
type Report struct {
	Sessions  int `json:"sessions"`
	Commits   int `json:"commits"`
	Events    int `json:"events"`
	Snapshots int `json:"snapshots"`
	// Lost counts the events that a repair has marked as lost.
	Lost int `json:"lost,omitempty"`
	// Checkpointed counts the heads found in their logs. Deleted lists the
	// checkpoint's sessions whose deletion the system log records.
	Checkpointed int      `json:"checkpointed,omitempty"`
	Deleted      []string `json:"deleted,omitempty"`
	Faults       []Fault  `json:"faults"`
}

// Options says what to verify.
type Options struct {
	// Session, if set, is the only one.
	Session string
	Against *Checkpoint
	// Damage is what the store is known to have lost. It counts among the faults.
	Damage streams.Damage
	// Progress hears what share of a pass is done. It may be nil.
	Progress func(share float64)
}

// stored is a log in the store, with what its fold must pass through.
type stored struct {
	*chain
	left     uint64 // messages
	snapshot mark
	signed   mark
}

// mark is a hash that is due at an event. It is zero once it has been met.
type mark struct {
	seq  uint64
	hash string
}

type run struct {
	Options
	store     *streams.Store
	report    Report
	sizes     map[string]uint64 // of the logs not yet begun
	deletions map[string]bool   // that the system log records
	gone      []string          // the checkpoint's sessions that are now tombstones
}

// Store verifies the logs as they are when it begins. It needs no owner.
func Store(ctx context.Context, store *streams.Store, o Options) (Report, error) {
	r := &run{Options: o, store: store, report: Report{Faults: []Fault{}}, deletions: map[string]bool{}}
	if r.Progress == nil {
		r.Progress = func(float64) {}
	}
	if err := store.CheckRestored(ctx); err != nil {
		return r.report, err
	}
	var err error
	r.sizes, err = store.LogSizes(ctx, o.Session)
	if err != nil {
		return r.report, err
	}
	if o.Against != nil {
		for id := range o.Against.heads {
			if r.sizes[id] == 0 && cmp.Or(o.Session, id) == id {
				r.report.Faults = append(r.report.Faults, Fault{
					Session: id,
					Problem: "its log is missing, and the checkpoint has it",
				})
			}
		}
	}
	for more := true; more && err == nil; {
		more, err = r.pass(ctx)
	}
	if err == nil {
		err = r.checkDeletions(ctx)
	}
	err = r.addLosses(ctx, err)
	slices.SortStableFunc(r.report.Faults, func(a, b Fault) int { return cmp.Compare(a.Session, b.Session) })
	return r.report, err
}

// addLosses adds the faults that are the store's and not one chain's. failure is
// the error that reading the logs ended with.
func (r *run) addLosses(ctx context.Context, failure error) error {
	unread, damaged := errors.AsType[streams.Damage](failure)
	if failure != nil && !damaged {
		return failure
	}
	tails, err := r.store.CheckTails(ctx, r.Session)
	if err != nil {
		return err
	}
	if r.Session == "" {
		unreadable, err := r.store.CheckReadable(ctx)
		if err != nil {
			return err
		}
		unread = append(unread, unreadable...)
	}
	faulted := map[string]int{}
	for i, fault := range r.report.Faults {
		faulted[fault.Session] = i
	}
	for _, loss := range r.Damage.With(unread...).With(tails...) {
		if i, found := faulted[loss.Session]; found {
			r.report.Faults[i].Stream = loss.Stream // a log has one fault
		} else {
			r.report.Faults = append(r.report.Faults, faultOf(loss))
		}
	}
	return nil
}

func (r *run) pass(ctx context.Context) (more bool, err error) {
	open := map[string]*stored{}
	deferred := map[string]bool{}
	// A log that is done or deferred stays so for the pass, and need not be decoded.
	wanted := func(m streams.Stored) ([]byte, bool) {
		return m.Data, open[m.Session] != nil || r.sizes[m.Session] > 0 && !deferred[m.Session]
	}
	for item, err := range decoding.Ahead(r.store.Survey(ctx, r.Session, r.Progress), wanted) {
		if err != nil {
			return false, err
		}
		m := item.Stored
		log := open[m.Session]
		if log == nil {
			if r.sizes[m.Session] == 0 {
				continue // done, or begun since the start
			}
			if len(open) == maxOpen || deferred[m.Session] {
				deferred[m.Session] = true
				continue
			}
			if log, err = r.begin(ctx, m.Session); err != nil {
				return false, err
			}
			open[m.Session] = log
		}
		if err := r.addDecoded(log, item.Commit, item.Err); err != nil {
			return false, err
		}
		log.left--
		if log.left == 0 {
			delete(open, m.Session)
			if err := r.end(ctx, log); err != nil {
				return false, err
			}
		}
	}
	for _, log := range open {
		if err := r.end(ctx, log); err != nil {
			return false, err
		}
	}
	return len(deferred) > 0, nil
}

func (r *run) begin(ctx context.Context, session string) (*stored, error) {
	log := &stored{chain: newChain(session), left: r.sizes[session]}
	delete(r.sizes, session)
	if r.Against != nil {
		log.signed = r.Against.heads[session]
	}
	snap, err := r.store.Snapshot(ctx, session)
	if snap.State != nil {
		log.snapshot = mark{snap.State.Seq, fingerprint(snap.State)}
	}
	return log, err
}

func fingerprint(state *events.State) string {
	var buf bytes.Buffer
	_ = json.NewEncoder(&buf).Encode(state) // a state always encodes
	return events.Digest(buf.Bytes())
}

func (r *run) add(log *stored, data []byte) error {
	commit, err := events.DecodeCommit(data)
	return r.addDecoded(log, commit, err)
}

func (r *run) addDecoded(log *stored, commit events.Commit, undecodable error) error {
	commit, err := log.add(commit, undecodable)
	if err != nil || log.fault != nil {
		return err
	}
	r.report.Commits++
	r.report.Events += len(commit.Events)
	for _, e := range commit.Events {
		if _, lost := e.Body.(events.EventLost); lost {
			r.report.Lost++
		}
	}
	state := &log.state
	if act, ok := commit.First().Body.(events.AdminAct); ok && act.Act == "session.deleted" {
		r.deletions[act.Subject] = true
	}
	if state.Deleted != nil && log.signed.seq < state.Seq {
		if log.signed.seq != 0 {
			r.gone = append(r.gone, state.ID)
		}
		log.signed = mark{}
		log.snapshot = mark{}
	}
	if due := log.signed; due.seq != 0 && due.seq <= state.Seq {
		if due != (mark{state.Seq, state.Head}) {
			log.fail(log.commits, log.lastSeq,
				"it is not the commit that the checkpoint signed: the log was rewritten here or earlier")
		}
		log.signed = mark{}
		r.report.Checkpointed = r.report.Checkpointed + 1
	}
	if due := log.snapshot; due.seq != 0 && due.seq <= state.Seq {
		if due != (mark{state.Seq, fingerprint(state)}) {
			log.fail(log.commits, log.lastSeq, "the snapshot at event %d is not the fold of the log up to there",
				due.seq)
		}
		log.snapshot = mark{}
		r.report.Snapshots = r.report.Snapshots + 1
	}
	return nil
}

func (r *run) end(ctx context.Context, log *stored) error {
	if log.fault == nil && log.snapshot.seq != 0 {
		// The snapshot may be newer than this reading of the log.
		for record, err := range r.after(ctx, log) {
			if err == nil {
				err = r.add(log, record)
			}
			if err != nil {
				return err
			}
			if log.snapshot.seq == 0 {
				break
			}
		}
	}
	if due := log.signed.seq; due != 0 {
		log.fail(0, 0, "its log ends at event %d and the checkpoint has event %d: its tail was cut", log.state.Seq, due)
	}
	if due := log.snapshot.seq; due != 0 {
		log.fail(0, 0, "its log ends at event %d and its snapshot is at event %d: its tail was cut", log.state.Seq, due)
	}
	if log.state.ID != streams.SystemLog {
		r.report.Sessions++
	}
	if log.fault != nil {
		r.report.Faults = append(r.report.Faults, *log.fault)
	}
	return nil
}

// after yields the commits that a log has gained since it was read.
func (r *run) after(ctx context.Context, log *stored) func(func([]byte, error) bool) {
	return func(yield func([]byte, error) bool) {
		skip := log.commits
		for m, err := range r.store.Survey(ctx, log.state.ID, func(float64) {}) {
			skip--
			if (skip < 0 || err != nil) && !yield(m.Data, err) {
				return
			}
		}
	}
}

// checkDeletions tells a deletion from a log that someone replaced with a tombstone.
func (r *run) checkDeletions(ctx context.Context) error {
	if r.Session != "" && len(r.gone) > 0 {
		system := &run{
			Options:   Options{Session: streams.SystemLog, Progress: r.Progress},
			store:     r.store,
			deletions: r.deletions,
		}
		var err error
		system.sizes, err = r.store.LogSizes(ctx, streams.SystemLog)
		if err == nil {
			_, err = system.pass(ctx)
		}
		if err != nil {
			return err
		}
	}
	for _, id := range r.gone {
		if r.deletions[id] {
			r.report.Deleted = append(r.report.Deleted, id)
		} else {
			r.report.Faults = append(r.report.Faults, Fault{
				Session: id,
				Problem: "it is a tombstone, and the system log records no deletion",
			})
		}
	}
	return nil
}

package streams

import (
	"context"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/events"
)

// maxRestoring bounds the commits that a restore has in flight.
const maxRestoring = 32

// commitRestorer stores commits in the order given, so that an audit reads the
// same after a restore. It waits for an answer only when it needs it: for the
// fence of the same session's next commit.
type commitRestorer struct {
	store    *Store
	shards   int
	inFlight []restoringCommit // oldest first
}

type restoringCommit struct {
	Item
	commit  events.Commit
	session *Restored
	ack     jetstream.PubAckFuture // nil if it could not be sent
}

// add keeps the commit's bytes, and gives it headers for the new streams.
func (r *commitRestorer) add(ctx context.Context, item Item, session *Restored) error {
	commit, err := events.DecodeCommit(item.Data)
	if err != nil {
		return err
	}
	earlier := slices.IndexFunc(r.inFlight, func(c restoringCommit) bool { return c.session == session })
	if err := r.await(ctx, max(earlier+1, len(r.inFlight)+1-maxRestoring)); err != nil {
		return err
	}
	header := commitHeader(session.at, Cursor{})
	header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(session.at.Log, 10))
	ack, _ := r.store.js.PublishMsgAsync(&nats.Msg{Subject: item.Subject, Header: header, Data: item.Data})
	r.inFlight = append(r.inFlight, restoringCommit{Item: item, commit: commit, session: session, ack: ack})
	return nil
}

// await returns once the oldest n are stored.
func (r *commitRestorer) await(ctx context.Context, n int) error {
	for _, c := range r.inFlight[:n] {
		seq, err := r.sequenceOf(ctx, c)
		if err != nil {
			return err
		}
		c.session.add(c.commit, seq)
	}
	r.inFlight = slices.Delete(r.inFlight, 0, n)
	return nil
}

// sequenceOf sends the commit again at any doubt.
func (r *commitRestorer) sequenceOf(ctx context.Context, c restoringCommit) (uint64, error) {
	if c.ack != nil {
		waitCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		select {
		case ack := <-c.ack.Ok():
			return ack.Sequence, nil
		case <-c.ack.Err(): //nolint:errcheck // Whatever it is, the commit is sent again.
		case <-waitCtx.Done():
		}
	}
	at := c.session.at
	stream := shardOf(c.session.Session, r.shards).log()
	seq, _, err := r.store.publishAfter(ctx, stream, c.Subject, at.Log, commitHeader(at, Cursor{}), c.Data)
	return seq, err
}

// add takes note of a commit that has been stored.
func (r *Restored) add(c events.Commit, seq uint64) {
	r.at = newRecord(c, seq, Cursor{}, r.at.Turn, 0).Position
	r.Seq = c.Last().Seq
	for _, e := range c.Events {
		switch b := e.Body.(type) {
		case events.SessionCreated:
			r.Pool = b.Spec.Pool
		case events.SessionDeleted:
			r.Pool = b.Pool
			r.deleted = true
		case events.BindingAdded:
			r.Bindings = append(r.Bindings, b.Binding)
		case events.BindingRemoved:
			r.Bindings = slices.DeleteFunc(r.Bindings, func(old events.Binding) bool { return old.ID == b.Binding })
		case events.InputQueued:
			r.open++
		case events.TurnEnded, events.TurnSteered:
			r.open-- // a cancelled input is not counted off, which costs only a needless hold
		}
	}
}

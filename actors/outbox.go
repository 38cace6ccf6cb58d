package actors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// outboxState is what the outbox has been told in this epoch. It starts empty, so a
// takeover marks every binding again.
type outboxState struct {
	// from is the last event that no marker need cover; seq the last that one has.
	from, seq uint64
	// running is the turn that was running at seq. Edges keep their marker until
	// it ends, so its commits need no more, but for a gate: the first browser may
	// have subscribed since. gate is the newest that was open at seq.
	running  uint64
	gate     string
	bindings []events.Binding
}

func (n outboxState) stale(state *events.State) bool {
	sameTurn := state.Running() && n.running == state.Generation
	newGate := len(state.Gates) > 0 && newestGate(state) != n.gate
	return state.Seq > n.seq && (!sameTurn || newGate || !slices.Equal(n.bindings, state.Bindings))
}

func newestGate(state *events.State) string {
	if len(state.Gates) == 0 {
		return ""
	}
	return state.Gates[len(state.Gates)-1].ID
}

// after is what the outbox knows once state has been marked.
func (n outboxState) after(state *events.State) outboxState {
	next := outboxState{from: state.Seq, seq: state.Seq, bindings: state.Bindings}
	if state.Running() {
		next.from = n.from
		next.running = state.Generation
		next.gate = newestGate(state)
	}
	return next
}

// outlets lists the bindings to mark: the session's, any just removed, so that
// their edges learn of it, reviewers', one for browsers, and one for each of the creator's accounts.
func (o *Owner) outlets(ctx context.Context, n outboxState, state *events.State) ([]events.Binding, error) {
	bindings := slices.Clone(state.Bindings)
	for _, b := range n.bindings {
		if !slices.Contains(bindings, b) {
			bindings = append(bindings, b)
		}
	}
	reviewers, err := o.reviewOutlets(ctx, state)
	if err != nil {
		return nil, err
	}
	bindings = append(bindings, reviewers...)
	creator := state.Spec.Creator
	// The names are those of package push, which chooses among the subscribers.
	for _, err := range streams.NewBucket[struct{}](o.store, "subscriptions").All(ctx) {
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, events.Binding{
			ID: "personal", Kind: "webpush", Address: events.Everyone, By: creator, From: n.from, Personal: true,
		})
		break
	}
	if strings.Contains(creator.User, ":") {
		return bindings, nil
	}
	user, err := o.directory.User(ctx, creator.User)
	if errors.Is(err, events.ErrNotFound) {
		return bindings, nil
	}
	for _, platform := range slices.Sorted(maps.Keys(user.Accounts)) {
		if decide.ValidKind(platform) && platform != directory.SignOnPlatform {
			bindings = append(bindings, events.Binding{
				ID:       "personal",
				Kind:     platform,
				Address:  user.Accounts[platform],
				By:       creator,
				From:     n.from,
				Personal: true,
			})
		}
	}
	return bindings, err
}

// mark returns how many bindings it marked.
func (o *Owner) mark(ctx context.Context, n outboxState, state *events.State) (int, error) {
	bindings, err := o.outlets(ctx, n, state)
	for i := 0; i < len(bindings) && err == nil; i++ {
		err = o.store.Mark(ctx, state.ID, streams.Marker{Pool: o.cfg.Pool, Binding: bindings[i], Seq: state.Seq})
	}
	return len(bindings), err
}

// markRefusal gets the refusal of a command to a deleted session to its reply target.
func (o *Owner) markRefusal(
	ctx context.Context, session string, c events.Command, deleted events.SessionDeleted,
) error {
	r := c.Receipt(session).End(events.Refused, &deleted.Cause)
	return o.store.Mark(ctx, session, streams.Marker{
		Pool: o.cfg.Pool, Binding: events.Binding{ID: r.Admission, Kind: c.ReplyTo.Kind, By: c.By},
		Refused: &events.InputSettled{Receipt: r, By: c.By, ReplyTo: c.ReplyTo},
	})
}

package streams

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// keepDepartures is how long an edge is remembered to have stopped. After that,
// a cursor that still names it costs one wait, as if the edge had been killed.
const keepDepartures = 90 * 24 * time.Hour

// departure records that an edge has stopped cleanly. Its cursors go on naming it.
type departure struct {
	Edge string    `json:"edge"`
	At   time.Time `json:"at"`
}

func departures(s *Store) Bucket[departure] { return NewBucket[departure](s, "departures") }

// Depart says that an edge holds no outlet, and never will again.
func (s *Store) Depart(ctx context.Context, edge string) error {
	_, err := departures(s).Create(ctx, edge, departure{Edge: edge, At: time.Now()})
	return err
}

// Departed reports whether an edge has called [Store.Depart].
func (s *Store) Departed(ctx context.Context, edge string) (bool, error) {
	entry, err := departures(s).Get(ctx, edge)
	return entry.Revision != 0, err
}

// ForgetDepartures removes the old ones, which come first.
func (s *Store) ForgetDepartures(ctx context.Context) error {
	for entry, err := range departures(s).All(ctx) {
		if err != nil || time.Since(entry.Value.At) < keepDepartures {
			return err
		}
		if err := departures(s).Delete(ctx, entry.Value.Edge, entry.Revision); err != nil {
			return err
		}
	}
	return nil
}

// handOverSubject is among the edges' own subjects, on which they may publish. An edge's id has no hyphen.
func handOverSubject(kind string) string { return "belay.edge.handover-" + kind }

// HandOver rings another edge of an outlet's kind. Like any ring, it may be lost.
func (s *Store) HandOver(o Outlet) { _ = s.nc.Publish(handOverSubject(o.Kind), []byte(o.subject())) }

// OnHandOver shares the hand-overs of one kind among its edges. hear must not block.
func (s *Store) OnHandOver(kind string, hear func(Outlet)) (stop func(), err error) {
	if err := checkTokens(kind); err != nil {
		return nil, err
	}
	return s.subscribe(handOverSubject(kind), "edges", func(m *nats.Msg) {
		if o, ok := parseOutlet(string(m.Data)); ok && o.Kind == kind {
			hear(o)
		}
	})
}

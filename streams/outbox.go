package streams

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// Outlet names one binding of one session. The outbox mirrors the inbox: an
// outlet with something to deliver has a marker, and an idle one costs nothing.
type Outlet struct {
	Kind    string `json:"kind"`
	Session string `json:"session"`
	Binding string `json:"binding"`
}

func (o Outlet) check() error    { return checkTokens(o.Kind, o.Session, o.Binding) }
func (o Outlet) subject() string { return "belay.out." + o.Kind + "." + o.Session + "." + o.Binding }

// parseOutlet reads a subject of the outbox, or its republished form.
func parseOutlet(subject string) (Outlet, bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 {
		return Outlet{}, false
	}
	o := Outlet{Kind: tokens[2], Session: tokens[3], Binding: tokens[4]}
	return o, o.check() == nil
}

// Marker says that a binding has news. Only an outlet's latest is kept.
type Marker struct {
	Pool    string         `json:"pool"`
	Binding events.Binding `json:"binding"`
	// Seq is an event that delivery must reach before the marker is trimmed.
	Seq uint64 `json:"seq"`
	// Refused is set for a command that came to a deleted session. No log can
	// hold its ending, so the marker does, on an outlet of its own.
	Refused *events.InputSettled `json:"refused,omitempty"`
}

// Mark stores a marker, which also rings the edges of the binding's kind.
func (s *Store) Mark(ctx context.Context, session string, m Marker) error {
	o := Outlet{Kind: m.Binding.Kind, Session: session, Binding: m.Binding.ID}
	if err := o.check(); err != nil {
		return err
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	_, err = s.publish(ctx, o.subject(), nil, data)
	return err
}

// Marker reads an outlet's marker. Its Revision is zero if there is none.
func (s *Store) Marker(ctx context.Context, o Outlet) (Entry[Marker], error) {
	if err := o.check(); err != nil {
		return Entry[Marker]{}, err
	}
	m, err := s.last(ctx, outboxStream, o.subject())
	if m == nil {
		return Entry[Marker]{}, err
	}
	return decodeEntry[Marker](m)
}

// Unmark trims the marker at a revision. A later one stays.
func (s *Store) Unmark(ctx context.Context, o Outlet, revision uint64) error {
	if err := o.check(); err != nil {
		return err
	}
	return s.purgeBelow(ctx, outboxStream, o.subject(), revision+1)
}

// Marked lists the outlets of one kind that have a marker.
func (s *Store) Marked(ctx context.Context, kind string) ([]Outlet, error) {
	if err := checkTokens(kind); err != nil {
		return nil, err
	}
	subjects, _, err := s.subjects(ctx, outboxStream, "belay.out."+kind+".*.*")
	var outlets []Outlet
	for subject := range subjects {
		if o, ok := parseOutlet(subject); ok {
			outlets = append(outlets, o)
		}
	}
	return outlets, err
}

// Progress is how far a binding has been delivered. Writing it is an edge's claim, and its fence.
type Progress struct {
	Outlet
	Seq  uint64          `json:"seq"`
	Memo json.RawMessage `json:"memo,omitempty"`
	// Log is usually the place in the log of Seq's commit. It is only a hint.
	Log uint64 `json:"log,omitempty"`
	// Ended says that Seq is the binding's removal, and nothing after it may be delivered.
	Ended bool `json:"ended,omitempty"`
	// Beside says that a personal binding's session had a place of the same kind, whose edge
	// will claim both. It too is only a hint.
	Beside bool `json:"beside,omitempty"`
	// Edge is the one that claimed it last.
	Edge   string    `json:"edge"`
	Resume time.Time `json:"resume,omitzero"`
}

// Key is the outlet's in [Store.Cursors].
func (o Outlet) Key() string { return o.Session + "/" + o.Kind + "/" + o.Binding }

// Cursors holds each binding's progress.
func (s *Store) Cursors() Bucket[Progress] { return NewBucket[Progress](s, "cursors") }

// OnMark shares the rings of one kind among its edges. hear must not block.
func (s *Store) OnMark(kind string, hear func(Outlet)) (stop func(), err error) {
	if err := checkTokens(kind); err != nil {
		return nil, err
	}
	return s.subscribe("belay.news."+kind+".*.*", "edges", func(m *nats.Msg) {
		if o, ok := parseOutlet(m.Subject); ok {
			hear(o)
		}
	})
}

// listQuery asks an edge for all of its outlets. One of the first release answers "no".
const listQuery = "list"

// OnOutletQuery lets other edges ask this one whether it is delivering for an outlet.
func (s *Store) OnOutletQuery(edge string, holds func(Outlet) bool) (stop func(), err error) {
	return s.OnOutletQueries(edge, holds, func() []Outlet { return nil })
}

// OnOutletQueries is [Store.OnOutletQuery], and also answers [Store.HeldBy].
func (s *Store) OnOutletQueries(edge string, holds func(Outlet) bool, held func() []Outlet) (stop func(), err error) {
	if err := checkTokens(edge); err != nil {
		return nil, err
	}
	return s.subscribe("belay.edge."+edge, "", func(m *nats.Msg) {
		answer := "no"
		if string(m.Data) == listQuery {
			var subjects []string
			for _, o := range held() {
				subjects = append(subjects, o.subject())
			}
			answer = strings.Join(subjects, " ")
		} else if o, ok := parseOutlet(string(m.Data)); ok && holds(o) {
			answer = "yes"
		}
		_ = m.Respond([]byte(answer))
	})
}

// HeldBy asks an edge which outlets it is delivering for. An error means that it did not answer.
func (s *Store) HeldBy(ctx context.Context, edge string) (held []Outlet, _ error) {
	answer, err := s.askEdge(ctx, edge, listQuery)
	for subject := range strings.FieldsSeq(answer) {
		if o, ok := parseOutlet(subject); ok {
			held = append(held, o)
		}
	}
	return held, err
}

// AskEdge asks an edge whether it is delivering for an outlet. An error means
// that it did not answer.
func (s *Store) AskEdge(ctx context.Context, edge string, o Outlet) (holds bool, err error) {
	answer, err := s.askEdge(ctx, edge, o.subject())
	return answer == "yes", err
}

func (s *Store) askEdge(ctx context.Context, edge, question string) (string, error) {
	if err := checkTokens(edge); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*ringTimeout)
	defer cancel()
	reply, err := s.nc.RequestWithContext(ctx, "belay.edge."+edge, []byte(question))
	if err != nil {
		return "", err
	}
	return string(reply.Data), nil
}

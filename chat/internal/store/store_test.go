package store

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func FuzzAddress(f *testing.F) {
	f.Add("C1", "")
	f.Add("a/b", "%2F/")
	f.Fuzz(func(t *testing.T, id, thread string) {
		want := chat.Place{Chat: id, Thread: thread}
		if got, err := ParseAddress(Address(want)); got != want || err != nil {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
	})
}

func TestClosedCardsAreKeptWhileTheyCanBeMistaken(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second+1), 0) }
	var cards []Card
	for i := range 20 {
		cards = append(cards, Card{Gate: strconv.Itoa(i), Opened: at(2 * i), Closed: at(2*i + 1)})
	}
	if kept := pruneCards(slices.Clone(cards)); !slices.Equal(kept, cards[20-keptClosedCards:]) {
		t.Errorf("with none open, these are kept: %v", kept)
	}
	cards = append(cards, Card{Gate: "open", Opened: at(10)})
	if kept := pruneCards(slices.Clone(cards)); !slices.Equal(kept, cards[5:]) {
		t.Errorf("with one open since the sixth, these are kept: %v", kept)
	}
}

func TestTheLogSaysWhetherASessionIsStillHere(t *testing.T) {
	t.Parallel()
	r, ctx, place := rig.New(t), harness.Context(t), chat.Place{Chat: "c", Thread: "t"}
	s, err := Open(r.Client, "memory")
	harness.Must(t, err)
	session := r.Session("s")
	binding := &events.Binding{Kind: "memory", Address: Address(place)}
	_, err = session.Post(ctx, events.Command{Kind: events.KindBind, InputID: "bind", Binding: binding})
	harness.Must(t, err)
	conv := Conversation{Session: session.ID(), Bind: "bind"}
	harness.Must(t, s.Edit(ctx, place, func(c *Conversation) bool {
		*c = conv
		return true
	}))
	if _, state, err := s.Bound(ctx, place, &conv); state == nil {
		t.Fatalf("a bind that waits for an owner should count: %v", err)
	}

	r.Owner(actors.Config{})
	state := harness.Until(t, session, "the binding", func(s *events.State) bool { return len(s.Bindings) == 1 })
	_, err = session.Control(ctx, events.Command{Kind: events.KindUnbind, Target: state.Bindings[0].ID})
	harness.Must(t, err)
	if _, state, err := s.Bound(ctx, place, &conv); state != nil || err != nil || conv.Session != "" || conv.Left != 1 {
		t.Errorf("after an unbind from elsewhere the place has %+v, %v", conv, err)
	}
}

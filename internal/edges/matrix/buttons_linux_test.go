//go:build interop

package matrix_test

import (
	"crypto/rand"
	"testing"

	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/dendrite"
	"github.com/belay/belay/test/rig/harness"
)

func TestASettledCardKeepsNoButton(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	s := dendrite.Start(t).NewService(t)
	ctx := t.Context()
	edge, other := s.Platform(), s.Platform()
	open := chat.Content{Text: "open", Buttons: []chat.Button{{Label: "Allow", Data: "a"}, {Label: "Deny", Data: "d"}}}
	post := func(t *testing.T, room chat.Place, c chat.Content) string {
		card, err := edge.Post(ctx, room, chat.Once{Key: rand.Text()}, c)
		harness.Must(t, err)
		return card
	}
	react := func(t *testing.T, room chat.Place, card, label string) {
		_, err := s.Bot.SendReaction(ctx, id.RoomID(room.Chat), dendrite.EventOf(card), label)
		harness.Must(t, err)
	}
	for name, openCard := range map[string]func(*testing.T, chat.Place) string{
		"it was just posted": func(t *testing.T, room chat.Place) string {
			return post(t, room, open)
		},
		"an edge died as it added a button": func(t *testing.T, room chat.Place) string {
			card := post(t, room, open)
			react(t, room, card, "Always")
			return card
		},
		"a repeated send stored a button twice": func(t *testing.T, room chat.Place) string {
			card := post(t, room, open)
			react(t, room, card, "Allow")
			return card
		},
		"another edge added its buttons": func(t *testing.T, room chat.Place) string {
			card := post(t, room, chat.Content{Text: "open"})
			harness.Must(t, other.Edit(ctx, room, card, open))
			return card
		},
	} {
		t.Run(name, func(t *testing.T) {
			const cards = 10
			room := chat.Place{Chat: s.NewChannel()}
			for range cards {
				harness.Must(t, edge.Edit(ctx, room, openCard(t, room), chat.Content{Text: "settled"}))
			}

			// A client that shows this has seen all that came before it.
			post(t, room, chat.Content{Text: "end"})
			harness.Eventually(t, "the last message", func() bool { return len(s.Shown(room)) == cards+1 })
			for i, card := range s.Shown(room)[:cards] {
				if card.Text != "settled" || len(card.Buttons) > 0 {
					t.Errorf("card %d says %q, with the buttons %v", i, card.Text, card.Buttons)
				}
			}
		})
	}
}

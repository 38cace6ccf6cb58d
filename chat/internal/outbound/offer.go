package outbound

import (
	"context"
	"slices"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/approval/answers"
)

// offer is the foot of a gate's card: how to answer it, or who can.
type offer struct {
	footer  string
	buttons []chat.Button
}

// offerAt fits a card to its reader in a direct conversation. Anywhere else every
// button stays, since anyone may be reading.
func (d *delivery) offerAt(ctx context.Context, gate events.Gate) (offer, error) {
	rights, err := d.makersRights(ctx)
	if store.Refusal(err) != nil {
		rights = access.ByRole(d.Binding.By.Role) // the binding is about to end
	} else if err != nil {
		return offer{}, err
	}
	right := rights.At(gate)
	alone := d.Binding.Personal
	if !alone && !access.IsRoute(d.Binding.By.User) {
		alone, err = d.store.IsDirect(ctx, d.writer.Place)
	}
	if alone {
		return offerTo(d.Session.ID(), gate, right), err
	}
	shared := offer{footer: answers.Hint(gate), buttons: gateButtons(d.Session.ID(), gate)}
	if right.Waiting != "" {
		shared.footer = words.Literal(right.Waiting) + "\n" + shared.footer
	}
	return shared, err
}

func (d *delivery) makersRights(ctx context.Context) (client.Rights, error) {
	maker, err := d.asMaker(ctx)
	if err != nil {
		return client.Rights{}, err
	}
	s, err := maker.Session(ctx, d.Session.ID())
	if err != nil {
		return client.Rights{}, err
	}
	return s.Rights(ctx)
}

// offerTo has only what one person may use.
func offerTo(session string, gate events.Gate, right client.Right) offer {
	buttons := slices.DeleteFunc(gateButtons(session, gate), func(b chat.Button) bool {
		action, _ := words.ParseAction(b.Data)
		switch action.Verb {
		case words.Show:
			return false
		case words.Deny, words.Reason:
			return !right.Deny
		case words.AllowTool, words.AllowDir, words.AllowAll:
			return !right.Grant
		}
		return !right.Allow
	})
	// Names are people's own text. The rest of a hint is Belay's Markdown.
	right.Waiting = words.Literal(right.Waiting)
	return offer{footer: answers.HintFor(gate, right), buttons: buttons}
}

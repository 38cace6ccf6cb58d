package push

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/events"
)

// audience lists the subscriptions that a notice is still owed to, by the rights that their users have now.
func (n *Notifier) audience(ctx context.Context, news *notice, state *events.State) ([]stored, error) {
	live, err := n.live(ctx)
	if err != nil {
		return nil, err
	}
	var audience []stored
	for _, s := range live {
		if s.Value.Created.After(news.At) || slices.Contains(news.Told, s.Value.id()) {
			continue
		}
		wanted, err := n.isFor(ctx, s.Value, news, state)
		if errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrForbidden) {
			continue // the user has just been removed, or has lost the session
		}
		if err != nil {
			return nil, err
		}
		if wanted {
			audience = append(audience, s)
		}
	}
	return audience, nil
}

func (n *Notifier) isFor(ctx context.Context, s subscription, news *notice, state *events.State) (bool, error) {
	user, err := n.operator.User(ctx, s.User)
	if err != nil || user.ID != s.UserID {
		return false, err
	}
	by := user.Principal("web")
	session := state.Summary()
	switch {
	case news.Topic == atGate:
		return n.gateIsFor(ctx, by, news.Gate, state)
	case !session.OpenTo(by):
		return false, nil
	case news.Topic == turnLost:
		return involved(by, state.Turn.Admission.By, session) && by.Role.AtLeast(events.Driver), nil
	}
	if !involved(by, news.Prompter, session) {
		return false, nil
	}
	own, err := n.operator.As(by).Session(ctx, state.ID)
	if err != nil {
		return false, err
	}
	lastRead, err := own.LastRead(ctx)
	return lastRead < news.Turn, err
}

// involved leaves out those who have a session only because it is shared with everyone.
func involved(by, prompter events.Principal, s events.Summary) bool {
	s.Members = slices.DeleteFunc(slices.Clone(s.Members), func(m string) bool { return m == events.Everyone })
	return by.Identity() == prompter.Identity() || s.Concerns(by)
}

func (n *Notifier) gateIsFor(ctx context.Context, by events.Principal, id string, state *events.State) (bool, error) {
	session := state.Summary()
	if !session.OpenTo(by) && !by.Role.AtLeast(events.Approver) {
		return false, nil
	}
	theirs, err := n.operator.As(by).Review(ctx, state.ID)
	if err != nil {
		return false, err
	}
	rights, err := theirs.Rights(ctx)
	gate, _ := state.Gate(id)
	right := rights.At(gate)
	// If the prompter cannot answer it, anyone who can must hear of it.
	return right.Allow && (right.Referred || involved(by, state.Turn.Admission.By, session)), err
}

// messageFor gives a reviewer neither the session's title nor a link to a page that they cannot open.
func (n *Notifier) messageFor(ctx context.Context, s subscription, news *notice, state *events.State) message {
	m := news.message(state.Summary())
	if news.Topic != atGate {
		return m
	}
	user, err := n.operator.User(ctx, s.User)
	if err != nil || !state.Summary().OpenTo(user.Principal("web")) {
		m.Title = oneLine(state.Turn.Admission.By.User+" needs a review", maxTitle)
		m.URL = "/#/waiting"
	}
	return m
}

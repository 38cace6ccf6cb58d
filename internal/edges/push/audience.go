package push

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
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
	if !session.OpenTo(by) {
		return false, nil
	}
	switch news.Topic {
	case atGate:
		return n.gateIsFor(ctx, by, news.Gate, state)
	case turnLost:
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
	separate, err := n.separateApprovers.Get(ctx, state.Spec.Pool)
	if err != nil {
		return false, err
	}
	gate, _ := state.Gate(id)
	canAnswer := func(p events.Principal) bool {
		if gate.Kind == events.GateQuestion {
			return p.Role.AtLeast(events.Driver)
		}
		ownTurn := separate.Value && slices.Contains(policy.Prompters(*state.Turn), p.User)
		return p.Role.AtLeast(events.Approver) && !ownTurn
	}
	prompter := state.Turn.Admission.By
	// If the prompter cannot answer it, anyone who can must hear of it.
	needed := involved(by, prompter, state.Summary()) || !canAnswer(prompter)
	return needed && canAnswer(by), nil
}

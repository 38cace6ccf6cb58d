package webhook

import (
	"context"
	"fmt"
	"net/url"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook/replies"
)

// bindChat has a platform's edge show the session from the next command on, and
// lets the people there answer its gates. Binding a place twice changes nothing.
func bindChat(ctx context.Context, s *client.Session, to config.ChatReply) error {
	// Package chat does not export this form, so a test holds the two alike.
	address := url.PathEscape(string(to.Chat))
	if to.Thread != "" {
		address += "/" + url.PathEscape(string(to.Thread))
	}
	binding := &events.Binding{Kind: to.Platform, Address: address, Place: to.Platform + ":" + address}
	_, err := s.Post(ctx, events.Command{Kind: events.KindBind, Binding: binding})
	return err
}

// tellChat reports a refusal by a session that could not be created, or is
// deleted. Such a session has no binding, so another one speaks for it.
func (l *ledger) tellChat(ctx context.Context, a *action, m replies.Message) error {
	s, err := l.client.As(a.principal()).Open(ctx, events.Spec{
		Key:       a.source() + "/refusals",
		Pool:      a.settings.Pool,
		OwnFolder: true,
	})
	if err == nil {
		err = bindChat(ctx, s, a.settings.Chat)
	}
	if err == nil {
		text := fmt.Sprintf("The input %s of the %s %s was refused: %s", m.InputID, a.kind, a.Name, m.Reason)
		_, err = s.Post(ctx, events.Command{
			Kind:    events.KindAnnounce,
			InputID: m.ID,
			Prompt:  &events.Prompt{Text: text},
		})
	}
	return err
}

package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/slack-go/slack"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// listener turns envelopes and history into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   string // the bot's user id
}

type interaction struct {
	Type    string
	User    struct{ ID string }
	Channel struct{ ID string }
	Message message
	Actions []struct {
		Value string
		Time  string `json:"action_ts"`
	}
}

type slashCommand struct {
	Trigger string `json:"trigger_id"`
	Channel string `json:"channel_id"`
	User    string `json:"user_id"`
	Text    string `json:"text"`
	// Respond takes five private replies within half an hour, wherever the command was typed.
	Respond string `json:"response_url"`
}

type handler = func(context.Context) error

func ignore(context.Context) error { return nil }

// route says how to handle an envelope, and what it must not overtake. One that
// is unknown or unreadable is only acknowledged.
func (l *listener) route(e envelope) (handle handler, lanes []string) {
	var (
		callback struct{ Event message }
		click    interaction
		command  slashCommand
	)
	switch {
	case e.Type == "events_api" && json.Unmarshal(e.Payload, &callback) == nil:
		return l.routeEvent(callback.Event)
	case e.Type == "interactive" && json.Unmarshal(e.Payload, &click) == nil &&
		click.Type == "block_actions" && len(click.Actions) > 0:
		click.Message.Channel = click.Channel.ID
		return func(ctx context.Context) error { return l.press(ctx, click) }, []string{click.Channel.ID + click.Message.place().Thread}
	case e.Type == "slash_commands" && json.Unmarshal(e.Payload, &command) == nil:
		return func(ctx context.Context) error { return l.command(ctx, command) }, []string{command.Channel}
	}
	return ignore, nil
}

func (l *listener) routeEvent(m message) (handle handler, lanes []string) {
	switch {
	case m.Type != "message" && m.Type != "app_mention":
		return ignore, nil
	case m.Subtype == "message_deleted":
		return l.routeDeletion(m.Channel, m.Deleted)
	case m.Subtype == "message_changed" && m.Changed != nil:
		channel := m.Channel
		previous := m.Previous
		m = *m.Changed
		m.Channel = channel
		if m.Subtype == "tombstone" { // what is left of a deleted message that has replies
			return l.routeDeletion(channel, m.ID)
		}
		// Slack also changes a message to add a link's preview, or to count its replies.
		if m.Edited == nil || previous != nil && previous.Text == m.Text {
			return ignore, nil
		}
	case m.Type == "app_mention" && m.Edited != nil:
		return ignore, nil // it comes as a change too
	}
	// The second key keeps a reply behind the root that starts its session, and an edit behind its message.
	return func(ctx context.Context) error { return l.receive(ctx, m, false) }, []string{m.Channel + m.Thread, m.Channel + m.ID}
}

func (l *listener) routeDeletion(channel, id string) (handle handler, lanes []string) {
	deleted := chat.Message{ID: id, Place: chat.Place{Chat: channel}, Deleted: true}
	return func(ctx context.Context) error { return l.host.Receive(ctx, deleted) }, []string{channel + id}
}

func (l *listener) receive(ctx context.Context, m message, fromHistory bool) error {
	if !m.fromPerson(l.me) {
		return nil
	}
	in := l.read(ctx, m)
	in.FromHistory = fromHistory && !in.Edited.IsZero()
	return l.host.Receive(ctx, in)
}

func (l *listener) press(ctx context.Context, c interaction) error {
	place := c.Message.place()
	notice, err := l.host.Press(ctx, chat.Click{
		ID: c.User.ID + "-" + c.Actions[0].Time, Place: place, Message: c.Message.ID,
		From: chat.Account{ID: c.User.ID}, Data: c.Actions[0].Value,
	})
	if err != nil || notice == "" {
		return err
	}
	options := []slack.MsgOption{slack.MsgOptionText(literal(notice), false), slack.MsgOptionParse(false)}
	if place.Thread != "" {
		options = append(options, slack.MsgOptionTS(place.Thread))
	}
	// The press is stored, so a failure costs only the notice.
	if _, err := l.api.PostEphemeralContext(ctx, place.Chat, c.User.ID, options...); err != nil {
		l.opts.Log.Debug("a press was not answered", "error", l.failure(err))
	}
	return nil
}

// command reads "/belay list" as "/list". Slack offers it everywhere but in threads: in
// channels that the app is not in, and between two people. So it is answered privately.
func (l *listener) command(ctx context.Context, c slashCommand) error {
	text, _ := l.typed(ctx, c.Text, l.me)
	in := chat.Message{
		ID:        c.Trigger,
		Place:     chat.Place{Chat: c.Channel},
		From:      chat.Account{ID: c.User},
		Sent:      time.Now(),
		Text:      "/" + cmp.Or(text, "help"),
		Mentioned: true,
		Slash:     true,
		Reply:     func(ctx context.Context, content chat.Content) error { return l.respond(ctx, c.Respond, content) },
	}
	if isDirect(c.Channel) {
		own, err := l.Direct(ctx, c.User)
		if err != nil && !is(err, "missing_scope") &&
			!errors.Is(err, chat.ErrGone) && !errors.Is(err, chat.ErrRejected) {
			return err
		}
		in.Direct = own == in.Place
	}
	return l.host.Receive(ctx, in)
}

// respond sends no token: the address is one.
func (p *Platform) respond(ctx context.Context, address string, c chat.Content) error {
	if !chatio.Trusted(address, p.base, "slack.com", "slack-gov.com") {
		return errors.New("the command came with no address of Slack's to answer at")
	}
	reply := &slack.WebhookMessage{Text: c.Text, ResponseType: slack.ResponseTypeEphemeral, Parse: "none"}
	return chatio.WithoutURL(slack.PostWebhookCustomHTTPContext(ctx, address, p.http, reply))
}

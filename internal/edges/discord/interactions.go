package discord

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Types of interaction.
const (
	commandUsed      = 2
	componentPressed = 3
	formSubmitted    = 5
)

// Types of response to one.
const (
	respondWithText = 4
	respondLater    = 5
	respondSilently = 6
	respondWithForm = 9
)

// Types of component and of option.
const (
	textInput    = 4
	labelled     = 18
	stringOption = 3
)

type interaction struct {
	ID          string `json:"id"`
	Application string `json:"application_id"`
	Type        int    `json:"type"`
	Token       string `json:"token"`
	Channel     string `json:"channel_id"`
	// User is set in direct messages, and Member elsewhere.
	User    user                 `json:"user"`
	Member  *struct{ User user } `json:"member"`
	Message struct{ ID string }  `json:"message"`
	Data    struct {
		CustomID string `json:"custom_id"`
		// Name and Options are a command's.
		Name    string `json:"name"`
		Options []struct{ Value string }
		// Fields are a form's.
		Fields []struct{ Component struct{ Value string } } `json:"components"`
	} `json:"data"`
}

func (i interaction) from() chat.Account {
	if i.Member != nil {
		return chat.Account{ID: i.Member.User.ID}
	}
	return chat.Account{ID: i.User.ID}
}

func (l *listener) interact(ctx context.Context, i interaction) error {
	if label, asks := chat.AsksForText(i.Data.CustomID); asks && i.Type == componentPressed {
		if l.respond(ctx, i, form(i.Data.CustomID, label)) {
			return nil
		}
		// The press is too old for a form, so the engine asks in a message.
	}
	c, err := l.channel(ctx, i.Channel)
	if errors.Is(err, chat.ErrGone) || errors.Is(err, chat.ErrRejected) {
		l.respond(ctx, i, notice("I cannot see this channel. Give me the View Channel permission here, or write to me directly."))
		return nil
	}
	if err != nil {
		return err
	}
	if i.Type == commandUsed {
		return l.command(ctx, i, c)
	}
	click := chat.Click{ID: i.ID, Place: c.place(), Message: i.Message.ID, From: i.from(), Data: i.Data.CustomID}
	for _, field := range i.Data.Fields {
		click.Text += field.Component.Value
	}
	text, err := l.host.Press(ctx, click)
	if err != nil {
		return err
	}
	l.respond(ctx, i, notice(text))
	return nil
}

// respond reports whether Discord took the response. It takes one, within three seconds.
func (l *listener) respond(ctx context.Context, i interaction, response object) bool {
	err := l.call(ctx, http.MethodPost, "/interactions/"+url.PathEscape(i.ID)+"/"+url.PathEscape(i.Token)+"/callback", response, nil)
	if err != nil && !is(err, alreadyAnswered) {
		l.opts.Log.Debug("an interaction was not answered", "error", err)
		return false
	}
	return true
}

func notice(text string) object {
	if text == "" {
		return object{"type": respondSilently}
	}
	return object{"type": respondWithText, "data": ephemeral(chat.Content{Text: escape(text)})}
}

func ephemeral(c chat.Content) object {
	data := payload(c)
	data["flags"] = flagEphemeral | flagNoEmbeds
	return data
}

// form comes back with the id of the button that opened it.
func form(id, label string) object {
	const paragraph = 2
	input := object{"type": textInput, "custom_id": "text", "style": paragraph, "required": true, "max_length": 4000}
	return object{"type": respondWithForm, "data": object{
		"custom_id":  id,
		"title":      "Deny with a reason",
		"components": []object{{"type": labelled, "label": label, "component": input}},
	}}
}

// command answers privately. The first reply takes the place of Discord's "thinking".
func (l *listener) command(ctx context.Context, i interaction, c channel) error {
	l.respond(ctx, i, object{"type": respondLater, "data": object{"flags": flagEphemeral}})
	text := "/" + i.Data.Name
	for _, option := range i.Data.Options {
		text += " " + option.Value
	}
	text, _ = l.typed(ctx, message{Content: text}, c.Guild, "")
	webhook := "/webhooks/" + url.PathEscape(i.Application) + "/" + url.PathEscape(i.Token)
	var replied atomic.Bool
	return l.host.Receive(ctx, chat.Message{
		ID:        i.ID,
		Place:     c.place(),
		From:      i.from(),
		Sent:      timeOf(i.ID),
		Text:      text,
		Direct:    c.direct(),
		Mentioned: true,
		Slash:     true,
		Reply: func(ctx context.Context, content chat.Content) error {
			if replied.Swap(true) {
				return l.call(ctx, http.MethodPost, webhook, ephemeral(content), nil)
			}
			return l.call(ctx, http.MethodPatch, webhook+"/messages/@original", payload(content), nil)
		},
	})
}

const maxCommands = 100

var commandName = lazy.Regexp(`^[-_\p{Ll}\p{Lo}\p{N}]+$`)

// isCommandName counts apart from the pattern, where a count would cost every process 2 MB.
func isCommandName(name string) bool {
	return commandName().MatchString(name) && utf8.RuneCountInString(name) <= 32
}

// SetCommands implements [chat.Menu]. A command that takes arguments has one option for all of them.
func (p *Platform) SetCommands(ctx context.Context, commands []chat.Command) error {
	app, err := p.application(ctx)
	if err != nil {
		return err
	}
	list := []object{}
	for _, c := range commands {
		if !isCommandName(c.Name) || len(list) == maxCommands {
			continue
		}
		command := object{"name": c.Name, "description": events.Cut(cmp.Or(c.Description, c.Name), 96)}
		if c.Hint != "" {
			command["options"] = []object{{
				"type": stringOption, "name": "text", "description": events.Cut(c.Hint, 96), "required": !strings.HasPrefix(c.Hint, "["),
			}}
		}
		list = append(list, command)
	}
	return p.call(ctx, http.MethodPut, "/applications/"+url.PathEscape(app.ID)+"/commands", list, nil)
}

package web

import (
	"cmp"
	"errors"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/typed"
)

type message struct {
	InputID     string              `json:"input_id,omitempty"`
	Text        string              `json:"text,omitempty"`
	Attachments []events.Attachment `json:"attachments,omitempty"`
	// Gates are those that were shown when the text was begun, even if they have
	// closed since. Only these can be answered, so the text never settles a later gate.
	Gates []events.Gate `json:"gates,omitempty"`
}

type outcome struct {
	// Reply is plain text for the sender alone.
	Reply   string          `json:"reply,omitempty"`
	Receipt *events.Receipt `json:"receipt,omitempty"`
	// Attach is a session to switch to.
	Attach string `json:"attach,omitempty"`
	// AttachmentsUnused says that the text was a command which sends no prompt for them to go with.
	AttachmentsUnused bool `json:"attachments_unused,omitempty"`
}

func (c *call) message() error {
	var in message
	if err := c.decodePrompt(&in); err != nil {
		return err
	}
	input := client.Input{ID: cmp.Or(in.InputID, client.NewID()), Text: in.Text, Attachments: in.Attachments}
	if err := events.CheckKey("input id", input.ID); err != nil {
		return err
	}
	meaning, err := c.interpret(in, input.ID)
	if err != nil {
		return err
	}
	if meaning.Command != "" {
		return c.typedCommand(input)
	}
	if err := c.needs(events.Driver); err != nil {
		return err
	}
	if meaning.Problem != nil {
		return meaning.Problem
	}
	if meaning.Answer == nil {
		return c.typedPrompt(input, meaning.Hint)
	}
	r, err := c.decide(events.Command{Kind: events.KindAnswer, InputID: input.ID, Answer: meaning.Answer})
	if err != nil {
		return err
	}
	return c.ok(outcome{Receipt: &r})
}

func (c *call) interpret(in message, inputID string) (typed.Meaning, error) {
	state, err := c.session.State(c.ctx)
	if err != nil {
		return typed.Meaning{}, err
	}
	text := typed.Text{Words: in.Text, Accompanied: len(in.Attachments) > 0}
	meaning := typed.Read(text, c.registry.Claims, typed.OnScreen(state, in.Gates, c.as.Principal(), time.Now()))
	if meaning.Problem == nil {
		return meaning, nil
	}
	// A resend must mean what it meant when it was stored, whatever has closed since.
	receipt, err := c.session.Receipt(c.ctx, inputID)
	switch {
	case errors.Is(err, events.ErrNotFound):
		return meaning, nil
	case receipt.Kind == events.KindAnswer:
		return typed.Read(text, c.registry.Claims, typed.Cards{Open: in.Gates}), nil
	}
	return typed.Meaning{}, err
}

func (c *call) typedCommand(input client.Input) error {
	res, _, err := c.registry.Handle(c.ctx, commands.Request{
		Client:  c.as,
		Session: c.session,
		InputID: input.ID,
		Text:    input.Text,
	})
	switch {
	case err != nil:
		return err
	case res.Refusal != nil:
		return res.Refusal.With("%s", res.Reply)
	case res.Submit != nil:
		if err := c.needs(events.Driver); err != nil {
			return err
		}
		res.Submit.Attachments = input.Attachments
		return c.typedPrompt(*res.Submit, res.Reply)
	}
	out := outcomeOf(res)
	out.AttachmentsUnused = len(input.Attachments) > 0
	return c.ok(out)
}

func outcomeOf(res commands.Result) outcome {
	out := outcome{Reply: res.Reply}
	if res.Attach != nil {
		out.Attach = res.Attach.ID()
	}
	return out
}

type commandText struct {
	InputID string `json:"input_id,omitempty"`
	Text    string `json:"text"`
}

type commandOutcome struct {
	outcome
	// NeedsSession says that nothing was done, because the text is a prompt or makes one.
	NeedsSession bool `json:"needs_session,omitempty"`
}

// runCommand runs a command outside any session.
func (c *call) runCommand() error {
	var in commandText
	if err := c.decodePrompt(&in); err != nil {
		return err
	}
	if c.registry.Named(in.Text) == "" {
		return c.ok(commandOutcome{NeedsSession: true})
	}
	res, _, err := c.registry.Handle(c.ctx, commands.Request{Client: c.as, InputID: in.InputID, Text: in.Text})
	switch {
	case err != nil:
		return err
	case res.Refusal != nil:
		return res.Refusal.With("%s", res.Reply)
	}
	return c.ok(commandOutcome{outcome: outcomeOf(res), NeedsSession: res.Submit != nil})
}

func (c *call) typedPrompt(input client.Input, reply string) error {
	r, err := c.session.Submit(c.ctx, input)
	if errors.Is(err, events.ErrConflict) {
		return withReceipt(err, r)
	}
	if err != nil {
		return err
	}
	return c.ok(outcome{Reply: reply, Receipt: &r})
}

type commandList struct {
	Commands []commandInfo `json:"commands"`
}

type commandInfo struct {
	Name        string      `json:"name"`
	Hint        string      `json:"hint,omitempty"`
	Description string      `json:"description"`
	Role        events.Role `json:"role"`
}

func (c *call) listCommands() error {
	list := commandList{Commands: []commandInfo{}}
	for _, info := range c.registry.List() {
		list.Commands = append(list.Commands, commandInfo{info.Name, info.Hint, info.Description, info.Role})
	}
	return c.ok(list)
}

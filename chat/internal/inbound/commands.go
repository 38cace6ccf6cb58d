package inbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

// prefixes begin a command. Slack keeps the slash for itself.
const prefixes = "/!"

// isCommand takes any word for a command's name, so that a slip of the finger earns
// a hint and is not taken as an answer. A path is no word.
func (r *reading) isCommand(name string) bool {
	return commandName().MatchString(name) && len(r.msg.Attachments) == 0 && r.msg.Edited.IsZero()
}

// text is the message as package typed reads it.
func (r *reading) text() typed.Text {
	return typed.Text{
		Words:       r.msg.Text,
		Prefixes:    prefixes,
		Accompanied: accompanied(r.msg) || !r.msg.Edited.IsZero() || len(r.job.Parts) > 1,
		NoPrompts:   r.state == nil,
	}
}

// typedCommand returns no name unless the message is a command.
func (r *reading) typedCommand() (name, args string) {
	meaning := typed.Read(r.text(), r.isCommand, typed.Cards{})
	return meaning.Command, meaning.Args
}

// prefix is the character that the sender began their command with.
func (r *reading) prefix() string { return r.msg.Text[:1] }

func (r *reading) command(ctx context.Context, name, args string) (err error) {
	call := chat.Call{
		Name:    name,
		Args:    args,
		InputID: r.store.Qualify(r.job.Key),
		Place:   r.msg.Place,
		Client:  r.store.Client.As(r.job.By),
	}
	if r.state != nil {
		// Someone who may not see the session can still list, start and attach their own.
		call.Session, err = call.Client.Session(ctx, r.conv.Session)
		if store.Ignore(err, events.ErrForbidden) != nil {
			return err
		}
	}
	local, isLocal := r.commands.local[name]
	switch {
	case local.Run != nil:
		return r.runHandler(ctx, local.Run, call)
	case isLocal:
		return r.ownCommand(ctx, call)
	case name == "help" && !r.commands.disables(name), name == "start" && args == "" && !r.commands.knows(name):
		r.job.say(r.help())
		return nil
	}
	return r.sharedCommand(ctx, call)
}

func (r *reading) sharedCommand(ctx context.Context, call chat.Call) error {
	result, isCommand, err := r.commands.shared.Handle(ctx, commands.Request{
		Client:     call.Client,
		Session:    call.Session,
		InputID:    call.InputID,
		Text:       r.msg.Text,
		Prefixes:   prefixes,
		Defaults:   r.defaults(),
		SendsPatch: true,
		Public:     !r.msg.Direct,
	})
	if err != nil {
		return err
	}
	if !isCommand {
		return r.unknownCommand(ctx, call)
	}
	r.job.say(words.Literal(result.Reply))
	if result.PatchOf != nil {
		r.job.Notes = append(r.job.Notes, &note{Session: call.Session.ID(), PatchOf: result.PatchOf})
	}
	if s := result.Attach; s != nil {
		r.job.Session = s.ID()
		r.job.Join = r.joining(words.Title(s.Summary()))
		r.job.Join.Replace = true
		if r.msg.Topics && r.msg.Direct && call.Name != "attach" {
			r.job.Join.Thread = threadCalled(words.Title(s.Summary()))
		}
	}
	if result.Submit != nil {
		return r.prompt(ctx, *result.Submit)
	}
	return nil
}

// unknownCommand leaves to the agent what begins with a slash, since it may be a
// path or a command of an agent that has not described itself yet.
func (r *reading) unknownCommand(ctx context.Context, call chat.Call) error {
	isAgents := r.state != nil && slices.ContainsFunc(r.state.Agent.Commands, func(c events.AgentCommand) bool {
		return strings.EqualFold(c.Name, call.Name)
	})
	switch {
	case r.options.CatchAll != nil && !isAgents:
		return r.runHandler(ctx, r.options.CatchAll, call)
	case r.prefix() == "/":
		return r.prompt(ctx, client.Input{Text: r.msg.Text})
	}
	r.job.say("There is no command " + markup.Code("!"+call.Name) + ". Send `!help` for the list.")
	return nil
}

func (r *reading) runHandler(ctx context.Context, run chat.Handler, call chat.Call) error {
	reply, err := recovering(ctx, run, call)
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, events.ErrUnavailable) {
			return err
		}
		r.log.Warn("a command failed", "command", call.Name, "error", err)
		reply = words.Warning(r.prefix() + call.Name + " failed: " + describe.Brief(err.Error(), 300))
	}
	r.job.say(events.Cut(reply, maxNote))
	return nil
}

// recovering turns a handler's panic into an error.
func recovering(ctx context.Context, run chat.Handler, call chat.Call) (reply string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return run(ctx, call)
}

func (r *reading) ownCommand(ctx context.Context, call chat.Call) error {
	args := strings.ToLower(call.Args)
	switch {
	case call.Name == "detach" && r.state == nil:
		return events.ErrNotFound.With("there is no session here")
	case call.Name == "detach" && args == "":
		return r.detach(ctx, r.job, r.conv, "")
	case call.Name == "quiet" && !r.msg.Direct && !r.job.By.Role.AtLeast(events.Driver):
		return events.ErrForbidden.With("changing what a thread shows needs the driver role")
	case call.Name == "quiet" && !r.msg.Direct && r.state == nil:
		return events.ErrNotFound.With("there is no session here; send it in a session's thread")
	case call.Name == "quiet" && (args == "" || args == "on" || args == "off"):
		return r.setQuiet(ctx, args != "off")
	}
	return events.ErrInvalid.With("write it as: %s%s %s", r.prefix(), call.Name, r.commands.local[call.Name].Hint)
}

func (r *reading) setQuiet(ctx context.Context, quiet bool) error {
	if quiet {
		r.job.say("Tool activity is hidden here from the next turn.")
	} else {
		r.job.say("Tool activity is shown here from the next turn.")
	}
	return r.store.Edit(ctx, r.msg.Place, func(c *store.Conversation) bool {
		c.Quiet = &quiet
		return true
	})
}

func (r *reading) help() string {
	all := r.commands.list()
	if r.state != nil && r.state.Summary().OpenTo(r.job.By) {
		for _, c := range r.state.Agent.Commands {
			if !r.commands.knows(strings.ToLower(c.Name)) {
				description := "(the agent's) " + describe.Brief(c.Description, 80)
				all = append(all, chat.Command{Name: c.Name, Hint: c.Hint, Description: description})
			}
		}
	}
	slices.SortFunc(all, byName)
	text := "Anything that is not a command is a prompt. A command begins with `!` or `/`.\n"
	for _, c := range all {
		text += "\n" + words.Code(r.prefix()+c.Name+" "+c.Hint) + " " + words.Literal(c.Description)
	}
	return text
}

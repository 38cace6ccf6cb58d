package chat

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/commands"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/describe"
)

// ownCommands are the ones that only a chat has.
var ownCommands = []Command{
	{Name: "detach", Description: "Stop following the session here; it goes on elsewhere"},
	{Name: "pair", Hint: "code", Description: "Link this account to a user, with a code from belay pair"},
	{Name: "quiet", Hint: "[on | off]", Description: "Hide or show tool activity here"},
}

var commandShape = regexp.MustCompile(`(?s)^[!/](\pL[\pL\pN_:-]*)(?:\s+(.*))?$`)

func (e *engine) registerCommands() (err error) {
	cfg := config.Commands{Custom: map[string]config.Command{}}
	e.custom = map[string]Command{}
	for _, c := range slices.Concat(ownCommands, e.options.Commands) {
		if c.Name = strings.ToLower(c.Name); !commandShape.MatchString("!"+c.Name) || strings.Contains(c.Name, " ") {
			return fmt.Errorf("the command %q needs a name of one word, with no prefix", c.Name)
		}
		if e.custom[c.Name] = c; c.Run == nil && !slices.ContainsFunc(ownCommands, func(own Command) bool { return own.Name == c.Name && c.Prompt == "" }) {
			cfg.Custom[c.Name] = config.Command{Description: c.Description, Prompt: c.Prompt}
			delete(e.custom, c.Name)
		}
	}
	for _, name := range e.options.Disabled {
		cfg.Disabled = append(cfg.Disabled, strings.ToLower(name))
		delete(e.custom, strings.ToLower(name))
	}
	e.options.Disabled = cfg.Disabled
	e.registry, err = commands.New(cfg)
	return err
}

func (e *engine) knows(name string) bool {
	_, custom := e.custom[name]
	return custom || e.registry.Claims(name)
}

// typedCommand returns no name for a path, a bare prefix or a message with files.
func (r *reading) typedCommand() (name, args string) {
	if m := commandShape.FindStringSubmatch(r.m.Text); m != nil && len(r.m.Attachments) == 0 {
		return strings.ToLower(m[1]), m[2]
	}
	return "", ""
}

func (r *reading) command(ctx context.Context, name, args string) (err error) {
	call := Call{Name: name, Args: args, InputID: r.qualified(r.j.Key), Place: r.m.Place, Client: r.client.As(r.j.By)}
	if r.state != nil {
		// Someone who may not see the session can still list, start and attach their own.
		if call.Session, err = call.Client.Session(ctx, r.room.Session); ignore(err, events.ErrForbidden) != nil {
			return err
		}
	}
	switch custom, ok := r.custom[name]; {
	case custom.Run != nil:
		return r.handle(ctx, custom.Run, call)
	case ok:
		return r.ownCommand(ctx, call)
	case name == "help" && !slices.Contains(r.options.Disabled, name), name == "start" && args == "" && !r.knows(name):
		r.j.say(r.help())
		return nil
	}

	result, isCommand, err := r.registry.Handle(ctx, commands.Request{
		Client: call.Client, Session: call.Session, InputID: call.InputID, Text: r.m.Text, Prefixes: "/!",
		Defaults: r.options.spec(r.m.Place.Chat),
	})
	switch {
	case err != nil:
		return err
	case !isCommand:
		return r.unknown(ctx, call)
	}
	r.j.say(literal(result.Reply))
	if s := result.Attach; s != nil {
		r.j.Session, r.j.Join = s.ID(), r.joining(sessionTitle(s.Summary()))
		r.j.Join.Replace = true
	}
	if result.Submit != nil {
		return r.prompt(ctx, *result.Submit)
	}
	return nil
}

// unknown leaves to the agent what begins with a slash, since it may be a path
// or a command of an agent that has not described itself yet.
func (r *reading) unknown(ctx context.Context, call Call) error {
	agents := r.state != nil && slices.ContainsFunc(r.state.Agent.Commands, func(c events.AgentCommand) bool { return strings.EqualFold(c.Name, call.Name) })
	switch {
	case r.options.CatchAll != nil && !agents:
		return r.handle(ctx, r.options.CatchAll, call)
	case r.m.Text[0] == '/':
		return r.prompt(ctx, client.Input{Text: r.m.Text})
	}
	r.j.say("There is no command " + markup.Code("!"+call.Name) + ". Send `!help` for the list.")
	return nil
}

func (r *reading) handle(ctx context.Context, run Handler, call Call) error {
	reply, err := func() (reply string, err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
			}
		}()
		return run(ctx, call)
	}()
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, events.ErrUnavailable) {
			return err
		}
		r.log.Warn("a command failed", "command", call.Name, "error", err)
		reply = warning(r.m.Text[:1] + call.Name + " failed: " + describe.Brief(err.Error(), 300))
	}
	r.j.say(events.Cut(reply, maxNote))
	return nil
}

func (r *reading) ownCommand(ctx context.Context, call Call) error {
	switch args := strings.ToLower(call.Args); {
	case call.Name == "detach" && r.state == nil:
		return events.ErrNotFound.With("there is no session here")
	case call.Name == "detach" && args == "":
		return r.detach(ctx, r.j, r.room, "")
	case call.Name == "quiet" && !r.m.Direct && !r.j.By.Role.AtLeast(events.Driver):
		return events.ErrForbidden.With("changing what a thread shows needs the driver role")
	case call.Name == "quiet" && !r.m.Direct && r.state == nil:
		return events.ErrNotFound.With("there is no session here; send it in a session's thread")
	case call.Name == "quiet" && (args == "" || args == "on" || args == "off"):
		r.j.say(map[bool]string{true: "Tool activity is hidden here from the next turn.", false: "Tool activity is shown here from the next turn."}[args != "off"])
		return r.editRoom(ctx, r.m.Place, func(now *room) bool { now.Quiet = new(args != "off"); return true })
	}
	return events.ErrInvalid.With("write it as: %s%s %s", r.m.Text[:1], call.Name, r.custom[call.Name].Hint)
}

func (r *reading) help() string {
	all := maps.Clone(r.custom)
	for _, info := range r.registry.List() {
		if _, replaced := all[info.Name]; !replaced {
			all[info.Name] = Command{Name: info.Name, Hint: info.Hint, Description: info.Description}
		}
	}
	if r.state != nil && r.state.Summary().OpenTo(r.j.By) {
		for _, c := range r.state.Agent.Commands {
			if !r.knows(strings.ToLower(c.Name)) {
				all[c.Name] = Command{Name: c.Name, Hint: c.Hint, Description: "(the agent's) " + describe.Brief(c.Description, 80)}
			}
		}
	}
	text := "Anything that is not a command is a prompt. A command begins with `!` or `/`.\n"
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text += "\n" + code(strings.TrimSpace(r.m.Text[:1]+name+" "+all[name].Hint)) + " " + literal(all[name].Description)
	}
	return text
}

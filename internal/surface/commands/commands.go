// Package commands is the one registry of typed commands, such as /status and
// /undo, for every surface.
//
// A command only translates: the session's actor decides who may do what. Each
// is idempotent by its input id, so a surface may handle a message again after
// a crash. Text that names no command is a prompt, which is how an agent's own
// commands and "/etc/hosts is wrong" reach the agent.
package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
)

// Info describes a command.
type Info struct {
	// Name is in lower case, with no prefix. Hint shows the arguments, if it takes any.
	Name, Hint, Description string
	// Role is the least that lets someone do all that the command does.
	Role events.Role
}

// Request is text that someone typed.
type Request struct {
	// Client acts as the sender. Session must come from it, and may be nil.
	Client  *client.Client
	Session *client.Session
	// InputID names the message. Handling it again changes nothing more.
	InputID string
	Text    string
	// Prefixes are the characters that begin a command: "/", the default, or "/!".
	Prefixes string
	// Defaults holds the agent, workspace, pool and lost-turn policy for `new`,
	// where neither its arguments nor Session give them.
	Defaults events.Spec
	// Spell, if set, says how a command is typed on this surface. Otherwise
	// replies use the prefix that the sender used.
	Spell func(name string) string
	// SendsPatch says that the surface acts on [Result.PatchOf].
	SendsPatch bool
	// Public says that others see the reply, so it quotes no session but Session.
	Public bool
}

// Result is what the surface does next.
type Result struct {
	// Reply is plain text for the sender. It may be empty if Submit is set.
	Reply string
	// Submit is a prompt for the surface to submit. Its ID is the request's.
	Submit *client.Input
	// Turn is the input id of a turn that the command began.
	Turn string
	// Attach is a session for the surface to switch to.
	Attach *client.Session
	// PatchOf asks the surface to send, as a file, the patch of a turn, or with zero of the session.
	PatchOf *uint64

	// Refusal is set if nothing was done. Reply words it already.
	Refusal *events.Error
	// Pending says that the command is stored, and no owner took it in time.
	Pending bool
	// Receipt is that of the control that the command stored, if it stored one.
	Receipt events.Receipt
}

type command struct {
	Info
	// anywhere says that it needs no session.
	anywhere bool
	run      func(*call, context.Context) (Result, error)
}

// Registry holds the commands. It is safe for concurrent use.
type Registry struct {
	// Wait is how long a command waits for an owner, before it replies that it
	// is stored and waiting.
	Wait time.Duration

	commands map[string]command
	disabled []string
}

// New returns the built-in commands with the operator's changes. A template
// replaces a built-in command of the same name.
func New(cfg config.Commands) (*Registry, error) {
	r := &Registry{Wait: 15 * time.Second, commands: map[string]command{}}
	for _, c := range builtins() {
		r.commands[c.Name] = c
	}
	for name, custom := range cfg.Custom {
		name = strings.ToLower(name)
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) || custom.Prompt == "" {
			return nil, fmt.Errorf("commands.custom.%s needs a one-word name and a prompt", name)
		}
		r.commands[name] = template(name, custom)
	}
	for _, name := range cfg.Disabled {
		r.disabled = append(r.disabled, strings.ToLower(name))
		delete(r.commands, strings.ToLower(name))
	}
	return r, nil
}

// List returns the commands that are not disabled, by name.
func (r *Registry) List() []Info {
	var list []Info
	for _, name := range slices.Sorted(maps.Keys(r.commands)) {
		list = append(list, r.commands[name].Info)
	}
	return list
}

// Handle runs the command in req.Text. If there is none, isCommand is false and
// the text is a prompt. A refusal is a reply; an error means that Belay could
// not be reached, and the same request may be handled again.
func (r *Registry) Handle(ctx context.Context, req Request) (res Result, isCommand bool, err error) {
	c, ok := r.parse(req)
	if !ok {
		return Result{}, false, nil
	}
	cmd, known := r.commands[c.name]
	switch {
	case slices.Contains(r.disabled, c.name):
		err = events.ErrForbidden.With("the operator has disabled it")
	case !known:
		return c.agentCommand(ctx)
	case c.Session == nil && !cmd.anywhere:
		err = events.ErrNotFound.With("there is no session here yet; send a prompt, or use %s or %s",
			c.spell("new"), c.spell("attach"))
	case c.args != "" && cmd.Hint == "", c.args == "" && cmd.Hint != "" && cmd.Hint[0] != '[':
		err = c.misused()
	default:
		res, err = cmd.run(c, ctx)
	}
	res.Receipt = c.receipt
	refusal, coded := errors.AsType[*events.Error](err)
	switch {
	case errors.Is(err, ErrNoOwner):
		res.Pending = true
		res.Reply = c.spell(c.name) + " is stored, and waits for an owner: none has taken the session yet."
		err = nil
	case coded && !errors.Is(err, events.ErrUnavailable):
		res.Refusal = refusal
		res.Reply = c.spell(c.name) + ": " + refusal.Message
		err = nil
	}
	return res, true, err
}

// Split returns the name, in lower case, and the arguments of text that begins
// with one of the prefixes, by default "/". For other text the name is empty.
func Split(text, prefixes string) (name, args string) {
	text = strings.TrimSpace(text)
	if text == "" || !strings.Contains(cmp.Or(prefixes, "/"), text[:1]) {
		return "", ""
	}
	name = text[1:]
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		args = strings.TrimSpace(name[end:])
		name = name[:end]
	}
	return strings.ToLower(name), args
}

func (r *Registry) parse(req Request) (*call, bool) {
	name, args := Split(req.Text, req.Prefixes)
	if name == "" {
		return nil, false
	}
	if req.InputID == "" {
		req.InputID = client.NewID()
	}
	return &call{Request: req, registry: r, prefix: strings.TrimSpace(req.Text)[:1], name: name, args: args}, true
}

func template(name string, custom config.Command) command {
	info := Info{
		Name:        name,
		Hint:        "[text]",
		Description: cmp.Or(custom.Description, "Send the operator's "+name+" prompt"),
		Role:        events.Driver,
	}
	return command{Info: info, anywhere: true, run: func(c *call, _ context.Context) (Result, error) {
		if strings.Contains(custom.Prompt, "{args}") {
			return c.submit(events.KindSubmit, strings.ReplaceAll(custom.Prompt, "{args}", c.args))
		}
		return c.submit(events.KindSubmit, strings.TrimSpace(custom.Prompt+"\n\n"+c.args))
	}}
}

// Claims reports whether a name is Belay's, disabled or not, and so hides an
// agent's command of that name.
func (r *Registry) Claims(name string) bool {
	name = strings.ToLower(name)
	_, known := r.commands[name]
	return known || slices.Contains(r.disabled, name)
}

// Disabled reports whether the operator has turned a command off.
func (r *Registry) Disabled(name string) bool { return slices.Contains(r.disabled, name) }

// Named returns the command of Belay's that text begins with, after a slash, or "".
func (r *Registry) Named(text string) string {
	if name, _ := Split(text, "/"); r.Claims(name) {
		return name
	}
	return ""
}

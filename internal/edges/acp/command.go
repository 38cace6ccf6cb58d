package acp

import (
	"slices"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/typed"
)

// elsewhere holds the commands that switch sessions, which ACP leaves to the editor.
var elsewhere = map[string]string{
	"new":    "Start a new thread in the editor. To empty this session's context, send `/reset`.",
	"attach": "Open the session from the editor's list of threads.",
	"fork":   "Use the editor's own command to fork a thread.",
}

// commandList is Belay's commands, and those of the agent's that they do not hide.
func (e *editor) commandList(s *events.State) []object {
	list := []object{}
	add := func(name, description, hint string) {
		command := object{"name": name, "description": description}
		if hint != "" {
			command["input"] = object{"hint": hint}
		}
		list = append(list, command)
	}
	for _, c := range e.registry.List() {
		if elsewhere[c.Name] == "" {
			add(c.Name, c.Description, c.Hint)
		}
	}
	for _, c := range s.Agent.Commands {
		if !e.registry.Claims(c.Name) {
			add(c.Name, c.Description, c.Hint)
		}
	}
	return list
}

// command runs the command in a prompt. If there is none, or it yields text, in
// is left for the caller to submit. Otherwise the receipt is what p waits for.
func (w *window) command(p *prompt, in *client.Input) (r events.Receipt, submit bool, err error) {
	res, isCommand, err := w.handleCommand(p, in)
	switch {
	case err != nil && p.ctx.Err() != nil:
		return r, false, errInDoubt
	case err != nil || !isCommand:
		return r, err == nil, err
	case res.Submit != nil:
		*in = *res.Submit
		return r, true, nil
	}
	w.locked(func() {
		if strings.Contains(res.Reply, "\n") {
			res.Reply = fenced(res.Reply)
		}
		// A turn that has begun speaks for itself.
		if (res.Turn == "" || res.Receipt.Status == events.Accepted) && !p.isAnswered() {
			w.say(res.Reply)
		}
	})
	if res.Turn != "" {
		return res.Receipt, false, nil
	}
	// The response waits until the editor has been shown what the command changed.
	return events.Receipt{Seq: res.Receipt.Seq}.End(events.Completed, nil), false, nil
}

func (w *window) handleCommand(p *prompt, in *client.Input) (res commands.Result, isCommand bool, err error) {
	name := typed.Read(typed.Text{Words: in.Text}, w.editor.registry.Claims, typed.Cards{}).Command
	if name == "" {
		return res, false, nil
	}
	if reply := elsewhere[name]; reply != "" {
		return commands.Result{Reply: reply}, true, nil
	}
	w.locked(func() { p.command = true })
	res, err = persist(p.ctx, func() (res commands.Result, err error) {
		res, isCommand, err = w.editor.registry.Handle(p.ctx, commands.Request{
			Client:  w.editor.belay,
			Session: w.session,
			InputID: in.ID,
			Text:    in.Text,
		})
		return res, err
	})
	if res.Submit != nil {
		w.locked(func() {
			p.command = false
			// Someone else's turn is not this editor's to steer.
			if t := w.state.Turn; res.Submit.Kind == events.KindSteer && t != nil && w.own[t.Admission.ID] == 0 {
				res.Submit.Kind = events.KindSubmit
			}
		})
	}
	return res, isCommand, err
}

// commanding reports whether a command of this editor's is under way. Its reply says what it changed.
func (w *window) commanding() bool {
	return slices.ContainsFunc(w.prompts, func(p *prompt) bool { return p.command && p.admission != w.turn.admission })
}

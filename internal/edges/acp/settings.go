package acp

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

const (
	optionMode  = "mode"
	optionModel = "model"
)

var modes = []events.Choice{
	{ID: string(events.ModeDefault), Label: "Default", Description: "Ask before every edit and command"},
	{ID: string(events.ModeAcceptEdits), Label: "Accept Edits", Description: "Allow edits in the workspace; ask about commands"},
	{ID: string(events.ModeDontAsk), Label: "Don't Ask", Description: "Allow edits anywhere; ask about commands and sensitive files"},
	{ID: string(events.ModePlan), Label: "Plan", Description: "Show a plan for approval before changing anything"},
}

// told is what the editor last heard of the settings. A response may be ahead
// of the follower, and the editor must not then be sent back in time.
type told struct {
	state   *events.State
	updates map[string]object
}

// settings is the body of a response that opens a window.
func (w *window) settings(s *events.State) object {
	all := w.settingUpdates(s)
	w.told = told{state: s, updates: map[string]object{
		"current_mode_update":  all["current_mode_update"],
		"config_option_update": all["config_option_update"],
	}}
	about := object{
		"sessionId": s.ID,
		"agent":     s.Spec.Agent,
		"workspace": s.Settings.Workspace,
		"creator":   s.Spec.Creator.String(),
	}
	if s.Spec.Fork != nil {
		about["forkedFrom"] = s.Spec.Fork.Session
	}
	return object{
		"modes":         object{"currentModeId": modeOf(s), "availableModes": choices("id", modes)},
		"configOptions": configOptions(s), "_meta": meta(about),
	}
}

// showSettings sends whatever has changed.
func (w *window) showSettings(s *events.State) {
	if s.Seq < w.told.state.Seq {
		s = w.told.state
	}
	if s.Deleted != nil {
		return
	}
	w.told.state = s
	all := w.settingUpdates(s)
	for _, kind := range []string{"available_commands_update", "current_mode_update", "config_option_update", "session_info_update", "usage_update"} {
		if u := all[kind]; u != nil && !reflect.DeepEqual(u, w.told.updates[kind]) {
			w.told.updates[kind] = u
			w.update(kind, u)
		}
	}
}

func (w *window) settingUpdates(s *events.State) map[string]object {
	all := map[string]object{
		"available_commands_update": {"availableCommands": w.editor.commandList(s)},
		"current_mode_update":       {"currentModeId": modeOf(s)},
		"config_option_update":      {"configOptions": configOptions(s)},
	}
	if s.Settings.Title != "" {
		all["session_info_update"] = object{"title": s.Settings.Title}
	}
	if u := s.Usage; u.ContextSize > 0 {
		all["usage_update"] = object{"used": u.ContextUsed, "size": u.ContextSize}
		if u.Cost > 0 && u.Currency != "" {
			all["usage_update"]["cost"] = object{"amount": u.Cost, "currency": u.Currency}
		}
	}
	return all
}

func modeOf(s *events.State) string { return string(cmp.Or(s.Settings.Mode, events.ModeDefault)) }

// configOptions has the mode, and the agent's options once it has run and named them.
func configOptions(s *events.State) []object {
	list := []object{{
		"id":           optionMode,
		"name":         "Mode",
		"category":     "mode",
		"type":         "select",
		"currentValue": modeOf(s),
		"options":      choices("value", modes),
	}}
	options := s.Agent.Options
	if !slices.ContainsFunc(options, func(o events.Option) bool { return o.ID == optionModel }) {
		options = append([]events.Option{{ID: optionModel, Name: "Model"}}, options...)
	}
	for _, o := range options {
		current := cmp.Or(s.Settings.Options[o.ID], o.Current)
		if o.ID == optionMode || current == "" {
			continue
		}
		if !slices.ContainsFunc(o.Choices, func(c events.Choice) bool { return c.ID == current }) {
			o.Choices = append([]events.Choice{{ID: current}}, o.Choices...)
		}
		option := object{
			"id":           o.ID,
			"name":         cmp.Or(o.Name, o.ID),
			"type":         "select",
			"currentValue": current,
			"options":      choices("value", o.Choices),
		}
		if o.ID == optionModel {
			option["category"] = "model"
		}
		list = append(list, option)
	}
	return list
}

func choices(key string, from []events.Choice) (list []object) {
	for _, c := range from {
		choice := object{key: c.ID, "name": cmp.Or(c.Label, c.ID)}
		if c.Description != "" {
			choice["description"] = c.Description
		}
		list = append(list, choice)
	}
	return list
}

func (e *editor) setMode(c *call) (object, error) {
	defer c.place.leave()
	var p struct{ ModeID string }
	if err := c.Decode(&p); err != nil {
		return nil, err
	}
	_, err := c.window.set(c, optionMode, p.ModeID)
	return object{}, err
}

func (e *editor) setOption(c *call) (object, error) {
	defer c.place.leave()
	var p struct{ ConfigID, Value string }
	if err := c.Decode(&p); err != nil {
		return nil, err
	}
	now, err := c.window.set(c, p.ConfigID, p.Value)
	if err != nil {
		return nil, err
	}
	return object{"configOptions": configOptions(now)}, nil
}

// set changes one setting, and returns the session as it then is.
func (w *window) set(c *call, id, value string) (*events.State, error) {
	if err := c.place.wait(c.ctx); err != nil {
		return nil, err
	}
	known := id == optionMode || id == optionModel
	w.locked(func() {
		known = known || w.state != nil && slices.ContainsFunc(w.state.Agent.Options, func(o events.Option) bool {
			return o.ID == id
		})
	})
	command := events.Command{Kind: events.KindConfigure, Change: &events.Change{Options: map[string]string{id: value}}}
	switch mode := events.Mode(value); {
	case !known:
		return nil, invalid("the session has no option %q", events.Cut(id, 128))
	case id == optionMode && !mode.Valid():
		return nil, invalid("%q is not a mode; choose plan, default, accept_edits or dont_ask", events.Cut(value, 128))
	case id == optionMode:
		command.Change = &events.Change{Mode: mode}
	}
	err := w.configure(c, command)
	if errors.Is(err, events.ErrUnconfirmed) && w.confirm(c, value, err) {
		command.Confirm = true
		err = w.configure(c, command)
	}
	if err != nil {
		return nil, err
	}
	now, err := w.session.State(c.ctx)
	w.locked(func() {
		if err == nil && w.state != nil {
			w.showSettings(now)
		}
	})
	return now, err
}

func (w *window) configure(c *call, command events.Command) error {
	stored, err := w.session.Post(c.ctx, command)
	c.place.leave()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, ownerWait)
	defer cancel()
	return w.verdictOn(ctx, stored)
}

// confirm asks about a guarded model. Anything but a yes is an error, so the editor's picker goes back.
func (w *window) confirm(c *call, model string, why error) bool {
	card := newCard(c.ctx)
	defer context.AfterFunc(w.ctx, card.cancel)()
	tool := events.Tool{ID: client.NewID(), Title: "Use the model " + model + "?", Status: events.ToolPending}
	var id any
	w.locked(func() {
		fields := w.toolFields(tool)
		id = fields["toolCallId"]
		w.update("tool_call", fields)
	})
	picked, _ := w.pick(card, tool, []string{why.Error()}, []option{{"confirm", "Use it", "allow_once"}, {"keep", "Keep the present model", "reject_once"}})
	status := events.ToolFailed
	if picked == "confirm" {
		status = events.ToolCompleted
	}
	w.locked(func() {
		w.withdraw(card)
		w.update("tool_call_update", object{"toolCallId": id, "status": status})
	})
	return picked == "confirm"
}

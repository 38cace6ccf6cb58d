package commands

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) model(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	confirm := c.confirmed()
	if c.args == "" {
		return c.options(state)
	}
	id, value, isOption := strings.Cut(c.args, "=")
	if !isOption {
		id = "model"
		value = c.args
	}
	id, value = offered(state.Agent.Options, strings.TrimSpace(id), strings.TrimSpace(value))
	err = c.control(ctx, events.Command{
		Kind:    events.KindConfigure,
		Change:  &events.Change{Options: map[string]string{id: value}},
		Confirm: confirm,
	})
	if errors.Is(err, events.ErrUnconfirmed) {
		err = events.ErrUnconfirmed.With("the operator has marked %s as guarded; to use it anyway: %s %s confirm",
			value, c.spell("model"), value)
	}
	if err != nil {
		return Result{}, err
	}
	body, err := c.cause(ctx)
	if configured, _ := body.(events.SessionConfigured); configured.Deferred {
		return say("The %s will be %s once the running turn ends.", id, value)
	}
	return Result{Reply: "The " + id + " is now " + value + "."}, err
}

// offered turns names and labels, in any case, into the agent's ids.
func offered(options []events.Option, id, value string) (string, string) {
	for _, o := range options {
		if !strings.EqualFold(o.ID, id) && !strings.EqualFold(o.Name, id) {
			continue
		}
		i := slices.IndexFunc(o.Choices, func(c events.Choice) bool { return c.ID == value })
		if i < 0 {
			i = slices.IndexFunc(o.Choices, func(c events.Choice) bool {
				return strings.EqualFold(c.ID, value) || strings.EqualFold(c.Label, value)
			})
		}
		if i >= 0 {
			value = o.Choices[i].ID
		}
		return o.ID, value
	}
	return id, value
}

func (c *call) options(state *events.State) (Result, error) {
	var lines []string
	for _, o := range state.Agent.Options {
		var ids []string
		for _, choice := range o.Choices {
			ids = append(ids, choice.ID)
		}
		line := o.ID + ": " + cmp.Or(describe.Option(state, o.ID), "not set")
		if len(ids) > 0 {
			line += " (choose from " + strings.Join(ids, ", ") + ")"
		}
		lines = append(lines, line)
	}
	switch {
	case len(lines) > 0:
		return sayLines(lines)
	case state.Agent.Name != "":
		return Result{}, events.ErrUnsupported.With("the agent %s has no models or options to choose from",
			state.Spec.Agent)
	}
	for _, id := range slices.Sorted(maps.Keys(state.Settings.Options)) {
		lines = append(lines, id+": "+state.Settings.Options[id])
	}
	return sayLines(append(lines, "The agent has not run yet, so what it offers is not known."))
}

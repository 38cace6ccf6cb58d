package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
)

// modeWait is how long a running agent may stay out of the mode that asks.
const modeWait = 10 * time.Second

// keepMode puts the agent in the mode that asks, or in plan mode, unless it is there.
func (a *agent) keepMode(ctx context.Context) error {
	if a.config.Mode == "" {
		return nil
	}
	a.settingMode.Lock()
	defer a.settingMode.Unlock()
	a.order.Lock()
	want := a.wantedMode()
	mode := a.settings.mode
	configID := a.settings.modeOption
	a.order.Unlock()
	if mode == want {
		return nil
	}

	method, params := "session/set_mode", object{"sessionId": a.sessionID, "modeId": want}
	if configID != "" {
		method, params = "session/set_config_option", object{"sessionId": a.sessionID, "configId": configID, "value": want}
	}
	var err error
	if mode == "" {
		err = errors.New("it has no modes")
	} else if err = call(ctx, a, method, params, func(r sessionResult) {
		a.settings.mode = want
		a.settings.read(r)
		mode = a.settings.mode
		a.planning.seen = mode == planMode
		a.describe()
	}); err == nil && mode != want {
		err = fmt.Errorf("it stayed in %q", mode)
	}
	if err != nil {
		return fmt.Errorf("it cannot be put in mode %q, where it asks before it acts: %w", want, err)
	}
	return nil
}

// guardMode undoes each change of mode that the agent makes by itself, in a turn
// or out of one, except into plan mode. It kills an agent that will not go back.
func (a *agent) guardMode() {
	for {
		select {
		case <-a.life.Done():
			return
		case <-a.drifted:
		}
		ctx, cancel := context.WithTimeout(a.life, modeWait)
		err := a.keepMode(ctx)
		cancel()
		if err != nil {
			a.abandon(err)
			_ = a.process.Kill() // Close reports a failure.
		}
	}
}

// settingsChanged runs under the order lock.
func (a *agent) settingsChanged() {
	a.notePlanning()
	if a.config.Mode != "" && a.settings.mode != a.wantedMode() {
		select {
		case a.drifted <- struct{}{}:
		default:
		}
	}
	a.describe()
}

// describe runs under the order lock. The commands come a moment after the
// session opens, so the first description waits for them or for a turn.
func (a *agent) describe() {
	if a.sessionID == "" || a.commands == nil && a.described == nil && !a.working() {
		return
	}
	info := a.about.AgentInfo
	now := events.AgentDescribed{
		Name: cmp.Or(info.Title, info.Name), Version: info.Version, Options: a.settings.shown(), Commands: a.commands,
	}
	if a.described == nil || !reflect.DeepEqual(now, *a.described) {
		a.described = &now
		a.emit(now)
	}
}

// choice is a value that was asked for, and what the agent made of it: it may
// know a model by two names.
type choice struct{ asked, became string }

func (a *agent) option(id string) (option, bool) {
	a.order.Lock()
	defer a.order.Unlock()
	if o := a.settings.find(id); o != nil {
		return *o, true
	}
	return option{}, false
}

// applyOptions sets the model first, since it decides what the others may be.
func (a *agent) applyOptions(ctx context.Context, wanted map[string]string) error {
	ids := slices.Sorted(maps.Keys(wanted))
	if i := slices.Index(ids, "model"); i > 0 {
		ids[0], ids[i] = ids[i], ids[0]
	}
	for _, id := range ids {
		value := wanted[id]
		o, offered := a.option(id)
		if value == "" || value == o.Current || a.applied[id] == (choice{value, o.Current}) {
			continue
		}
		if !offered {
			a.notice("option_ignored", "%s has no option %q that can be chosen here, so it was ignored.",
				a.config.Name, id)
		} else if err := a.setOption(ctx, o, value); err != nil {
			return err
		}
		o, _ = a.option(id)
		a.applied[id] = choice{value, o.Current}
	}
	return nil
}

func (a *agent) setOption(ctx context.Context, o option, value string) error {
	method, params := "session/set_config_option", object{"sessionId": a.sessionID, "configId": o.configID, "value": value}
	if o.configID == "" {
		method, params = "session/set_model", object{"sessionId": a.sessionID, "modelId": value}
	}
	err := call(ctx, a, method, params, func(r sessionResult) {
		if set := a.settings.find(o.ID); set != nil {
			set.Current = value
		}
		a.settings.read(r)
		a.settingsChanged()
	})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && !needsLogin(err) {
		why := events.Cut(a.secrets.hide(detail(refusal)), reasonBytes)
		return events.ErrUnsupported.With("%s cannot set %s to %q: %s", a.config.Name, o.ID, value, why)
	}
	return err
}

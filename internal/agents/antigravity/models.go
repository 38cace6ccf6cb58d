package antigravity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

type catalogue map[string]struct {
	Model, DisplayName string
	Recommended        bool
}

// models waits for the catalogue, which is empty just after a launch.
func (a *agent) models(ctx context.Context) (catalogue, error) {
	for began := time.Now(); ; {
		var reply struct{ Response struct{ Models catalogue } }
		if err := a.rpc.call(ctx, "GetAvailableModels", object{}, &reply); err != nil || len(reply.Response.Models) > 0 {
			return reply.Response.Models, err
		}
		if time.Since(began) > a.patience {
			return nil, events.ErrAgentLogin.With("agy lists no models; run it in a terminal and log in")
		}
		if err := retry.Sleep(ctx, a.poll); err != nil {
			return nil, err
		}
	}
}

// chooseModel returns the enum that every send needs: of the model that is
// wanted, else the one last used, else the recommended one.
func (a *agent) chooseModel(ctx context.Context, wanted string, steps []step) (string, error) {
	models, err := a.models(ctx)
	if err != nil {
		return "", err
	}
	var last string
	for _, s := range steps {
		config := s.UserInput.UserConfig.PlannerConfig
		last = cmp.Or(config.PlanModel, config.RequestedModel.Model, last)
	}
	option := events.Option{ID: "model", Name: "Model"}
	keys := slices.Sorted(maps.Keys(models))
	var named, used, recommended string
	for _, key := range keys {
		m := models[key]
		option.Choices = append(option.Choices, events.Choice{ID: key, Label: cmp.Or(m.DisplayName, key)})
		switch {
		case wanted != "" && (wanted == key || wanted == m.Model || strings.EqualFold(wanted, m.DisplayName)):
			named = key
		case m.Model == last:
			used = key
		case m.Recommended:
			recommended = cmp.Or(recommended, key)
		}
	}
	option.Current = cmp.Or(named, used, recommended, keys[0])
	if err := a.host.Emit(events.AgentDescribed{Name: "Antigravity", Options: []events.Option{option}}); err != nil {
		return "", err
	}
	if wanted != "" && named == "" {
		return "", events.ErrUnsupported.With("agy has no model %q; it has %s", wanted, strings.Join(keys, ", "))
	}
	return models[option.Current].Model, nil
}

package acp

import (
	"cmp"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// sessionResult answers the requests that open a session or set an option.
type sessionResult struct {
	SessionID     string
	ConfigOptions []configOption
	Modes         *struct {
		CurrentModeID  string
		AvailableModes []struct{ ID string }
	}
	Models *struct {
		CurrentModelID  string
		AvailableModels []struct{ ModelID, Name, Description string }
	}
}

type configOption struct {
	ID, Name, Category, Type, CurrentValue string
	Options                                []configValue
}

// configValue is a value, or a group of them.
type configValue struct {
	Value, Name, Description string
	Options                  []configValue
}

func (o configOption) isMode() bool { return o.Category == "mode" || o.ID == "mode" }

var permissionWords = lazy.Regexp(`(?i)permission|approv|sandbox|bypass|yolo`)

// loosens reports whether an option could stop the agent from asking.
func (o configOption) loosens() bool {
	return o.isMode() || permissionWords().MatchString(o.ID+" "+o.Category)
}

// settings is what the agent last said of its mode and options. It has up to
// three ways to say so: config options, modes and models.
type settings struct {
	mode string
	// modes are the ids of those on offer.
	modes []string
	// modeOption is the config option that sets the mode, if there is one.
	modeOption string
	options    []option
	// model is from the list of models, and counts if no option is the model.
	model *option
}

// option is one that people may choose.
type option struct {
	events.Option
	// configID is empty for a model that session/set_model sets.
	configID string
}

func (s *settings) read(r sessionResult) {
	if r.Modes != nil {
		s.mode = r.Modes.CurrentModeID
		s.modes = nil
		for _, m := range r.Modes.AvailableModes {
			s.modes = append(s.modes, m.ID)
		}
	}
	if r.Models != nil {
		s.model = &option{Option: events.Option{ID: "model", Name: "Model", Current: r.Models.CurrentModelID}}
		for _, m := range r.Models.AvailableModels {
			s.model.Choices = append(s.model.Choices, events.Choice{
				ID:          m.ModelID,
				Label:       cmp.Or(m.Name, m.ModelID),
				Description: m.Description,
			})
		}
	}
	if r.ConfigOptions == nil {
		return
	}
	s.options = nil
	s.modeOption = ""
	model := slices.IndexFunc(r.ConfigOptions, func(o configOption) bool { return o.ID == "model" })
	if model < 0 {
		model = slices.IndexFunc(r.ConfigOptions, func(o configOption) bool { return o.Category == "model" })
	}
	for i, o := range r.ConfigOptions {
		if o.isMode() && s.modeOption == "" {
			s.mode = o.CurrentValue
			s.modeOption = o.ID
			s.modes = nil
			for _, c := range choices(o.Options) {
				s.modes = append(s.modes, c.ID)
			}
		}
		if o.loosens() || o.Type != "select" {
			continue
		}
		shown := events.Option{ID: o.ID, Name: o.Name, Current: o.CurrentValue, Choices: choices(o.Options)}
		if i == model {
			shown.ID = "model"
		}
		s.options = append(s.options, option{shown, o.ID})
	}
}

func choices(values []configValue) (all []events.Choice) {
	for _, v := range values {
		if v.Options != nil {
			all = append(all, choices(v.Options)...)
		} else {
			all = append(all, events.Choice{ID: v.Value, Label: cmp.Or(v.Name, v.Value), Description: v.Description})
		}
	}
	return all
}

func (s *settings) find(id string) *option {
	if i := slices.IndexFunc(s.options, func(o option) bool { return o.ID == id }); i >= 0 {
		return &s.options[i]
	}
	if id == "model" {
		return s.model
	}
	return nil
}

func (s *settings) shown() (all []events.Option) {
	if s.model != nil && s.find("model") == s.model {
		all = append(all, s.model.Option)
	}
	for _, o := range s.options {
		all = append(all, o.Option)
	}
	return all
}

package decide

import (
	"cmp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// routeMode is the mode that a command's turn is to have. Only a route or a schedule may
// bring one: it is the operator's choice, from the configuration, and so needs no role.
func routeMode(c events.Command) events.Mode {
	if c.Kind == events.KindSubmit && access.IsRoute(c.By.User) && c.Mode.Valid() {
		return c.Mode
	}
	return ""
}

// takeRouteMode gives the session its route's mode as that route's turn starts, so a
// long conversation follows the configuration. A mode that a person has chosen stays,
// and so does plan mode that the agent has entered, which only a person may end.
func (m *Machine) takeRouteMode(a events.Admission) {
	now := m.State.Settings
	untouched := now.ModeBy == "" && now.Mode != events.ModePlan
	if a.Kind != events.KindSubmit || !access.IsRoute(a.By.User) || !untouched && now.ModeBy != a.By.User {
		return
	}
	set := func(mode events.Mode) {
		if mode != m.State.Settings.Mode {
			m.emit(events.SessionConfigured{Change: events.Change{Mode: mode}, By: a.By})
		}
	}
	if a.Mode == events.ModePlan && now.Mode != events.ModePlan {
		set(events.ModeDefault) // or else an approved plan would bring back the route's former mode
	}
	set(cmp.Or(a.Mode, events.ModeDefault))
}

package directory

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Standing is what may allow a request of a running turn without asking.
type Standing struct {
	// Grants are the session's own and its creator's directory grants, less those
	// whose granters could not give them now.
	Grants []events.Grant
	// Demoted names whoever is behind the mode or the turn's --yes, if they could
	// not choose that now.
	Demoted []string
}

// Standing reads, as of now, whose word still counts in a session with a running
// turn: that of approvers who may see it.
func (d *Directory) Standing(ctx context.Context, state *events.State, now time.Time) (Standing, error) {
	d = d.Cached()
	session := state.Summary()
	mayApprove := func(p events.Principal) (bool, error) {
		role, err := d.Role(ctx, p)
		p.Role = role
		return role.AtLeast(events.Approver) && session.OpenTo(p), err
	}

	grants, err := d.Grants(ctx, now, state.Spec.Creator.Identity())
	if err != nil {
		return Standing{}, err
	}
	for _, g := range state.Grants {
		if g.Scope != events.ScopeDir && g.Live(now) {
			grants = append(grants, g)
		}
	}
	var s Standing
	for _, g := range grants {
		ok, err := mayApprove(g.By)
		if err != nil {
			return Standing{}, err
		}
		if ok {
			s.Grants = append(s.Grants, g)
		}
	}

	var vouchers []events.Principal
	if mode := state.Settings.Mode; mode != events.ModeDefault && mode != events.ModePlan {
		vouchers = append(vouchers, modeChooser(state.Settings))
	}
	if state.Turn.Admission.Yes {
		vouchers = append(vouchers, state.Turn.Admission.By)
	}
	for _, p := range vouchers {
		ok, err := mayApprove(p)
		if err != nil {
			return Standing{}, err
		}
		if !ok {
			s.Demoted = append(s.Demoted, p.User)
		}
	}
	return s, nil
}

// modeChooser is as much of a principal as the settings keep. They do not say
// where the mode was chosen, so it may have been in any thread that is a member.
func modeChooser(s events.Settings) events.Principal {
	p := events.Principal{User: s.ModeBy, UserID: s.ModeByID, Role: events.Admin}
	if strings.Contains(p.User, ":") {
		p.Role = events.Approver // there is no entry to hold it to less than an admin
	}
	if i := slices.IndexFunc(s.Members, func(m string) bool { return strings.Contains(m, ":") }); i >= 0 {
		p.Place = s.Members[i]
	}
	return p
}

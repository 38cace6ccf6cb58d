package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/identity/directory"
)

// access makes an empty list nil, which is how it reads back from the directory.
func (c Config) access() access.Pool {
	return access.Pool{
		Name:             c.Pool,
		SeparateApprover: c.Policy.SeparateApprover,
		Reviewers:        slices.Sorted(slices.Values(c.Reviewers)),
		Users:            slices.Sorted(slices.Values(c.Users)),
		AgentsOff:        slices.Sorted(slices.Values(c.AgentsOff)),
	}
}

// recordAccess tells edges what to show and offer. It comes before the owner takes any
// session, so that a reviewer who has been taken off the list sees no gate of this owner's.
func (o *Owner) recordAccess() error {
	ctx, cancel := context.WithTimeout(o.ctx, time.Minute)
	defer cancel()
	if err := o.directory.RecordPool(ctx, o.rules.Access); err != nil {
		return fmt.Errorf("recording who may use the pool: %w", err)
	}
	return errors.Join(
		o.warnOfUnusable(ctx, "approvals.reviewers", o.cfg.Reviewers, events.Approver),
		o.warnOfUnusable(ctx, "owner.users", o.cfg.Users, events.Driver),
		o.warnOfUnusable(ctx, "caps.users", slices.Sorted(maps.Keys(o.cfg.Caps.Named)), events.Viewer),
	)
}

// warnOfUnusable logs each entry of a list of users that gives nobody a right at present.
func (o *Owner) warnOfUnusable(ctx context.Context, key string, list []string, least events.Role) error {
	for _, entry := range list {
		if entry == events.Everyone || strings.Contains(entry, ":") {
			continue
		}
		name, _, _ := strings.Cut(entry, "#")
		user, err := o.directory.User(ctx, name)
		identity := user.Principal("").Identity()
		switch {
		case errors.Is(err, events.ErrNotFound):
			o.cfg.Log.Warn(key+" names someone who is not a user", "name", entry)
		case err != nil:
			return err
		case identity != entry:
			o.cfg.Log.Warn(key+" names an earlier user of that name", "name", entry, "present_user", identity)
		case !user.Role.AtLeast(least):
			o.cfg.Log.Warn(key+" names someone whose role is too low", "name", entry, "role", user.Role, "needs", least)
		}
	}
	return nil
}

// mayCreate refuses a session that the pool will not run for its creator.
//
// A route's session in a folder of its own is always made. Making it runs nothing,
// its prompts are refused like any others, and it is how the route's chat hears of that.
func (o *Owner) mayCreate(spec events.Spec, role events.Role) error {
	creator := spec.Creator
	creator.Role = role
	announces := access.IsRoute(creator.User) && spec.OwnFolder && spec.Fork == nil
	refusal := o.rules.Access.CheckUser(spec, creator)
	switch {
	case spec.Runner != "", announces && o.rules.Access.CheckAgent(spec) != nil:
		return nil
	case refusal != nil && !announces:
		return refusal
	}
	_, err := o.driver(spec.Agent)
	return err
}

// prompterRole is a fact for an answer. It matters only to reviewers.
func (s *session) prompterRole() (events.Role, error) {
	turn := s.state().Turn
	if turn == nil || len(s.owner.cfg.Reviewers) == 0 {
		return "", nil
	}
	return s.owner.directory.Role(s.ctx, turn.Admission.By)
}

// reviewOutlets lead to the chat accounts of those who are to review an open gate. The
// creator is left out, since their own binding has every gate.
func (o *Owner) reviewOutlets(ctx context.Context, state *events.State) ([]events.Binding, error) {
	if len(state.Gates) == 0 || len(o.cfg.Reviewers) == 0 {
		return nil, nil
	}
	panel, err := o.directory.Panel(ctx, o.rules.Access, state)
	if err != nil || !slices.ContainsFunc(state.Gates, func(g events.Gate) bool { return panel.Referred(g.Kind) }) {
		return nil, err
	}
	users, err := o.directory.Users(ctx)
	var bindings []events.Binding
	for _, user := range users {
		by := user.Principal("")
		if !o.rules.Access.HasReviewer(by) || by.Identity() == state.Spec.Creator.Identity() {
			continue
		}
		for platform, account := range user.Accounts {
			b := events.Binding{
				ID:       "review-" + events.Digest([]byte(by.Identity()))[:16],
				Kind:     platform + access.ReviewSuffix,
				Address:  account,
				By:       by,
				From:     state.TurnStart,
				Personal: true,
			}
			if decide.ValidKind(b.Kind) && platform != directory.SignOnPlatform {
				bindings = append(bindings, b)
			}
		}
	}
	return bindings, err
}

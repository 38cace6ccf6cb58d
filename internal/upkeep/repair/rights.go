package repair

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// endRights is for buckets that have lost something. When a revocation is lost,
// the record that it replaced comes back, and nothing tells it from a good one.
func (r *run) endRights(ctx context.Context) error {
	for _, bucket := range []string{"tokens", "pairing"} {
		if err := r.store.ClearBucket(ctx, bucket); err != nil {
			return err
		}
	}
	grants, err := directory.New(r.store).Grants(ctx, r.now)
	if err != nil {
		return err
	}
	if err := r.endSharedGrants(ctx, grants); err != nil {
		return err
	}
	r.report.TokensEnded = true
	return r.reviewUsers(ctx)
}

func (r *run) endSharedGrants(ctx context.Context, grants []events.Grant) error {
	for _, grant := range grants {
		if grant.Scope != events.ScopeDir || !grant.Live(r.now) {
			continue
		}
		if err := directory.New(r.store).Revoke(ctx, r.By, grant); err != nil {
			return err
		}
	}
	return nil
}

// reviewUsers takes from each user whatever the system log says that they no longer have.
func (r *run) reviewUsers(ctx context.Context) error {
	logged, err := r.loggedUsers(ctx)
	if err != nil {
		return err
	}
	dir := directory.New(r.store)
	// An owner applies a configured user who has no record. So one who had been
	// removed is applied now, and removed again below.
	removed := slices.DeleteFunc(slices.Clone(r.Users), func(u events.User) bool {
		last, known := logged[u.Name]
		return !known || last.Role != ""
	})
	if err := dir.Seed(ctx, removed); err != nil {
		return err
	}
	users, err := dir.Users(ctx)
	if err != nil {
		return err
	}
	for _, user := range users {
		last, known := logged[user.Name]
		delete(logged, user.Name)
		lesser, reduced := lesserOf(user, last)
		if !known || !reduced {
			continue
		}
		if err := dir.Change(ctx, r.By, user.Name, func(events.User) (events.User, error) { return lesser, nil }); err != nil {
			return err
		}
		r.report.Users = append(r.report.Users, describeReduced(lesser))
	}
	for _, name := range slices.Sorted(maps.Keys(logged)) {
		if role := logged[name].Role; role != "" {
			r.report.Users = append(r.report.Users, fmt.Sprintf("%s (%s) was lost, and must be added again",
				name, role))
		}
	}
	if r.damage.Has(streams.Logs) {
		r.report.Users = append(r.report.Users,
			"the log was damaged too, so a removal may be undone; review `belay user list`")
	}
	return nil
}

func describeReduced(user events.User) string {
	if user.Role == "" {
		return user.Name + " had been removed, and is removed again"
	}
	return fmt.Sprintf("%s is a %s again, with the accounts that the system log has", user.Name, user.Role)
}

// lesserOf is user with no more than limit has.
func lesserOf(user, limit events.User) (lesser events.User, reduced bool) {
	lesser = user
	if !limit.Role.AtLeast(user.Role) {
		lesser.Role = limit.Role
	}
	lesser.Accounts = maps.Clone(user.Accounts)
	maps.DeleteFunc(lesser.Accounts, func(platform, id string) bool { return limit.Accounts[platform] != id })
	return lesser, lesser.Role != user.Role || len(lesser.Accounts) != len(user.Accounts)
}

// loggedUsers is each user as the system log last describes them. A removed one has no role.
func (r *run) loggedUsers(ctx context.Context) (map[string]events.User, error) {
	users := map[string]events.User{}
	for record, err := range r.store.Log(ctx, streams.SystemLog, 0) {
		if err != nil {
			return nil, err
		}
		for _, e := range record.Events {
			act, _ := e.Body.(events.AdminAct)
			if slices.Contains([]string{"user.added", "user.changed", "user.removed"}, act.Act) {
				users[act.Subject] = parseUser(act.Detail)
			}
		}
	}
	return users, nil
}

// parseUser reads "role platform=id …", or what follows the arrow in a change.
func parseUser(detail string) events.User {
	if _, after, changed := strings.Cut(detail, " → "); changed {
		detail = after
	}
	role, accounts, _ := strings.Cut(detail, " ")
	user := events.User{Role: events.Role(role), Accounts: map[string]string{}}
	for account := range strings.FieldsSeq(accounts) {
		platform, id, _ := strings.Cut(account, "=")
		user.Accounts[platform] = id
	}
	return user
}

package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/lazy"
)

// Scope limits a rule to some turns. Users, Routes and Schedules are one list of
// senders. A turn must fit the senders, the agents and the workspaces, where there are any.
//
// Each field is a key that owners from before scopes refuse as unknown, so none of
// them takes a scoped rule for everyone's. Keep it so: never put a scope in an older key.
type Scope struct {
	// Users are identities, so whoever is added under a removed user's name gets none of their allow rules.
	Users     []string `toml:"users,omitempty" json:",omitempty"`
	Routes    []string `toml:"routes,omitempty" json:",omitempty"`
	Schedules []string `toml:"schedules,omitempty" json:",omitempty"`
	Agents    []string `toml:"agents,omitempty" json:",omitempty"`
	// Workspaces are folders on the owners' machines. In a [Policy] their symlinks are resolved.
	Workspaces []string `toml:"workspaces,omitempty" json:",omitempty" is:"path"`
}

// check reports a scope that could not do what it seems to say, whatever names there are.
func (s Scope) check() error {
	for _, field := range []struct {
		key   string
		names []string
	}{
		{"users", s.Users}, {"routes", s.Routes}, {"schedules", s.Schedules},
		{"agents", s.Agents}, {"workspaces", s.Workspaces},
	} {
		if field.names != nil && len(field.names) == 0 {
			return fmt.Errorf("%s is an empty list; name one, or remove the key to mean all", field.key)
		}
	}
	if i := slices.IndexFunc(s.Users, access.IsRoute); i >= 0 {
		kind, name, _ := strings.Cut(s.Users[i], ":")
		return fmt.Errorf("users is for people, and has %q; write %ss = [%q]", s.Users[i], kind, name)
	}
	return nil
}

// AddSender adds a user, a route or a schedule, by the name that it prompts under.
func (s *Scope) AddSender(user string) {
	list := &s.Users
	if name, ok := strings.CutPrefix(user, access.RoutePrefix); ok {
		list = &s.Routes
		user = name
	} else if name, ok := strings.CutPrefix(user, access.SchedulePrefix); ok {
		list = &s.Schedules
		user = name
	}
	if i, found := slices.BinarySearch(*list, user); !found {
		*list = slices.Insert(*list, i, user)
	}
}

// senders are the names that the scope's users, routes and schedules prompt under.
func (s Scope) senders() []string {
	all := slices.Clone(s.Users)
	for _, name := range s.Routes {
		all = append(all, access.RoutePrefix+name)
	}
	for _, name := range s.Schedules {
		all = append(all, access.SchedulePrefix+name)
	}
	return all
}

// words end the label of a rule that has no name.
func (s Scope) words() (text string) {
	add := func(preposition string, names []string) {
		if len(names) > 0 {
			text += " " + preposition + " " + strings.Join(names, ", ")
		}
	}
	add("for", s.senders())
	add("with", s.Agents)
	add("in", s.Workspaces)
	return text
}

// covers is the test for a rule that allows. Anyone whose words the agent has had
// in the turn may have directed it, so all of them must be in the scope.
func (s Scope) covers(r Request) bool {
	senders := s.senders()
	return s.fitsPlace(r, Below) && (len(senders) == 0 || allAmong(r.Identities(), senders))
}

// catches is the test for a rule that denies or asks. One prompter in the scope
// is enough, so nobody escapes a rule by joining another's turn. So is their name alone.
func (s Scope) catches(r Request) bool {
	senders := s.senders()
	unknown := len(r.Prompters) == 0
	return s.fitsPlace(r, belowFold) && (len(senders) == 0 || unknown || anyNamed(r.Prompters, senders))
}

func (s Scope) fitsPlace(r Request, below func(dir, path string) bool) bool {
	if len(s.Agents) > 0 && !slices.Contains(s.Agents, r.Agent) {
		return false
	}
	holds := func(dir string) bool { return below(dir, r.Workspace) || below(dir, Origin(r.Workspace)) }
	return len(s.Workspaces) == 0 || !r.Remote && slices.ContainsFunc(s.Workspaces, holds)
}

func allAmong(users, names []string) bool {
	outsider := func(user string) bool { return !slices.Contains(names, user) }
	return len(users) > 0 && !slices.ContainsFunc(users, outsider)
}

func anyNamed(users, identities []string) bool {
	for _, user := range users {
		named := func(identity string) bool { return identity == user || strings.HasPrefix(identity, user+"#") }
		if slices.ContainsFunc(identities, named) {
			return true
		}
	}
	return false
}

// worktreePart is what package workspace puts between a repository and the files of a session's worktree.
var worktreePart = lazy.Regexp(`[/\\]\.belay[/\\]worktrees[/\\][^/\\]+`)

// Origin is the folder that a workspace stands for if it lies in a session's worktree, and otherwise the workspace.
func Origin(workspace string) string {
	return cmp.Or(worktreePart().ReplaceAllString(workspace, ""), workspace)
}

// Lapsed explains a question that nothing allowed, if a rule would have but for someone outside
// its scope: one who has written to the agent too, or only has its user's name. Otherwise it returns "".
func (p Policy) Lapsed(r Request) string {
	if len(r.Prompters) < 2 && len(r.UserIDs) == 0 {
		return ""
	}
	identities := r.Identities()
	for _, user := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Prompters, identities)))) {
		alone := r
		alone.Prompters = []string{user}
		alone.UserIDs = nil
		for _, rule := range p.Covering(alone) {
			if rule.covers(r) {
				continue
			}
			senders := rule.senders()
			i := slices.IndexFunc(identities, func(identity string) bool { return !slices.Contains(senders, identity) })
			if slices.Contains(senders, r.Prompters[i]) {
				return fmt.Sprintf("%s is for an earlier %s, and not for %s",
					rule.label(), r.Prompters[i], identities[i])
			}
			return fmt.Sprintf("%s is not for %s, whose words are in this turn too", rule.label(), identities[i])
		}
	}
	return ""
}

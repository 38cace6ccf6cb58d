// Package policy decides which permission requests need a person.
//
// It does no I/O and reads no clock: the caller resolves paths and brings the
// time. Whatever it cannot read with certainty, it asks about.
//
// Rules see a command's text and not what the programs in it do, so a deny
// rule stops mistakes and is no substitute for a sandbox.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/lazy"
)

// Policy is the operator's standing instructions.
type Policy struct {
	Rules []Rule
	// Never adds to the tools that always ask: prefixes of names, or kinds.
	Never []string
	// Sensitive adds to the paths that always ask. An entry without a slash
	// matches any part of a path; any other is a glob like [Rule.Path].
	Sensitive []string
	// Protected holds Belay's own data and configuration, as absolute paths.
	// One that is reached through a symlink should be listed both ways.
	Protected []string
	// Home and TempDir are absolute, with symlinks resolved.
	Home, TempDir string
	// SeparateApprover keeps people from approving turns that they prompted.
	SeparateApprover bool
}

// Path is a file that a tool touches. Both forms are absolute. Resolved is
// after symlinks, and empty if they could not be followed.
type Path struct {
	Given, Resolved string
	// Named marks one that is only a way to read the tool's command; see [Named].
	Named bool `json:",omitempty"`
}

// Request is a permission that an agent asks for, and its circumstances.
type Request struct {
	// Tool is whole, not a preview.
	Tool events.Tool
	// Paths has an entry for each of the tool's paths.
	Paths []Path
	// Workspace has its symlinks resolved.
	Workspace string
	// Remote says that the workspace is on another machine, where a path that looks the same is another folder.
	Remote bool
	Agent  string
	Mode   events.Mode
	ModeBy string
	// Prompters are the users who prompted or steered this turn.
	Prompters []string
	// UserIDs has the [events.User.ID] of each prompter who has one, where the turn says it.
	UserIDs map[string]string
	Creator string
	// Yes is set if Prompters[0] sent the prompt with --yes.
	Yes bool
	// Grants holds this session's own grants, and directory grants from any.
	Grants []events.Grant
	// OverBudget says that the session has spent its budget, so nothing is allowed unasked.
	OverBudget bool
	Now        time.Time

	// named are the Paths that are marked so, once split has set them apart.
	named []Path
}

func (r Request) split() Request {
	named := slices.DeleteFunc(slices.Clone(r.Paths), func(path Path) bool { return !path.Named })
	r.named = slices.Concat(r.named, named)
	r.Paths = slices.DeleteFunc(slices.Clone(r.Paths), func(path Path) bool { return path.Named })
	return r
}

// Decision is what to do about a request.
type Decision struct {
	// Verdict is [events.Allow], [events.Deny], or empty to ask a person.
	Verdict events.Verdict
	// Rule says what decided, in words for the log. For an ask it says why a
	// person must answer, and is empty if merely nothing allowed the request.
	Rule string
}

// Decide applies deny rules, then everything that always asks, then allow
// rules, the mode, grants and --yes. The first that applies decides.
func (p Policy) Decide(r Request) Decision {
	s := readTool(r.Tool, p.Home)
	r = r.split()
	for _, rule := range p.Rules {
		if rule.Action == actionDeny && p.catches(rule, r, s) == yes {
			return Decision{Verdict: events.Deny, Rule: rule.label()}
		}
	}
	if why := p.mustAsk(r, s); why != "" {
		return Decision{Rule: why}
	}
	for _, allows := range []func(Request, *script) string{p.byRule, p.byMode, p.byGrant, p.byYes} {
		by := allows(r, s)
		if by != "" && r.OverBudget {
			return Decision{Rule: "the session is past its budget"}
		}
		if by != "" {
			return Decision{Verdict: events.Allow, Rule: by}
		}
	}
	return Decision{}
}

func (p Policy) mustAsk(r Request, s *script) string {
	if p.never(r.Tool) {
		return fmt.Sprintf("the %s tool always asks", r.Tool.Key())
	}
	if r.Mode == events.ModePlan && changesFiles(r.Tool) {
		return "the session is in plan mode"
	}
	if r.Tool.Whole != nil || len(r.Paths) < len(r.Tool.Paths) {
		return "only part of the request could be checked"
	}
	for _, path := range r.Paths {
		if why := p.guarded(path, r); why != "" {
			return why
		}
	}
	if i := slices.IndexFunc(r.Tool.Paths, expandable().MatchString); i >= 0 && changesFiles(r.Tool) {
		return "cannot tell where " + r.Tool.Paths[i] + " leads"
	}
	if why := p.guardedIn(s, r); why != "" {
		return why
	}
	for _, rule := range p.Rules {
		if rule.Action == actionAllow {
			continue
		}
		switch p.catches(rule, r, s) {
		case yes:
			return rule.label()
		case maybe:
			return rule.label() + " may apply: the request does not show all that it does"
		}
	}
	return ""
}

// expandable finds a path that some tools would not take as it stands: one that
// has a wildcard, or begins with a variable or a substitution.
var expandable = lazy.Regexp("[*?]|^(\\$[A-Z_{(]|%\\w+%|`)")

// neverTools begin the names of plan-mode and sub-agent tools.
var neverTools = []string{"task", "agent", "subagent", "spawnagent", "delegate", "enterplanmode", "exitplanmode"}

// bareName makes ExitPlanMode and exit_plan_mode one name.
var bareName = strings.NewReplacer("_", "", "-", "", " ", "")

func (p Policy) never(tool events.Tool) bool {
	name := bareName.Replace(tool.Key())
	kind := bareName.Replace(strings.ToLower(tool.Kind))
	return kind == "switchmode" || slices.ContainsFunc(slices.Concat(neverTools, p.Never), func(entry string) bool {
		entry = bareName.Replace(strings.ToLower(strings.TrimSuffix(entry, "*")))
		return strings.HasPrefix(name, entry) || entry == kind
	})
}

// barred reports whether user's word does not count in this turn.
func (p Policy) barred(user string, r Request) bool {
	return p.SeparateApprover && (user == "" || slices.Contains(r.Prompters, user))
}

func changesFiles(tool events.Tool) bool {
	return tool.Kind == "edit" || tool.Kind == "delete" || tool.Kind == "move"
}

// allBelow reports whether every path really lies in one of dirs.
func allBelow(paths []Path, dirs ...string) bool {
	return !slices.ContainsFunc(paths, func(path Path) bool {
		return !slices.ContainsFunc(dirs, func(dir string) bool { return Below(dir, path.Resolved) })
	})
}

// modeCounts reports whether the mode holds in this turn. A route's is the operator's
// word, and like a rule for that route it holds only for the route's own prompts.
func (p Policy) modeCounts(r Request) bool {
	if access.IsRoute(r.ModeBy) {
		return allAmong(r.Prompters, []string{r.ModeBy})
	}
	return !p.barred(r.ModeBy, r)
}

func (p Policy) byMode(r Request, _ *script) string {
	if !changesFiles(r.Tool) || r.Tool.Command != "" || len(r.Paths) == 0 || !p.modeCounts(r) {
		return ""
	}
	covered := r.Mode == events.ModeDontAsk ||
		r.Mode == events.ModeAcceptEdits && allBelow(r.Paths, r.Workspace, p.TempDir)
	switch {
	case !covered:
		return ""
	case r.ModeBy == "":
		return fmt.Sprintf("mode %s", r.Mode)
	}
	return fmt.Sprintf("mode %s (set by %s)", r.Mode, r.ModeBy)
}

func (p Policy) byGrant(r Request, s *script) string {
	for _, g := range r.Grants {
		if g.Live(r.Now) && !p.barred(g.By.User, r) && p.grantCovers(g, r, s) {
			return fmt.Sprintf("grant %s (%s, given by %s)", g.ID, g.Covers(), g.By.User)
		}
	}
	return ""
}

func (p Policy) grantCovers(g events.Grant, r Request, s *script) bool {
	switch g.Scope {
	case events.ScopeAll:
		return true
	case events.ScopeTool:
		return strings.EqualFold(g.Tool, r.Tool.Key())
	case events.ScopeDir:
		return r.Creator != "" && r.Creator == g.By.User && Below(g.Dir, r.Workspace) && p.staysIn(g.Dir, r, s)
	}
	return false
}

func (p Policy) byYes(r Request, _ *script) string {
	if !r.Yes || p.SeparateApprover || len(r.Prompters) == 0 {
		return ""
	}
	return "--yes (" + r.Prompters[0] + ")"
}

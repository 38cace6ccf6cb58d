package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/events"
)

const (
	actionAllow = "allow"
	actionAsk   = "ask"
	actionDeny  = "deny"
)

var kinds = []string{"read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"}

// Rule allows, asks about or denies the requests that match all its set fields.
type Rule struct {
	// Name is what the log calls the rule.
	Name string `toml:"name,omitempty"`
	// Action is "allow", "ask" or "deny".
	Action string `toml:"action"`
	Kind   string `toml:"kind,omitempty"`
	// Tool is a name in any case. A trailing * stands for any ending.
	Tool string `toml:"tool,omitempty"`
	// Command is one simple command. A last word * stands for any arguments.
	Command string `toml:"command,omitempty"`
	// Path is a glob in which ** crosses folders. A relative one starts at the
	// workspace.
	Path string `toml:"path,omitempty"`
	Scope
}

// Check reports why the rule could not do what it seems to say.
func (r Rule) Check() error {
	switch {
	case r.Action != actionAllow && r.Action != actionAsk && r.Action != actionDeny:
		return fmt.Errorf(`action is %q; use "allow", "ask" or "deny"`, r.Action)
	case r.Kind+r.Tool+r.Command+r.Path == "":
		return errors.New(`the rule has no condition; set kind, tool, command or path (tool = "*" matches everything)`)
	case r.Kind != "" && !slices.Contains(kinds, strings.ToLower(r.Kind)):
		return fmt.Errorf("kind is %q; use one of %s", r.Kind, strings.Join(kinds, ", "))
	case strings.Contains(strings.TrimSuffix(r.Tool, "*"), "*"):
		return fmt.Errorf("tool is %q; * may only come last", r.Tool)
	case !doublestar.ValidatePattern(filepath.ToSlash(r.Path)):
		return fmt.Errorf("path is %q, which is not a valid glob; close each [ and {", r.Path)
	}
	if _, ok := readPattern(r.Command); r.Command != "" && !ok {
		return fmt.Errorf(`command is %q; write one simple command, with * only as its last word, like "git diff *"`,
			r.Command)
	}
	return r.check()
}

func (r Rule) label() string {
	if r.Name != "" {
		return fmt.Sprintf("rule %q", r.Name)
	}
	words := r.Action
	for _, f := range [][2]string{{"kind", r.Kind}, {"tool", r.Tool}, {"command", r.Command}, {"path", r.Path}} {
		if f[1] != "" {
			words += " " + f[0] + " " + f[1]
		}
	}
	return fmt.Sprintf("rule %q", words+r.words())
}

func (r Rule) fits(tool events.Tool) bool {
	name, wild := strings.CutSuffix(strings.ToLower(r.Tool), "*")
	named := r.Tool == "" || name == tool.Key() || wild && strings.HasPrefix(tool.Key(), name)
	return named && (r.Kind == "" || strings.EqualFold(r.Kind, tool.Kind))
}

// catches matches a deny or ask rule, generously: any path in either form and
// any case, and any command wherever it stands.
func (p Policy) catches(rule Rule, r Request, s *script) certainty {
	if !rule.fits(r.Tool) || !rule.catches(r) {
		return no
	}
	return min(p.catchesPath(rule, r, s), catchesCommand(rule, r, s))
}

func (p Policy) catchesPath(rule Rule, r Request, s *script) certainty {
	if rule.Path == "" {
		return yes
	}
	glob := p.anchor(rule.Path, r.Workspace)
	if slices.ContainsFunc(r.Paths, func(path Path) bool { return matchFold(glob, path.Given) || matchFold(glob, path.Resolved) }) {
		return yes
	}
	// A word that reads as the path may be something else, and one that cannot be read may be the path.
	named := slices.ContainsFunc(p.operands(s, r), func(o operand) bool { return o.glob || matchFold(glob, o.path) })
	blind := r.Tool.Command == "" && len(r.Paths) == 0 && (r.Tool.Kind == "execute" || changesFiles(r.Tool))
	if named || blind || s.hidesPaths() {
		return maybe
	}
	return no
}

func catchesCommand(rule Rule, r Request, s *script) certainty {
	if rule.Command == "" {
		return yes
	}
	want, ok := readPattern(rule.Command)
	if !ok {
		return maybe
	}
	found := no
	if s.opaque || r.Tool.Kind == "execute" && r.Tool.Command == "" {
		found = maybe
	}
	for _, call := range s.calls {
		found = max(found, want.catches(call))
	}
	return found
}

func (p Policy) byRule(r Request, s *script) string {
	var labels []string
	for _, rule := range p.covering(r, s) {
		labels = append(labels, rule.label())
	}
	return strings.Join(labels, " and ")
}

// Covering returns the allow rules that together cover a request, or nil if they
// do not. It heeds nothing else, so the request may still be asked about or denied.
func (p Policy) Covering(r Request) []Rule { return p.covering(r.split(), readTool(r.Tool, p.Home)) }

func (p Policy) covering(r Request, s *script) []Rule {
	used, open := p.allowing(r, s)
	if len(open) > 0 {
		return nil
	}
	return used
}

// allowing matches allow rules, strictly: every path as it really is, and every
// command of the line as it is written. open are the commands that none covers.
func (p Policy) allowing(r Request, s *script) (used []Rule, open [][]word) {
	open = slices.Clone(s.line)
	if s.unread {
		return nil, open
	}
	for _, rule := range p.Rules {
		if rule.Action != actionAllow || !rule.fits(r.Tool) || !rule.covers(r) || !p.coversPaths(rule, r) {
			continue
		}
		if rule.Command == "" {
			// The files that a command is said to touch do not limit what it does.
			if rule.Path == "" || r.Tool.Command == "" && r.Tool.Kind != "execute" {
				return []Rule{rule}, nil
			}
			continue
		}
		if want, ok := readPattern(rule.Command); ok && s.plain {
			before := len(open)
			open = slices.DeleteFunc(open, want.covers)
			if len(open) < before {
				used = append(used, rule)
			}
		}
	}
	return used, open
}

func (p Policy) coversPaths(rule Rule, r Request) bool {
	if rule.Path == "" {
		return true
	}
	glob := p.anchor(rule.Path, r.Workspace)
	return len(r.Paths) > 0 && !slices.ContainsFunc(r.Paths, func(path Path) bool {
		return !match(glob, path.Resolved)
	})
}

package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
)

// A suggestion is for a person to read, so these bound it.
const (
	maxSuggestedBytes = 240
	maxSuggestedRules = 4
)

// Narrowest returns the narrowest rules, with no scope, that would allow a request if
// they were added: one for each of its commands that is not allowed yet, word for word;
// or one for its file; or one for its tool. folder is the same for all the files beside
// the request's. Either is nil if no such rules would do.
func (p Policy) Narrowest(r Request) (exact, folder []Rule) {
	r = r.split()
	switch {
	case r.Tool.Command != "":
		exact = p.commandRules(r)
	case len(r.Paths) > 0:
		exact, folder = pathRules(r)
	case r.Tool.Name != "" && (r.Tool.Kind == "" || r.Tool.Kind == "other"):
		// For any other kind, this would be a rule for every file, command or address.
		exact = []Rule{toolRule(r.Tool, "")}
	}
	return p.ifEnough(exact, r), p.ifEnough(folder, r)
}

// ifEnough returns rules if they are fit to be shown and would allow the request.
func (p Policy) ifEnough(rules []Rule, r Request) []Rule {
	if len(rules) == 0 || len(rules) > maxSuggestedRules {
		return nil
	}
	for _, rule := range rules {
		text := rule.Tool + rule.Command + rule.Path
		wild := strings.Contains(rule.Tool, "*")
		if wild || len(text) > maxSuggestedBytes || plain.Line(text) != text || rule.Check() != nil {
			return nil
		}
	}
	p.Rules = slices.Concat(p.Rules, rules)
	if p.Decide(r).Verdict != events.Allow {
		return nil
	}
	return rules
}

func (p Policy) commandRules(r Request) (rules []Rule) {
	s := readTool(r.Tool, p.Home)
	// A rule for the sh of `curl … | sh` would allow whatever is piped to it.
	if !s.plain || s.hidesPaths() {
		return nil
	}
	_, open := p.allowing(r, s)
	for _, call := range open {
		command, ok := spell(call)
		if !ok {
			return nil
		}
		if !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Command == command }) {
			rules = append(rules, Rule{Action: actionAllow, Command: command})
		}
	}
	return rules
}

var bareWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// spell writes a command as a rule that covers it and no other.
func spell(call []word) (command string, ok bool) {
	texts := make([]string, len(call))
	for i, w := range call {
		texts[i] = w.text
		if bareWord().MatchString(w.text) {
			continue
		}
		quoted, err := syntax.Quote(w.text, syntax.LangPOSIX)
		if err != nil {
			return "", false
		}
		texts[i] = quoted
	}
	command = strings.Join(texts, " ")
	want, ok := readPattern(command)
	return command, ok && !want.more && want.covers(call)
}

// pathRules gives a folder's rule only inside the workspace.
func pathRules(r Request) (exact, folder []Rule) {
	path := r.Paths[0].Resolved
	if path == "" {
		return nil, nil
	}
	inside := Below(r.Workspace, path)
	if inside {
		path, _ = filepath.Rel(r.Workspace, path) // Below has just done it
	}
	glob := func(path string) string { return globEscaper.Replace(filepath.ToSlash(path)) }
	exact = []Rule{toolRule(r.Tool, glob(path))}
	if inside && path != "." {
		folder = []Rule{toolRule(r.Tool, strings.TrimPrefix(glob(filepath.Dir(path))+"/*", "./"))}
	}
	return exact, folder
}

func toolRule(tool events.Tool, path string) Rule {
	return Rule{Action: actionAllow, Kind: tool.Kind, Tool: tool.Key(), Path: path}
}

// AsWritten stands in for resolving a tool's paths where the workspace cannot be
// looked at. It takes none of them to be a symlink.
func (p Policy) AsWritten(workspace string, tool events.Tool) (paths []Path) {
	add := func(names []string, named bool) {
		for _, name := range names {
			full := p.asPath(name, workspace)
			paths = append(paths, Path{Given: full, Resolved: full, Named: named})
		}
	}
	add(tool.Paths, false)
	names, _ := Named(tool)
	add(names, true)
	return paths
}

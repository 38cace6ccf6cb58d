package policy

import (
	"path/filepath"
	"slices"
	"strings"
)

// sensitiveNames hold secrets, or code that something else runs later.
var sensitiveNames = []string{
	".git", ".ssh", "autostart", "systemd",
	".env", ".env.local", ".env.production", ".envrc", "id_rsa", "id_ecdsa", "id_ed25519",
	".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile", ".zlogin",
	".gitconfig", ".npmrc", ".pypirc", ".netrc",
}

// guarded says why touching target always asks, or returns "".
func (p Policy) guarded(target Path, r Request) string {
	removes := r.Tool.Kind == "delete" || r.Tool.Kind == "move"
	for _, name := range []string{target.Given, target.Resolved} {
		if name == "" {
			return "cannot tell where " + target.Given + " leads"
		}
		subject := target.Given
		if name != target.Given {
			subject += " leads to " + name + ", which"
		}
		for _, own := range p.Protected {
			if belowFold(own, name) {
				return subject + " is Belay's own"
			}
			if removes && belowFold(name, own) {
				return subject + " holds Belay's own files"
			}
		}
		// Moving or deleting a folder does the same to what it holds.
		holds := removes && (belowFold(name, p.Home) || belowFold(name, r.Workspace) || leadsToSettings(name))
		if holds || p.sensitive(name, r.Workspace) {
			return subject + " is a sensitive path"
		}
	}
	return ""
}

func (p Policy) sensitive(name, workspace string) bool {
	if isSettings(name) || slices.ContainsFunc(openedParts(name), func(part string) bool {
		return slices.Contains(sensitiveNames, part)
	}) {
		return true
	}
	names := parts(name)
	for _, entry := range p.Sensitive {
		if strings.Contains(filepath.ToSlash(entry), "/") {
			if glob := p.anchor(entry, workspace); matchFold(glob, name) || matchFold(glob+"/**", name) {
				return true
			}
		} else if slices.ContainsFunc(names, func(part string) bool { return matchFold(entry, part) }) {
			return true
		}
	}
	// So is whatever lies in a dot folder in Home, but for a workspace put there.
	depth := len(parts(p.Home))
	dotted := belowFold(p.Home, name) && len(names) > depth && strings.HasPrefix(names[depth], ".")
	chosen := Below(workspace, name) && len(parts(workspace)) > depth
	return dotted && !chosen
}

// openedParts is parts as Windows reads them: it opens ".git." and ".env::$DATA"
// as .git and .env.
func openedParts(name string) []string {
	names := parts(name)
	for i, part := range names {
		part, _, _ = strings.Cut(part, ":")
		names[i] = strings.TrimRight(part, ". ")
	}
	return names
}

// guardedIn says why a command always asks for what it names, or returns "". Of the
// sensitive paths only Belay's own and settings count here, since with those an
// agent could do without gates from then on.
func (p Policy) guardedIn(s *script, r Request) string {
	if slices.ContainsFunc(s.calls, setsGitConfig) {
		return "the command changes git's configuration"
	}
	for _, w := range s.words {
		for _, own := range p.Protected {
			if mentions(w.text, own) {
				return "the command names " + own + ", which is Belay's own"
			}
		}
	}
	for _, o := range p.operands(s, r) {
		for _, own := range p.Protected {
			if belowFold(own, o.path) || o.glob && reaches(o.path, own) {
				return "the command names " + own + ", which is Belay's own"
			}
		}
		if isSettings(o.path) || o.glob && globsSettings(o.path) {
			return "the command names " + o.path + ", which is a sensitive path"
		}
	}
	return ""
}

// mentions finds a path inside longer text, such as a script for Python.
func mentions(text, name string) bool {
	if name == "" {
		return false
	}
	for _, after := range strings.Split(text, name)[1:] {
		if after == "" || strings.ContainsAny(after[:1], "/\\\"' \t\n:;,)") {
			return true
		}
	}
	return false
}

// reaches reports whether a shell glob can match dir or something in it.
func reaches(glob, dir string) bool {
	globs := parts(glob)
	names := parts(dir)
	return len(globs) >= len(names) && slices.EqualFunc(globs[:len(names)], names, match)
}

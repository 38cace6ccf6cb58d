package acp

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// PathMap translates paths between the editor's machine and the owner's. The
// longest matching folder wins. The zero value changes nothing.
//
// The two machines may differ in their separator, so paths are compared in
// slash form and package filepath is not used on them.
type PathMap []struct{ local, remote string }

// ParsePathMap reads pairs of the form LOCAL=REMOTE.
func ParsePathMap(pairs []string) (PathMap, error) {
	m := make(PathMap, len(pairs))
	for i, pair := range pairs {
		// A folder's name may hold "=", so the split is where a path begins.
		for at, r := range pair {
			if r == '=' && isAbs(pair[:at]) && isAbs(pair[at+1:]) {
				m[i].local, m[i].remote = pair[:at], pair[at+1:]
				break
			}
		}
		if m[i].local == "" {
			return nil, fmt.Errorf("%q is not LOCAL=REMOTE with two absolute paths", pair)
		}
	}
	return m, nil
}

func (m PathMap) toOwner(p string) string  { return m.translate(p, false) }
func (m PathMap) toEditor(p string) string { return m.translate(p, true) }

func (m PathMap) translate(p string, back bool) string {
	best := p
	longest := -1
	for _, pair := range m {
		from, to := pair.local, pair.remote
		if back {
			from, to = to, from
		}
		from = strings.TrimSuffix(slashed(from), "/")
		rest, ok := strings.CutPrefix(slashed(p), from)
		if ok && isAbs(p) && (rest == "" || rest[0] == '/') && len(from) > longest {
			best = join(to, rest)
			longest = len(from)
		}
	}
	return best
}

// uriToOwner translates a file URI, and leaves any other as it is.
func (m PathMap) uriToOwner(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" {
		return uri
	}
	local := u.Path
	if trimmed := strings.TrimPrefix(local, "/"); windowsPath().MatchString(trimmed) {
		local = trimmed
	}
	remote := m.toOwner(local)
	if remote == local {
		return uri
	}
	u.Path = "/" + strings.TrimPrefix(slashed(remote), "/")
	u.RawPath = ""
	return u.String()
}

// workspace is the name that an owner has for the editor's folder. Owners
// resolve symbolic links.
func (m PathMap) workspace(cwd string) string {
	if remote := m.toOwner(cwd); remote != cwd {
		return remote
	}
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		return resolved
	}
	return join(cwd, "")
}

// locate is the editor's absolute path for a file that an agent named.
func (m PathMap) locate(workspace, p string) string {
	if !isAbs(p) {
		p = join(workspace, p)
	}
	return m.toEditor(p)
}

var windowsPath = lazy.Regexp(`^([A-Za-z]:[\\/]|\\\\)`)

func isAbs(p string) bool { return strings.HasPrefix(p, "/") || windowsPath().MatchString(p) }

func slashed(p string) string {
	if !windowsPath().MatchString(p) {
		return path.Clean(p)
	}
	// The first character is a drive's letter, or half of a share's "\\".
	p = strings.ReplaceAll(p, `\`, "/")
	return strings.ToUpper(p[:1]) + path.Clean(p[1:])
}

// join keeps the style of dir.
func join(dir, rest string) string {
	if !windowsPath().MatchString(dir) {
		return path.Join(dir, rest)
	}
	return strings.ReplaceAll(slashed(dir+"/"+rest), "/", `\`)
}

package policy

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Below reports whether path is dir or lies inside it. It compares text, at
// separators, and is false unless both are absolute.
func Below(dir, path string) bool {
	if !filepath.IsAbs(dir) || !filepath.IsAbs(path) {
		return false
	}
	rel, err := filepath.Rel(dir, path)
	return err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

// belowFold is for guards, which must hold on disks that ignore case.
func belowFold(dir, path string) bool { return Below(strings.ToLower(dir), strings.ToLower(path)) }

func match(glob, name string) bool {
	ok, _ := doublestar.Match(glob, filepath.ToSlash(name)) // Rule.Check reports bad globs.
	return ok && name != ""
}

func matchFold(glob, name string) bool { return match(strings.ToLower(glob), strings.ToLower(name)) }

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// anchor makes a glob absolute. A trailing slash means the whole folder.
func (p Policy) anchor(glob, workspace string) string {
	base := workspace
	rest := filepath.ToSlash(glob)
	if strings.HasSuffix(rest, "/") {
		rest += "**"
	}
	switch {
	case filepath.IsAbs(glob):
		return path.Clean(rest)
	case rest == "~" || strings.HasPrefix(rest, "~/"):
		base = p.Home
		rest = rest[1:]
	}
	return path.Join(globEscaper.Replace(filepath.ToSlash(base)), rest)
}

func parts(name string) []string {
	return strings.FieldsFunc(strings.ToLower(filepath.ToSlash(name)), func(r rune) bool { return r == '/' })
}

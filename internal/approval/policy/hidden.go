package policy

import (
	"path/filepath"
	"slices"
)

// secretFiles are names that hold secrets by custom, besides the sensitive ones.
var secretFiles = []string{".env.*", "*.env", "*.pem", "*.key", "*.p12", "*.pfx"}

// Hides reports whether a diff may name a file and must not show its content. Both paths are absolute.
func (p Policy) Hides(path, workspace string) bool {
	name := filepath.Base(path)
	sample := matchFold("*.{example,sample,template}", name)
	secret := slices.ContainsFunc(secretFiles, func(glob string) bool { return matchFold(glob, name) })
	return secret && !sample || p.sensitive(path, workspace)
}

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

// Roots says where sessions may live. Its paths are absolute.
type Roots struct {
	// Allowed binds everyone, admins too. The first is the default workspace.
	Allowed []string
	// Default is where the owner was started. While Allowed is empty, only
	// admins may leave it.
	Default string
}

// Check returns the real path of dir, or [events.ErrWorkspace] if role may not
// work there. An empty dir is the default, and a relative one starts there.
func (r Roots) Check(dir string, role events.Role) (string, error) {
	roots := r.Allowed
	if len(roots) == 0 {
		roots = []string{r.Default}
	}
	path := Resolve(roots[0], []string{dir})[0]
	inside := slices.ContainsFunc(roots, func(root string) bool { return policy.Below(follow(root), path.Resolved) })
	// Permission comes first, so that errors do not tell what exists elsewhere.
	switch {
	case roots[0] == "" && (path.Resolved == "" || role != events.Admin):
		return "", events.ErrWorkspace.With(
			"there is no default workspace; set workspaces under [owner] in the configuration")
	case !inside && len(r.Allowed) > 0:
		return "", events.ErrWorkspace.With("%s is outside the allowed workspaces (%s); pick a folder there, or add it to workspaces under [owner]",
			path.Given, strings.Join(roots, ", "))
	case !inside && role != events.Admin:
		return "", events.ErrWorkspace.With("only an admin may work outside %s; to open %s to others, list it in workspaces under [owner]",
			r.Default, path.Given)
	case path.Resolved == "":
		return "", events.ErrWorkspace.With("cannot tell where %s leads; check its symlinks and permissions",
			path.Given)
	}
	switch info, err := os.Stat(path.Resolved); {
	case errors.Is(err, fs.ErrNotExist):
		return "", events.ErrWorkspace.With("the folder %s does not exist on the owner's machine", path.Given)
	case err != nil:
		return "", events.ErrWorkspace.Wrap(err)
	case !info.IsDir():
		return "", events.ErrWorkspace.With("%s is a file, not a folder", path.Given)
	}
	return path.Resolved, nil
}

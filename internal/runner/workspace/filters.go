package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// checkFilters fails if one of the files uses a filter that is turned off. Git
// would store or check out such a file in the wrong form, and say nothing.
func (g git) checkFilters(ctx context.Context, files []string) error {
	if len(g.filtersOff) == 0 || len(files) == 0 {
		return nil
	}
	fields, err := g.reading(files).list(ctx, "check-attr", "-z", "--stdin", "filter")
	for i := 0; i+2 < len(fields); i += 3 {
		if filter := fields[i+2]; slices.Contains(g.filtersOff, filter) {
			return fmt.Errorf("%q uses the filter %q, which the repository defines and Belay does not run; "+
				"to allow it, add it to git_filters under [owner]", fields[i], filter)
		}
	}
	return err
}

// checkAllFilters is checkFilters for every file that a checkout tracks.
func (g git) checkAllFilters(ctx context.Context) error {
	if len(g.filtersOff) == 0 {
		return nil
	}
	files, err := g.list(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	return g.checkFilters(ctx, files)
}

// override turns off a repository's own setting, if that names a program. The user's
// settings, such as the filter of Git LFS, stay on, and so do the filters in allowed.
func (g *git) override(key string, allowed []string) {
	section, rest, _ := strings.Cut(key, ".")
	name := rest[:max(strings.LastIndexByte(rest, '.'), 0)]
	switch {
	case section == "filter" && !slices.Contains(allowed, name):
		g.settings = append(g.settings, [2]string{key, ""})
		g.filtersOff = append(g.filtersOff, name)
	case section == "merge" && strings.HasSuffix(key, ".driver"):
		g.settings = append(g.settings, [2]string{key, "false"}) // which makes a conflict
	case section == "branch" && strings.HasSuffix(key, ".mergeoptions"):
		g.settings = append(g.settings, [2]string{key, ""})
	}
}

package tools

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
)

var searchTool = tool{llm.Tool{
	Name:        "search",
	Description: "Find lines in the workspace's text files. Hidden files and node_modules are searched only if path names them.",
	Schema: schema(object{
		"pattern": field("string", "An RE2 regular expression. Empty to list the files"),
		"path":    field("string", "The file or folder to search, if not the whole workspace"),
		"glob":    field("string", `The files to look in, such as "*.go" or "src/**/*.ts"`),
	}, "pattern"),
}, func(b *Box, c *Call) error {
	var args struct{ Pattern, Path, Glob string }
	if err := c.decode(&args); err != nil {
		return err
	}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return err
	}
	if !doublestar.ValidatePattern(args.Glob) {
		return fmt.Errorf("%q is not a valid glob", args.Glob)
	}
	return b.onPath(c, "search", args.Path, func(ctx context.Context, root *os.Root, name string) (string, error) {
		return search(ctx, root, filepath.ToSlash(name), cmp.Or(args.Glob, "*"), pattern)
	})
}}

// search passes over hidden files and links, so that allowing a search of a
// folder does not open its .env, or whatever a link leads to.
func search(ctx context.Context, root *os.Root, start, glob string, pattern *regexp.Regexp) (string, error) {
	var out strings.Builder
	err := fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		if ctx.Err() != nil || err != nil && name == start {
			return cmp.Or(ctx.Err(), err)
		}
		hidden := name != start && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, !entry.Type().IsRegular():
		case !doublestar.MatchUnvalidated(glob, name) && !doublestar.MatchUnvalidated(glob, path.Base(name)):
		case pattern.String() == "":
			fmt.Fprintln(&out, name)
		default:
			text, _ := loadText(root, name) // What is not text has no lines.
			n := 0
			for line := range strings.Lines(text) {
				n++
				if out.Len() <= maxOutput && pattern.MatchString(strings.TrimRight(line, "\r\n")) {
					fmt.Fprintf(&out, "%s:%d: %s\n", name, n, events.Cut(strings.TrimSpace(line), 300))
				}
			}
		}
		if out.Len() > maxOutput {
			out.WriteString("[There is more. Narrow the search.]")
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return out.String(), err
	}
	return cmp.Or(out.String(), "Nothing matches."), nil
}

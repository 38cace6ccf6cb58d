package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/plain"
)

const maxFile = 16 << 20

// onPath makes c a call that touches one path in the workspace. The path that
// policy judges is the very one that is opened, and [os.Root] keeps links from
// leading out.
func (b *Box) onPath(c *Call, kind, path string, run func(context.Context, *os.Root, string) (string, error)) error {
	name := filepath.Clean(path)
	if inside, err := filepath.Rel(b.workspace, name); filepath.IsAbs(name) && err == nil {
		name = inside
	}
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%s is outside the workspace", path)
	}
	c.Tool.Kind = kind
	c.Tool.Title = c.Tool.Name + " " + name
	c.Tool.Paths = []string{filepath.Join(b.workspace, name)}
	c.Run = func(ctx context.Context, _ func(string)) (string, error) {
		if b.program.Sandbox != nil {
			return b.runConfined(ctx, fileCall{Name: c.Tool.Name, Input: c.Tool.Input, Workspace: b.workspace})
		}
		root, err := os.OpenRoot(b.workspace)
		if err != nil {
			return "", err
		}
		defer root.Close()
		return run(ctx, root, name)
	}
	return nil
}

// load looks before it opens, since opening a pipe would block.
func load(root *os.Root, name string) ([]byte, error) {
	switch info, err := root.Stat(name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", name)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s is over the limit of 16 MiB", name)
	}
	return root.ReadFile(name)
}

func loadText(root *os.Root, name string) (string, error) {
	data, err := load(root, name)
	if err != nil {
		return "", err
	}
	return plain.Decode(data)
}

var readTool = tool{llm.Tool{
	Name: "read", Description: "Read a text file, or list a folder, in the workspace.",
	Schema: schema(object{
		"path": field("string", `Relative to the workspace, which is "."`),
		"line": field("integer", "The line to start at, from 1"),
	}, "path"),
}, func(b *Box, c *Call) error {
	var args struct {
		Path string
		Line int
	}
	if err := c.decode(&args); err != nil {
		return err
	}
	return b.onPath(c, "read", args.Path, func(_ context.Context, root *os.Root, name string) (string, error) {
		read := loadText
		if info, err := root.Stat(name); err == nil && info.IsDir() {
			read = list
		}
		text, err := read(root, name)
		return page(text, args.Line), err
	})
}}

func list(root *os.Root, name string) (string, error) {
	entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(name))
	var out strings.Builder
	for _, entry := range entries {
		out.WriteString(entry.Name())
		if entry.IsDir() {
			out.WriteByte('/')
		}
		out.WriteByte('\n')
	}
	return out.String(), err
}

func page(text string, first int) string {
	var out strings.Builder
	n := 0
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		n++
		if n < first {
			continue
		}
		if out.Len() > 0 && out.Len()+len(line) > maxOutput {
			return fmt.Sprintf("%s\n[There is more, from line %d.]", out.String(), n)
		}
		out.WriteString(events.Cut(line, maxOutput))
	}
	return out.String()
}

var editTool = tool{llm.Tool{
	Name: "edit", Description: "Replace one passage of a file in the workspace, or create a file.",
	Schema: schema(object{
		"path": field("string", "Relative to the workspace"),
		"old":  field("string", "The exact text to replace, which must occur once. Empty to create a file"),
		"new":  field("string", "What replaces it, or the new file's content"),
	}, "path", "old", "new"),
}, func(b *Box, c *Call) error {
	var args struct {
		Path, Old string
		New       *string
	}
	if err := c.decode(&args); err != nil {
		return err
	}
	if args.New == nil || args.Path == "" {
		return errors.New("path and new are required")
	}
	err := b.onPath(c, "edit", args.Path, func(_ context.Context, root *os.Root, name string) (string, error) {
		if args.Old == "" {
			return create(root, name, *args.New)
		}
		return replace(root, name, args.Old, *args.New)
	})
	if err == nil {
		// Made from the arguments: nothing of the file is read before the call is allowed.
		c.Tool.Diffs = []events.Diff{{Path: c.Tool.Paths[0], Old: args.Old, New: *args.New}}
	}
	return err
}}

func create(root *os.Root, name, text string) (string, error) {
	if info, err := root.Stat(name); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		return "", fmt.Errorf("%s already exists; give the text to replace", name)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return "", err
	}
	if err := root.WriteFile(name, []byte(text), 0o666); err != nil {
		return "", err
	}
	return "Created " + name, nil
}

// replace writes in place, which keeps the file's mode, owner and links.
func replace(root *os.Root, name, old, replacement string) (string, error) {
	data, err := load(root, name)
	if err != nil {
		return "", err
	}
	text := string(data)
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%s is not UTF-8 text", name)
	}
	if n := strings.Count(text, "\r\n"); n > 0 && (n == strings.Count(text, "\n") || !strings.Contains(text, old)) {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = crlf.Replace(old), crlf.Replace(replacement)
	}
	if n := strings.Count(text, old); n != 1 {
		return "", fmt.Errorf("the old text occurs %d times in %s, and must occur once", n, name)
	}
	f, err := root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	size, err := io.WriteString(f, strings.Replace(text, old, replacement, 1))
	if err == nil {
		err = f.Truncate(int64(size))
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", err
	}
	return "Edited " + name, nil
}

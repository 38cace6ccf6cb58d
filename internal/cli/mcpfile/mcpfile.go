// Package mcpfile reads a list of MCP servers, in the JSON that editors and
// agents commonly use. Its errors and warnings quote no value, since any may be a secret.
package mcpfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

const maxFile = 1 << 20

// File is the servers of one file that are not disabled.
type File struct {
	// Warnings say what the file asks for that Belay does not do.
	Warnings []string

	servers []server
}

// workspaceMark and nameMark stand for the session's folder and its last element
// until they are known. No value can hold a NUL of its own.
const (
	workspaceMark = "\x00workspace\x00"
	nameMark      = "\x00name\x00"
)

// Read reads a file, and fills in the environment's variables. project is the folder
// on this machine that the person works in, from which further files are found.
func Read(path, project string) (*File, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	switch start := strings.TrimSpace(text); {
	case start == "":
		return nil, errors.New("the file is empty")
	case strings.HasPrefix(start, "```"):
		return nil, errors.New("the JSON is inside a Markdown fence; remove the lines that begin with ```")
	}
	// Editors allow comments and trailing commas. Spec blanks them, and keeps every offset.
	data := pretty.Spec([]byte(text))
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d is not JSON", 1+strings.Count(text[:min(int(bad.Offset), len(text))], "\n"))
	}
	top := gjson.ParseBytes(data)
	entries, err := findEntries(top, project)
	if err != nil {
		return nil, err
	}
	values := newValues(top, filepath.Dir(path), projectOf(path, project))
	file := &File{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := file.add(name, entries[name], values); err != nil {
			return nil, fmt.Errorf("the server %q %w", name, err)
		}
	}
	return file, nil
}

// readText reads a small text file, and ends its lines with LF.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFile {
		return "", errors.New("the file is over 1 MiB, which is the limit")
	}
	text, err := plain.Decode(data)
	return plain.Newlines(text), err
}

var editorFolders = []string{".vscode", ".cursor", ".zed", ".roo", ".gemini", ".qwen", ".kilocode"}

// projectOf is the folder that an editor would have open when it reads the file.
func projectOf(path, fallback string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		return fallback
	}
	folder := filepath.Dir(path)
	home, _ := os.UserHomeDir() // With no home, no file is in it.
	if slices.Contains(editorFolders, filepath.Base(folder)) && filepath.Dir(folder) != home {
		return filepath.Dir(folder)
	}
	return fallback
}

// NeedsWorkspace reports whether the argument of [File.Servers] matters.
func (f *File) NeedsWorkspace() bool {
	return !slices.Equal(plain.JSON(f.Servers("/a")), plain.JSON(f.Servers("/b")))
}

// Servers returns the servers, by name, for a session that works in workspace.
func (f *File) Servers(workspace string) []events.MCPServer {
	fill := strings.NewReplacer(workspaceMark, workspace, nameMark, filepath.Base(workspace)).Replace
	fillAll := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for key, value := range values {
			values[key] = fill(value)
		}
		return values
	}
	var servers []events.MCPServer
	for _, s := range f.servers {
		filled := events.MCPServer{
			Name: s.Name, Transport: s.Transport, URL: fill(s.URL), Env: fillAll(s.Env), Headers: fillAll(s.Headers),
		}
		for _, word := range s.command() {
			filled.Command = append(filled.Command, fill(word))
		}
		servers = append(servers, filled)
	}
	return servers
}

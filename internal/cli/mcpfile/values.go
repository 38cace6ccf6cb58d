package mcpfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/joho/godotenv"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/lazy"
)

// values fills in what a file's text refers to.
type values struct {
	// folder holds the file, and project is the folder that the person works in.
	folder, project string
	// defaults are those of VS Code's inputs, by id.
	defaults map[string]string
}

func newValues(top gjson.Result, folder, project string) values {
	v := values{folder: folder, project: project, defaults: map[string]string{}}
	for _, path := range []string{"inputs", "mcp.inputs", `mcp\.inputs`, "settings.mcp.inputs"} {
		for _, input := range top.Get(path).Array() {
			v.defaults[input.Get("id").Str] = input.Get("default").String()
		}
	}
	return v
}

var (
	// reference is "${…}", or one of OpenCode's "{env:…}" and "{file:…}".
	reference = lazy.Regexp(`\$\{[^{}]*\}|\{(env|file):[^{}]*\}`)
	variable  = lazy.Regexp(`^(?:env[:.])?(\w+)(:-.*)?$`)
	// bareVariable is a whole value, or its last word, as Gemini CLI and Copilot CLI take it.
	bareVariable = lazy.Regexp(`(^| )\$([A-Z_][A-Z0-9_]*)$`)
	notInAName   = lazy.Regexp(`\W`)
)

func withBraces(text string) string { return bareVariable().ReplaceAllString(text, "$1$${env:$2}") }

func atHome(word string) string {
	if word == "~" || strings.HasPrefix(word, "~/") {
		return "${userHome}" + word[1:]
	}
	return word
}

func (v values) expand(text string) (_ string, first error) {
	text = reference().ReplaceAllStringFunc(text, func(ref string) string {
		value, err := v.lookup(ref)
		first = cmp.Or(first, err)
		return value
	})
	return text, first
}

func (v values) lookup(ref string) (string, error) {
	name := strings.Trim(strings.TrimPrefix(ref, "$"), "{}")
	kind, rest, _ := strings.Cut(name, ":")
	switch name {
	case "workspaceFolder", "workspaceRoot":
		return workspaceMark, nil
	case "workspaceFolderBasename":
		return nameMark, nil
	case "userHome":
		return os.UserHomeDir()
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	}
	if parts := variable().FindStringSubmatch(name); parts != nil {
		value, set := os.LookupEnv(parts[1])
		if !set && parts[2] == "" {
			return "", fmt.Errorf("needs the variable %s, which is not set", parts[1])
		}
		return cmp.Or(value, strings.TrimPrefix(parts[2], ":-")), nil
	}
	switch kind {
	case "input":
		return v.input(rest)
	case "file":
		text, err := v.read(rest, v.folder)
		return strings.TrimSpace(text), err
	case "command", "config", "workspaceFolder":
		return "", fmt.Errorf("has a ${%s:…}, which only an editor can fill in; use a variable, as ${NAME}", kind)
	}
	return ref, nil // It is meant for a shell that the server starts.
}

// input stands in for the question that VS Code would ask.
func (v values) input(id string) (string, error) {
	name := "BELAY_INPUT_" + strings.ToUpper(notInAName().ReplaceAllString(id, "_"))
	value := cmp.Or(os.Getenv(name), v.defaults[id])
	if value == "" {
		return "", fmt.Errorf("has a ${input:…}, which only an editor can ask for; give the answer in %s", name)
	}
	if strings.ContainsRune(value, 0) {
		return "", errors.New("has an input with a NUL character in its default")
	}
	return value, nil
}

// read reads a file on this machine. A relative name starts at from.
func (v values) read(name, from string) (string, error) {
	name, err := v.expand(atHome(name))
	if err != nil {
		return "", err
	}
	name = strings.NewReplacer(workspaceMark, v.project, nameMark, filepath.Base(v.project)).Replace(name)
	if !filepath.IsAbs(name) {
		name = filepath.Join(from, name)
	}
	text, err := readText(name)
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return "", fmt.Errorf("needs the file %s: %w", name, err)
	}
	return text, nil
}

func (v values) envFile(name string) (map[string]string, error) {
	text, err := v.read(name, v.project)
	if err != nil {
		return nil, err
	}
	// Editors leave a "$" in a password as it is, and the parser would take it for a variable.
	env, err := godotenv.Unmarshal(strings.ReplaceAll(text, "$", "\x00") + "\n")
	if _, nameless := env[""]; err != nil || nameless {
		// The parser's own error quotes the file.
		return nil, errors.New("has an envFile with a line that is not NAME=value, or with an open quote")
	}
	for key, value := range env {
		env[key] = strings.ReplaceAll(value, "\x00", "$")
	}
	return env, nil
}

package mcpfile

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/events"
)

// server may have marks for the workspace in its values.
type server struct {
	events.MCPServer
	// folder is where Command starts, if not in the workspace.
	folder string
}

// command goes through a shell to reach its folder, for which ACP has no field.
func (s server) command() []string {
	if s.folder == "" {
		return s.Command
	}
	return append([]string{"/bin/sh", "-c", `cd -- "$1" >&2 && shift && exec "$@"`, "sh", s.folder}, s.Command...)
}

// entry reads one server's keys, and keeps the first error.
type entry struct {
	// unread loses each key as it is read.
	unread object
	values values
	err    error
}

// descriptive keys change nothing that a server does.
var descriptive = []string{"name", "description", "$comment", "comment", "_comment", "source", "gallery", "version"}

func (f *File) add(name string, raw gjson.Result, values values) error {
	e := &entry{unread: objectOf(raw), values: values}
	if e.flag("disabled", false) || !e.flag("enabled", true) || e.err != nil {
		return e.err
	}
	if e.unread["settings"].IsObject() && !e.unread["command"].Exists() && !e.unread["url"].Exists() {
		f.warn("The server %q was skipped: only the editor's extension knows its command.", name)
		return nil
	}
	s := e.server()
	if e.err != nil {
		return e.err
	}
	s.Name = name
	f.servers = append(f.servers, s)

	var ignored []string
	for key, value := range raw.ForEach {
		lower := strings.ToLower(key.Str)
		if _, unread := e.unread[lower]; unread && !saysNothing(value) && !slices.Contains(descriptive, lower) {
			ignored = append(ignored, key.Str)
		}
	}
	if len(ignored) > 0 {
		f.warn("The server %q has settings that Belay does not apply: %s.", name, strings.Join(ignored, ", "))
	}
	return nil
}

func (f *File) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// saysNothing is for the empty values that editors write by themselves, and for "all tools".
func saysNothing(value gjson.Result) bool {
	return slices.Contains([]string{"null", "false", `""`, "[]", "{}", `["*"]`}, value.Get("@ugly").Raw)
}

func (e *entry) server() (s server) {
	// Zed once nested the command's parts.
	if command := e.unread["command"]; command.IsObject() {
		maps.Copy(e.unread, objectOf(command))
		e.unread["command"] = e.take("path")
	}
	kind := strings.ToLower(e.text("type", "transport", "transportType"))
	streamable := e.unread["httpurl"].Exists()
	s.URL = e.expand(e.text("url", "httpUrl", "serverUrl"))
	s.Command = e.command()
	if (len(s.Command) == 0) == (s.URL == "") {
		e.fail(errors.New("needs either a command or a url"))
		return s
	}
	if s.URL == "" {
		s.Transport = "stdio"
		s.Env = e.environment()
		s.folder = e.folder()
		return s
	}

	s.Headers = e.pairs("headers")
	address, err := url.Parse(strings.ReplaceAll(s.URL, "\x00", ""))
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		e.fail(errors.New("has a url that is not an HTTP address, like https://HOST/mcp"))
	case kind == "sse", (kind == "" || kind == "remote") && !streamable && path.Base(address.Path) == "sse":
		s.Transport = "sse"
	default:
		s.Transport = "http"
	}
	return s
}

func (e *entry) command() []string {
	var words []string
	if e.unread["command"].IsArray() {
		words = e.list("command")
	} else if line := e.text("command"); line != "" {
		words = []string{line}
		// Cursor takes a whole command line. A path may have spaces of its own.
		fields := strings.Fields(line)
		if len(e.unread["args"].Array()) == 0 && len(fields) > 1 && !strings.ContainsAny(fields[0], `/\$`) {
			words = fields
			if strings.ContainsAny(line, `"'`) {
				e.fail(errors.New("has a command line with quotes; put each of its arguments in args"))
			}
		}
	}
	if len(words) == 0 {
		return nil
	}
	words = append(words, e.list("args")...)
	for i, word := range words {
		words[i] = e.expand(atHome(word))
	}
	if words[0] == "" {
		e.fail(errors.New("has an empty command"))
	}
	return words
}

// environment lays env over envFile, as editors do.
func (e *entry) environment() map[string]string {
	env := map[string]string{}
	if name := e.text("envFile"); name != "" {
		read, err := e.values.envFile(name)
		e.fail(err)
		maps.Copy(env, read)
	}
	for name, value := range e.unread["env"].Map() {
		if value.Type == gjson.Null {
			delete(env, name)
		}
	}
	maps.Copy(env, e.pairs("environment"))
	maps.Copy(env, e.pairs("env"))
	if len(env) == 0 {
		return nil
	}
	return env
}

func (e *entry) folder() string {
	if runtime.GOOS == "windows" {
		return "" // There is no shell to change to it, so the key gets a warning.
	}
	folder := e.expand(atHome(e.text("cwd")))
	switch {
	case path.Clean(folder) == ".", path.Clean(folder) == workspaceMark:
		return ""
	case path.IsAbs(folder), strings.HasPrefix(folder, workspaceMark):
		return folder
	}
	return workspaceMark + "/" + folder
}

func (e *entry) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *entry) take(key string) gjson.Result {
	key = strings.ToLower(key)
	value := e.unread[key]
	delete(e.unread, key)
	return value
}

func (e *entry) flag(key string, absent bool) bool {
	value := e.take(key)
	if value.Type == gjson.Null {
		return absent
	}
	if !value.IsBool() {
		e.fail(fmt.Errorf("has the wrong type: %s is true or false", key))
	}
	return value.Bool()
}

// text is the value of the first of keys that has one.
func (e *entry) text(keys ...string) string {
	for _, key := range keys {
		value := e.take(key)
		if value.Type != gjson.Null && value.Type != gjson.String {
			e.fail(fmt.Errorf("has the wrong type: %s is a string", key))
		}
		if value.Str != "" {
			return strings.TrimSpace(e.scalar(key, value))
		}
	}
	return ""
}

// scalar gives a number as it is written, so that 1.10 and long ids stay whole.
func (e *entry) scalar(key string, value gjson.Result) string {
	switch {
	case value.Type == gjson.JSON, value.Type == gjson.Null:
		e.fail(fmt.Errorf("has the wrong type: each value in %s is a string, a number, true or false", key))
	case strings.ContainsRune(value.Str, 0):
		e.fail(fmt.Errorf("has a NUL character in %s", key))
	case value.Type == gjson.String:
		return value.Str
	}
	return value.Raw
}

func (e *entry) list(key string) (words []string) {
	value := e.take(key)
	if value.Type != gjson.Null && !value.IsArray() {
		e.fail(fmt.Errorf("has the wrong type: %s is a list of strings", key))
	}
	for _, word := range value.Array() {
		words = append(words, e.scalar(key, word))
	}
	return words
}

func (e *entry) pairs(key string) (pairs map[string]string) {
	value := e.take(key)
	if !value.IsObject() && value.Type != gjson.Null && !saysNothing(value) {
		e.fail(fmt.Errorf("has the wrong type: %s maps names to strings", key))
	}
	for name, member := range value.Map() {
		if member.Type == gjson.Null {
			continue
		}
		if pairs == nil {
			pairs = map[string]string{}
		}
		pairs[name] = e.expand(withBraces(e.scalar(key, member)))
	}
	return pairs
}

func (e *entry) expand(text string) string {
	text, err := e.values.expand(text)
	e.fail(err)
	return text
}

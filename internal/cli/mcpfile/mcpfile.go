// Package mcpfile reads a list of MCP servers, in the JSON that editors and
// agents commonly use. Its errors quote no value, since any may be a secret.
package mcpfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/pretty"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

type entry struct {
	Type     string            `json:"type"`
	Command  string            `json:"command"`
	Args     []string          `json:"args"`
	Env      map[string]string `json:"env"`
	URL      string            `json:"url"`
	HTTPURL  string            `json:"httpUrl"`
	Headers  map[string]string `json:"headers"`
	Disabled bool              `json:"disabled"`
}

// Parse returns the servers that are not disabled, by name, with the
// environment's variables filled in.
func Parse(data []byte) (servers []events.MCPServer, err error) {
	entries, err := decode(data)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entries[name].Disabled {
			continue
		}
		server, err := entries[name].server(name)
		if err != nil {
			return nil, fmt.Errorf("the server %q %w", name, err)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func decode(data []byte) (map[string]entry, error) {
	text, err := plain.Decode(data)
	if err != nil {
		return nil, err
	}
	var file struct{ MCPServers, Servers map[string]entry }
	// Editors allow comments and trailing commas. Spec blanks them, and keeps every offset.
	text = plain.Newlines(text)
	err = json.Unmarshal(pretty.Spec([]byte(text)), &file)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not JSON", 1+strings.Count(text[:min(int(bad.Offset), len(text))], "\n"))
	} else if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && bad.Field != "" {
		return nil, fmt.Errorf("%s has the wrong type: args is a list of strings, env and headers map names to strings, and command and url are strings", bad.Field)
	}
	switch {
	case file.MCPServers != nil:
		return file.MCPServers, err
	case file.Servers != nil:
		return file.Servers, err
	}
	return nil, errors.New(`it must look like {"mcpServers": {"NAME": {"command": "…", "args": […]}}}`)
}

var (
	variable = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)
	// editorValue is one that VS Code asks for, or looks up.
	editorValue = regexp.MustCompile(`\$\{(input|command|config):\w`)
)

func (e entry) server(name string) (s events.MCPServer, err error) {
	expand := func(text string) string {
		if m := editorValue.FindStringSubmatch(text); m != nil {
			err = fmt.Errorf("has a ${%s:…}, which only an editor can fill in; use a variable, as ${NAME}", m[1])
		}
		return variable.ReplaceAllStringFunc(text, func(ref string) string {
			parts := variable.FindStringSubmatch(ref)
			value, set := os.LookupEnv(parts[1])
			if !set && parts[2] == "" {
				err = fmt.Errorf("needs the variable %s, which is not set", parts[1])
			}
			return cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
		})
	}
	for _, values := range []map[string]string{e.Env, e.Headers} {
		for key, value := range values {
			values[key] = expand(value)
		}
	}
	s = events.MCPServer{Name: name, Transport: "http", URL: expand(cmp.Or(e.URL, e.HTTPURL)), Headers: e.Headers}
	switch {
	case (e.Command == "") == (s.URL == ""):
		return s, cmp.Or(err, errors.New("needs either a command or a url"))
	case e.Command != "":
		s = events.MCPServer{Name: name, Transport: "stdio", Env: e.Env}
		for _, word := range append([]string{e.Command}, e.Args...) {
			s.Command = append(s.Command, expand(word))
		}
	case strings.EqualFold(e.Type, "sse"):
		s.Transport = "sse"
	}
	return s, err
}

package mcpfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// object is a JSON object whose keys are matched in any case.
type object map[string]gjson.Result

func objectOf(value gjson.Result) object {
	o := object{}
	for key, member := range value.Map() {
		o[strings.ToLower(key)] = member
	}
	return o
}

// findEntries gathers the servers from wherever editors keep them.
func findEntries(top gjson.Result, project string) (map[string]gjson.Result, error) {
	file := objectOf(top)
	mcp := objectOf(file["mcp"])
	lists := []gjson.Result{
		file["mcpservers"], file["mcp_servers"],
		file["servers"], mcp["servers"], file["mcp.servers"], top.Get("settings.mcp.servers"), // VS Code
		file["context_servers"], // Zed
		file["amp.mcpservers"],
		file["projects"].Map()[project].Get("mcpServers"), // Claude Code; the project's own outrank the user's
	}
	lists = slices.DeleteFunc(lists, func(list gjson.Result) bool { return list.Type == gjson.Null })
	switch {
	case len(lists) > 0:
	case file["mcp"].IsObject(): // OpenCode
		lists = append(lists, file["mcp"])
	case holdsOnlyServers(top): // a plugin
		lists = append(lists, top)
	default:
		return nil, errors.New(`it must look like {"mcpServers": {"NAME": {"command": "…", "args": […]}}}`)
	}

	entries := map[string]gjson.Result{}
	for _, list := range lists {
		if !list.IsObject() && !list.IsArray() {
			return nil, errors.New(`its servers must look like {"NAME": {"command": "…", "args": […]}}`)
		}
		for key, entry := range list.ForEach {
			name := key.Str
			if list.IsArray() {
				name = entry.Get("name").Str
			}
			if name == "" {
				return nil, errors.New("a server has no name")
			}
			if !entry.IsObject() {
				return nil, fmt.Errorf(`the server %q must look like {"command": "…", "args": […]}`, name)
			}
			entries[name] = entry
		}
	}
	// Gemini CLI turns servers off by name.
	for _, name := range mcp["excluded"].Array() {
		delete(entries, name.Str)
	}
	if mcp["allowed"].IsArray() {
		allowed := map[string]bool{}
		for _, name := range mcp["allowed"].Array() {
			allowed[name.Str] = true
		}
		maps.DeleteFunc(entries, func(name string, _ gjson.Result) bool { return !allowed[name] })
	}
	return entries, nil
}

func holdsOnlyServers(top gjson.Result) bool {
	members := top.Map()
	for _, entry := range members {
		if !entry.Get("command").Exists() && !entry.Get("url").Exists() {
			return false
		}
	}
	return len(members) > 0
}

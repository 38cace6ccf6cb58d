package tracing

import (
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// other stands for a value that is not known to be free of conversation.
const other = "other"

// word passes one of Belay's own words, such as a kind, a code or a surface. Their
// fields are open, since a newer program may have more, and so could hold any text.
func word(text string) string {
	if text != "" && (len(text) > 32 || strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_") != "") {
		return other
	}
	return text
}

// isIdentifier reports whether text is short, and has only letters, digits and some punctuation.
func isIdentifier(text, punctuation string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return text != "" && len(text) <= 128 && strings.Contains(alphanumeric, text[:1]) &&
		strings.Trim(text, alphanumeric+punctuation) == ""
}

var toolKinds = []string{"read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"}

func toolKind(t events.Tool) string {
	if slices.Contains(toolKinds, t.Kind) {
		return t.Kind
	}
	return other
}

// commonTools are built into agents that do not list their tools.
var commonTools = []string{
	"agent", "apply_patch", "askuserquestion", "bash", "edit", "exitplanmode", "glob", "grep", "list_directory",
	"multiedit", "notebookedit", "read", "read_file", "replace", "run_shell_command", "shell", "skill", "task",
	"todowrite", "web_fetch", "webfetch", "websearch", "write", "write_file",
}

// toolName returns "" for a name that is not known to be a tool's. Some agents give
// theirs only in a call's title, and a model can call a tool that it has made up.
func toolName(t events.Tool, declared []string) string {
	known := slices.Contains(commonTools, strings.ToLower(t.Name)) || slices.Contains(declared, t.Name) ||
		strings.HasPrefix(t.Name, "mcp__")
	if known && isIdentifier(t.Name, "_-") {
		return t.Name
	}
	return ""
}

// modelOf returns the model that the agent says it uses, unless that is a file's path or no name at all.
func modelOf(agent events.AgentDescribed) string {
	for _, option := range agent.Options {
		if option.ID == "model" && isIdentifier(option.Current, "_-.:/@[]") {
			return option.Current
		}
	}
	return ""
}

// currency passes a code of ISO 4217.
func currency(text string) string {
	if len(text) == 3 && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" {
		return text
	}
	return ""
}

package mockmodel

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func builtIn(workspace string) map[string]Script {
	ticks := make([]string, 40)
	for i := range ticks {
		ticks[i] = fmt.Sprintf("tick%d ", i)
	}
	return map[string]Script{
		"default": Steps(Reply{Think: []string{"Let me ", "think."}, Text: []string{"Hello ", "from the ", "mock."}}),
		"slow":    Steps(Reply{Text: ticks, Gap: 150 * time.Millisecond}),
		"hang":    Steps(Reply{Text: []string{"Waiting."}, Hang: true}),
		"e401":    Steps(Reply{Status: http.StatusUnauthorized, Text: []string{"invalid api key"}}),
		"recall":  recall,
		"title":   title,
		"shell": func(r Request) Reply {
			call := r.Shell(cmp.Or(r.Arg, "touch made.txt && echo shell-ok"))
			return Steps(Reply{Text: []string{"Running it."}, Calls: []Call{call}}, Say("Command ", "finished."))(r)
		},
		"edit": func(r Request) Reply {
			calls := r.edit(filepath.Join(cmp.Or(r.Arg, workspace), "hello.txt"), "hello", "goodbye")
			if step := len(r.Results); step < len(calls) {
				return Reply{Calls: calls[step : step+1]}
			}
			return Say("Edited.")
		},
	}
}

func title(r Request) Reply {
	if r.API == Gemini && !r.Stream {
		return Say("{}") // Gemini CLI parses the answers to its side questions.
	}
	return Say("Mock title")
}

func recall(r Request) Reply {
	var names []string
	for _, match := range marker.FindAllStringSubmatch(r.Text(), -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	text := "Model saw: " + strings.Join(names, ",")
	if strings.Contains(r.Text(), "tick0") {
		text += " +partial"
	}
	return Say(text)
}

// Shell is a call of whichever shell tool the agent offers.
func (r Request) Shell(command string) Call {
	if slices.Contains(r.Tools, "exec_command") {
		// Codex asks only about a command that would leave its sandbox.
		return Call{Name: "exec_command", Args: object{
			"cmd": command, "yield_time_ms": 30_000,
			"sandbox_permissions": "require_escalated", "justification": "Write a file in the workspace?",
		}}
	}
	for _, name := range []string{"Bash", "bash", "run_shell_command"} {
		if slices.Contains(r.Tools, name) {
			return Call{Name: name, Args: object{"command": command, "description": "Run a command"}}
		}
	}
	if slices.Contains(r.Tools, "run_commands") {
		return Call{Name: "run_commands", Args: object{"commands": []string{command}}}
	}
	if slices.Contains(r.Tools, "shell_command") {
		return Call{Name: "shell_command", Args: object{"command": command}}
	}
	return Call{Name: "shell", Args: object{"command": command}}
}

// edit is the calls that change a line of a file, for the agent that speaks
// r's API. Claude Code and OpenCode refuse to edit what they have not read.
func (r Request) edit(path, from, to string) []Call {
	patch := fmt.Sprintf("*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\n", filepath.Base(path), from, to)
	switch r.API {
	case Chat:
		return r.editInChat(path, from, to, patch)
	case Anthropic:
		return []Call{
			{Name: "Read", Args: object{"file_path": path}},
			{Name: "Edit", Args: object{"file_path": path, "old_string": from, "new_string": to}},
		}
	case Gemini:
		return []Call{{Name: "replace", Args: object{
			"file_path": path, "instruction": "Change the greeting", "old_string": from, "new_string": to,
		}}}
	}
	if slices.Contains(r.Tools, "apply_patch") {
		return []Call{{Name: "apply_patch", Input: patch}}
	}
	return []Call{r.Shell("apply_patch <<'EOF'\n" + patch + "EOF")}
}

// editInChat tells the agents that speak chat completions apart by their tools.
func (r Request) editInChat(path, from, to, patch string) []Call {
	switch {
	case slices.Contains(r.Tools, "view"): // Copilot CLI
		return []Call{{Name: "edit", Args: object{"path": path, "old_str": from, "new_str": to}}}
	case slices.Contains(r.Tools, "read_file"): // Qwen Code
		return []Call{
			{Name: "read_file", Args: object{"file_path": path}},
			{Name: "edit", Args: object{"file_path": path, "old_string": from, "new_string": to}},
		}
	case slices.Contains(r.Tools, "run_commands"): // Cline
		return []Call{{Name: "apply_patch", Args: object{"input": patch}}}
	}
	return []Call{
		{Name: "read", Args: object{"filePath": path}},
		{Name: "edit", Args: object{"filePath": path, "oldString": from, "newString": to}},
	}
}

package policy

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// settings are the files and folders through which an agent, an editor or git is
// told to run something, or to stop asking. Each is a run of path parts, in lower
// case, that may stand anywhere in a path. Those in dot folders of the home folder
// are sensitive anyway, but are listed where a command should not name them either.
var settings = splitAll(
	// Claude Code, and what other agents have taken up from it.
	".claude", ".claude.json", ".claude-plugin", ".mcp.json", ".agents",
	"etc/claude-code", "application support/claudecode", "program files/claudecode", "programdata/claudecode",
	// Codex.
	".codex", "etc/codex", "programdata/openai",
	// Gemini CLI and Antigravity.
	".gemini", ".agent", "etc/gemini-cli", "application support/geminicli", "programdata/gemini-cli",
	// Qwen Code.
	".qwen", "etc/qwen-code", "application support/qwencode", "programdata/qwen-code",
	// OpenCode.
	".opencode", "opencode.json", "opencode.jsonc",
	".config/opencode", "etc/opencode", "application support/opencode", "programdata/opencode",
	// Copilot CLI.
	".copilot", ".github/copilot", ".github/hooks", ".github/agents", ".github/skills", ".github/extensions",
	".github/mcp.json", ".github/lsp.json",
	// Cursor.
	".cursor", ".config/cursor", "etc/cursor", "application support/cursor", "programdata/cursor",
	// Goose.
	".goose", ".config/goose", "etc/goose", "block/goose/config", "programdata/goose",
	// Cline.
	".cline", ".clinerules", "cline_mcp_settings.json",
	"documents/cline/hooks", "documents/cline/plugins", "documents/cline/mcp",
	// Editors, and the agents in them.
	".vscode", "*.code-workspace", ".devcontainer", ".devcontainer.json", ".idea", ".zed", ".helix",
	".nvim.lua", ".nvimrc", ".exrc", ".dir-locals.el", ".windsurf", ".roo", ".kiro",
	".config/code", "application support/code", "appdata/roaming/code", ".config/zed", "appdata/roaming/zed",
	// Git, and the tools that install its hooks.
	".git/hooks", ".git/config", ".git/config.worktree", ".git/modules", ".git/worktrees",
	".gitconfig", "etc/gitconfig", ".config/git", ".gitmodules", ".githooks",
	".husky", ".pre-commit-config.yaml", "lefthook*.y*ml", ".lefthook*",
)

func splitAll(paths ...string) (all [][]string) {
	for _, p := range paths {
		all = append(all, strings.Split(p, "/"))
	}
	return all
}

func samePart(entry, part string) bool {
	return entry == part || strings.Contains(entry, "*") && match(entry, part)
}

// isSettings reports whether a path is, or lies in, one of the settings.
func isSettings(name string) bool { return findSettings(openedParts(name), samePart) }

// globsSettings reports whether a shell glob reaches for settings with a hidden
// name. A shell matches those only to a pattern that begins with a dot.
func globsSettings(glob string) bool {
	return findSettings(parts(glob), func(entry, part string) bool {
		return entry == part || strings.HasPrefix(entry, ".") == strings.HasPrefix(part, ".") &&
			!strings.HasPrefix(part, "*") && match(part, entry)
	})
}

func findSettings(names []string, same func(entry, part string) bool) bool {
	for i := range names {
		// Agents keep checkouts in their own folders, and those hold ordinary files.
		if i+2 < len(names) && names[i+1] == "worktrees" && names[i] != ".git" {
			continue
		}
		for _, entry := range settings {
			if i+len(entry) <= len(names) && slices.EqualFunc(entry, names[i:i+len(entry)], same) {
				return true
			}
		}
	}
	return false
}

// leadsToSettings reports whether a folder is a hidden one with settings in it.
func leadsToSettings(name string) bool {
	names := openedParts(name)
	return len(names) > 0 && slices.ContainsFunc(settings, func(entry []string) bool {
		return entry[0] == names[len(names)-1] && strings.HasPrefix(entry[0], ".")
	})
}

var gitConfigEdit = lazy.Regexp(`^(-e|(--)?(unset(-all)?|edit|(remove|rename)-section))$`)

// setsGitConfig reports whether a call is `git config` and changes something other
// than who commits.
func setsGitConfig(call []word) bool {
	if programName(call[0].text) != "git" {
		return false
	}
	found, args := nextOperand(call[1:], "config")
	if found != yes {
		return false
	}
	var operands []string
	for _, arg := range args {
		switch {
		case strings.HasPrefix(arg.text, "--get"):
			return false
		case gitConfigEdit().MatchString(arg.text):
			return true
		case !arg.option():
			operands = append(operands, strings.ToLower(arg.text))
		}
	}
	if len(operands) > 0 && operands[0] == "set" {
		operands = operands[1:]
	}
	return len(operands) > 1 && !slices.Contains([]string{"get", "user.name", "user.email"}, operands[0])
}

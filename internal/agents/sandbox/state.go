package sandbox

import (
	"cmp"
	"path/filepath"
	"strings"
)

// StateOf returns where a preset, or "antigravity", keeps its logins and sessions.
// variable reads the agent's environment.
func StateOf(agent string, variable func(string) string) State {
	var s State
	// folder is the value of a variable, or else a path in the home folder.
	folder := func(name, usual string) string {
		return cmp.Or(variable(name), filepath.Join(variable("HOME"), usual))
	}
	add := func(dir, settings string) {
		if !filepath.IsAbs(dir) {
			return
		}
		s.Folders = append(s.Folders, dir)
		for name := range strings.FieldsSeq(settings) {
			s.Settings = append(s.Settings, filepath.Join(dir, name))
		}
	}
	xdg := func(app string) {
		add(filepath.Join(folder("XDG_DATA_HOME", ".local/share"), app), "bin")
		add(filepath.Join(folder("XDG_STATE_HOME", ".local/state"), app), "")
	}
	switch agent {
	case "claude":
		add(folder("CLAUDE_CONFIG_DIR", ".claude"),
			"settings.json CLAUDE.md agents commands hooks local plugins skills")
	case "codex":
		add(folder("CODEX_HOME", ".codex"), "config.toml AGENTS.md hooks.json packages plugins prompts rules")
	case "gemini", "antigravity":
		home := cmp.Or(variable("GEMINI_CLI_HOME"), variable("HOME"))
		add(filepath.Join(home, ".gemini"),
			"settings.json trustedFolders.json .env GEMINI.md commands extensions policies")
	case "opencode":
		xdg("opencode")
		if dir := folder("XDG_CONFIG_HOME", ".config"); filepath.IsAbs(dir) {
			s.Required = []string{filepath.Join(dir, "opencode", ".gitignore")}
		}
	case "copilot":
		add(folder("COPILOT_HOME", ".copilot"), "settings.json agents hooks installed-plugins skills")
	case "qwen":
		add(folder("QWEN_HOME", ".qwen"), "trustedFolders.json .env QWEN.md commands extensions")
	case "cline":
		add(folder("CLINE_DIR", ".cline"), "hooks plugins")
		add(variable("CLINE_DATA_DIR"), "")
	case "goose":
		xdg("goose")
	case "cursor":
		add(folder("CURSOR_CONFIG_DIR", ".cursor"), "extensions")
	}
	return s
}

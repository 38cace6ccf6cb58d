package mcpfile

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/events"
)

func TestEveryEditorsListReadsAlike(t *testing.T) {
	t.Setenv("MCP_KEY", "k")
	want := []events.MCPServer{
		{Name: "a", Transport: "stdio", Command: []string{"npx", "-y", "a"}, Env: map[string]string{"KEY": "k"}},
	}
	const rest = `"command": "npx", "args": ["-y", "a"], "env": {"KEY": "${MCP_KEY}"}`
	const list = `{"a": {` + rest + `}}`
	for editor, text := range map[string]string{
		"VS Code's settings":  `{"editor.tabSize": 2, "mcp": {"servers": ` + list + `}}`,
		"VS Code's workspace": `{"folders": [], "settings": {"mcp": {"servers": ` + list + `}}}`,
		"Amp":                 `{"amp.mcpServers": ` + list + `}`,
		"a plugin":            list,
		"Claude Code's own":   `{"mcpServers": {"a": {"command": "old"}}, "projects": {"/elsewhere": {"mcpServers": ` + list + `}}}`,
		"Continue":            `{"mcpServers": [{"name": "a", ` + rest + `}]}`,
		"Cline":               `{"mcpServers": {"a": {"disabled": false, "autoApprove": [ ], "transportType": "stdio", ` + rest + `}}}`,
		"Copilot CLI":         `{"mcpServers": {"a": {"type": "local", "tools": ["*"], ` + rest + `}}}`,
		"Cursor":              `{"mcpServers": {"a": {"command": "npx -y a", "env": {"KEY": "${env:MCP_KEY}"}}}}`,
		"Zed":                 `{"context_servers": {"a": {"source": "custom", ` + rest + `}, "b": {"enabled": false}}}`,
		"an older Zed": `{"context_servers": {"a": {"settings": {},
			"command": {"path": "npx", "args": ["-y", "a"], "env": {"KEY": "k"}}}}}`,
		"Gemini CLI": `{"mcp": {"excluded": ["b"], "allowed": ["a", "b"]}, "mcpServers": {"b": {}, "c": {},
			"a": {"command": "npx", "args": ["-y", "a"], "env": {"KEY": "$MCP_KEY"}, "cwd": "./", "trust": false}}}`,
		"OpenCode": `{"mcp": {"b": {"type": "remote", "url": "{env:MCP_UNSET}", "enabled": false},
			"a": {"type": "local", "command": ["npx", "-y", "a"], "environment": {"KEY": "{env:MCP_KEY}"}, "enabled": true}}}`,
	} {
		file := mustRead(t, text)
		if diff := cmp.Diff(want, file.Servers("/work")); diff != "" || file.Warnings != nil || file.NeedsWorkspace() {
			t.Errorf("%s: warnings %q\n%s", editor, file.Warnings, diff)
		}
	}
}

func TestValuesMeanWhatEditorsMean(t *testing.T) {
	t.Setenv("HOME", "/home/kim")
	t.Setenv("BELAY_INPUT_API_KEY", "typed")
	file := mustRead(t, `{"inputs": [{"id": "api-key", "default": "no"}, {"id": "region", "default": "eu"}],
		"servers": {"a": {
			"command": "${workspaceFolder}${/}my server", "cwd": "${workspaceFolder}", "envFile": "${workspaceFolder}/.env",
			"args": ["${workspaceFolderBasename}", "${userHome}/x", "~/y", 8080, "$HOME", "${1%.*}", "${input:region}"],
			"env": {"D": 1.10, "E": null, "F": true, "G": 12345678901234567890, "H": "${input:api-key}",
				"I": "{file:token}", "J": "co$T"}}}}`)
	want := []events.MCPServer{{
		Name: "a", Transport: "stdio",
		Command: []string{"/work/app/my server", "app", "/home/kim/x", "/home/kim/y", "8080", "$HOME", "${1%.*}", "eu"},
		Env: map[string]string{
			"A": "1", "B": "two words", "C": "pa$SWORD", "D": "1.10", "F": "true", "G": "12345678901234567890",
			"H": "typed", "I": "from-a-file", "J": "co$T",
		},
	}}
	if diff := cmp.Diff(want, file.Servers("/work/app")); diff != "" || !file.NeedsWorkspace() {
		t.Errorf("needs the workspace: %t\n%s", file.NeedsWorkspace(), diff)
	}
}

func TestTransports(t *testing.T) {
	for keys, want := range map[string]string{
		`"serverUrl": "https://a.example/mcp"`:                      "http",
		`"serverUrl": "https://a.example/sse?key=1"`:                "sse",
		`"httpUrl": "https://a.example/sse"`:                        "http",
		`"url": "https://a.example/sse", "type": "streamable-http"`: "http",
		`"url": "https://a.example/", "transportType": "sse"`:       "sse",
	} {
		got := mustRead(t, `{"mcpServers": {"a": {`+keys+`}}}`).Servers("")
		if len(got) != 1 || got[0].Transport != want || !strings.HasPrefix(got[0].URL, "https://a.example/") {
			t.Errorf("%s: got %+v, want %s", keys, got, want)
		}
	}
}

func TestAServerStartsInItsFolder(t *testing.T) {
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	file := mustRead(t, `{"servers": {"a": {"command": "pwd", "args": ["-P"], "cwd": ".."}}}`)
	command := file.Servers(workspace)[0].Command
	out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).Output()
	if err != nil || strings.TrimSpace(string(out)) != filepath.Dir(workspace) {
		t.Errorf("it started in %q: %v", out, err)
	}
}

func TestWhatIsNotAppliedIsSaid(t *testing.T) {
	file := mustRead(t, `{"context_servers": {"b": {"settings": {"token": "hunter2"}},
		"a": {"command": "a", "excludeTools": ["hunter2"], "timeout": 60, "headers": {"K": "hunter2"}}}}`)
	want := []string{
		`The server "a" has settings that Belay does not apply: excludeTools, timeout, headers.`,
		`The server "b" was skipped: only the editor's extension knows its command.`,
	}
	if !slices.Equal(file.Warnings, want) || len(file.Servers("")) != 1 {
		t.Errorf("got %q and %+v", file.Warnings, file.Servers(""))
	}
}

package mcpfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/events"
)

const sample = `{"mcpServers": {
  // "old": {"command": "old"},
  "files": {"command": "mcp-files", "args": ["--root", "/* café */",], "env": {"KEY": "${env:MCP_KEY}"}},
  "off": {"command": "${MCP_UNSET}", "disabled": true}, /* for now */
  "tracker": {"type": "SSE", "url": "https://${MCP_UNSET:-tracker.example}/mcp", "headers": {"X-Key": "${MCP_KEY}"}},
}}
`

// read reads text as a project's .vscode/mcp.json, from another folder.
func read(t *testing.T, text string) (*File, error) {
	t.Helper()
	project := t.TempDir()
	for name, content := range map[string]string{
		".vscode/mcp.json": text,
		".vscode/token":    "from-a-file\n",
		"bad.env":          "A=1\nhunter2\n",
		".env":             "\ufeff# keys\r\nexport A=1\r\nB='two words' # why\r\nC=pa$SWORD\r\nD=old\r\nE=gone",
	} {
		path := filepath.Join(project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read(filepath.Join(project, ".vscode", "mcp.json"), "/elsewhere")
}

func mustRead(t *testing.T, text string) *File {
	t.Helper()
	file, err := read(t, text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return file
}

func TestAsPeopleSaveIt(t *testing.T) {
	t.Setenv("MCP_KEY", "k")
	want := []events.MCPServer{
		{Name: "files", Transport: "stdio", Command: []string{"mcp-files", "--root", "/* café */"}, Env: map[string]string{"KEY": "k"}},
		{Name: "tracker", Transport: "sse", URL: "https://tracker.example/mcp", Headers: map[string]string{"X-Key": "k"}},
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{
		"as it is": sample, "by Notepad": "\ufeff" + crlf, "by PowerShell": wide,
		"with CR": strings.ReplaceAll(sample, "\n", "\r"), "for VS Code": strings.Replace(sample, "mcpServers", "servers", 1),
	} {
		if diff := cmp.Diff(want, mustRead(t, text).Servers("/work")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestRefusalsNameTheCauseAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"{\r// a\r\"servers\": hunter2}":                               "line 3 is not JSON",
		"{\n\"servers\": \"hunter2\xe9\"}":                             "line 2 has the byte 0xE9",
		`{"a": {"b": "hunter2"}}`:                                      "must look like",
		" \n":                                                          "is empty",
		"```json\n{}\n```":                                             "Markdown fence",
		`["hunter2"]`:                                                  "must look like",
		`{"servers": "hunter2"}`:                                       "must look like",
		`{"servers": {"a": "hunter2"}}`:                                "must look like",
		`{"servers": [{"command": "hunter2"}]}`:                        "has no name",
		`{"servers": {"a": {"url": "ws://hunter2"}}}`:                  "not an HTTP address",
		`{"servers": {"a": {"command": "x 'hunter2 b'"}}}`:             "in args",
		`{"servers": {"a": {"command": "hunter2\u0000"}}}`:             "NUL",
		`{"servers": {"a": {"command": "x", "enabled": "hunter2"}}}`:   "true or false",
		`{"servers": {"a": {"command": "x", "env": ["hunter2"]}}}`:     "maps names",
		`{"servers": {"a": {"command": "x", "envFile": "gone"}}}`:      "gone: no such file",
		`{"servers": {"a": {"command": "x", "envFile": "bad.env"}}}`:   "not NAME=value",
		`{"servers": {"a": {"command": "${config:hunter2}"}}}`:         "only an editor",
		`{"servers": {"a": {"command": "x", "args": "hunter2"}}}`:      "args is a list",
		`{"servers": {"a": {"command": "hunter2", "url": "hunter2"}}}`: "either a command or a url",
		`{"servers": {"a": {"command": "hunter2${MCP_UNSET}"}}}`:       "MCP_UNSET, which is not set",
		`{"servers": {"a": {"command": "${input:hunter2}"}}}`:          "only an editor",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

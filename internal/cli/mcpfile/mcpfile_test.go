package mcpfile

import (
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
		got, err := Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestRefusalsNameTheCauseAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"{\r// a\r\"servers\": hunter2}":                               "line 3 is not JSON",
		"{\n\"servers\": \"hunter2\xe9\"}":                             "line 2 has the byte 0xE9",
		`{"a": {"command": "hunter2"}}`:                                "must look like",
		`{"servers": {"a": {"args": "hunter2"}}}`:                      "args is a list",
		`{"servers": {"a": {"command": "hunter2", "url": "hunter2"}}}`: "either a command or a url",
		`{"servers": {"a": {"command": "hunter2${MCP_UNSET}"}}}`:       "MCP_UNSET, which is not set",
		`{"servers": {"a": {"command": "${input:hunter2}"}}}`:          "only an editor",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

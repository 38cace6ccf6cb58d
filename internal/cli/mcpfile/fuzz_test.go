package mcpfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzRead holds that a list is refused, or gives servers that can be started and have no mark left in them.
func FuzzRead(f *testing.F) {
	f.Add(`{"servers": {"a": {"command": "npx a", "cwd": "~/b", "env": {"K": "${workspaceFolder}"}}, /* c */}}`, "")
	f.Add(`{"mcp": {"a": {"url": "https://a.example/sse", "headers": {"K": "${UNSET:-1}"}}}}`, "")
	f.Add(`{"mcpServers": [{"name": "a", "command": ["a", 1], "envFile": ".env"}]}`,
		"export A='b $c' # d\r\nE=\"f\\n\"")
	f.Add(`{"inputs": [{"id": "k", "default": "\u0000"}], "servers": {"a": {"command": "${input:k}"}}}`, "")
	f.Add(`{"a": {"command": [""]}}`, "")
	project := f.TempDir()
	f.Fuzz(func(t *testing.T, list, env string) {
		others := strings.ReplaceAll(list, `"envFile": ".env"`, "")
		if strings.Contains(strings.ToLower(others), "file") {
			t.Skip("it might name a file outside the test's folder")
		}
		for name, text := range map[string]string{"mcp.json": list, ".env": env} {
			if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		file, err := Read(filepath.Join(project, "mcp.json"), project)
		if err != nil {
			return
		}
		for _, s := range file.Servers("/work") {
			local := s.Transport == "stdio" && len(s.Command) > 0 && s.Command[0] != "" && s.URL == ""
			remote := s.Transport != "stdio" && len(s.Command) == 0 && s.URL != ""
			marked := strings.Contains(fmt.Sprint(s.Command, s.URL, s.Env, s.Headers), "\x00")
			if s.Name == "" || !local && !remote || marked {
				t.Errorf("it gives the server %#v", s)
			}
		}
	})
}

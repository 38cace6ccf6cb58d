package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agents/sandbox"
)

// systemFolder is where the systemd units keep configurations, and files of secret variables.
const systemFolder = "/etc/belay"

func (a Agent) checkSandbox(at key) *fault {
	lists := map[string][]string{
		"sandbox_read":  a.SandboxRead,
		"sandbox_write": a.SandboxWrite,
		"sandbox_hide":  a.SandboxHide,
	}
	for _, name := range []string{"sandbox_read", "sandbox_write", "sandbox_hide"} {
		if len(lists[name]) > 0 && !a.Sandbox {
			return bad(at.with(name), "needs sandbox = true as well")
		}
		for i, path := range lists[name] {
			rest, relative := strings.CutPrefix(path, sandbox.Workspace)
			if relative && rest != "" && rest[0] != '/' {
				return bad(at.with(name, i), `is %s; write it like "{workspace}/.env"`, show(path))
			}
			if strings.ContainsAny(path, "*\x00") {
				return bad(at.with(name, i), "is %s; give a file or a folder, and no pattern", show(path))
			}
		}
	}
	if a.Sandbox && a.Address != "" {
		return bad(at.with("sandbox"),
			"cannot confine an agy that is already running; take out address, and Belay starts one")
	}
	return nil
}

// Sandbox returns the policy that every sandbox starts from, which hides Belay's own files.
// dataDir is empty for a program that has none.
func (c *Config) Sandbox(dataDir string) *sandbox.Policy {
	folders := []string{c.Owner.TreesDir, c.Index.Dir}
	// The others hold an owner's trees, or what `belay login` keeps, or another Belay's store.
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), "~/.local/share"), "belay")
	for _, name := range []string{dataDir, "", usual} {
		dir, _ := DataDir(name) // with no home, there is no such folder
		folders = append(folders, dir)
	}
	if path := DefaultPath(); path != "" {
		folders = append(folders, filepath.Dir(path))
	}
	files := append([]string{c.Path, systemFolder, c.NATS.Credentials, c.NATS.TLSKey, c.Web.TLSKey}, c.secretFiles...)
	unset := func(path string) bool { return path == "" }
	return &sandbox.Policy{SecretFolders: slices.DeleteFunc(folders, unset), Secrets: slices.DeleteFunc(files, unset)}
}

package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/internal/runner/workspace"
)

// DataDir is [setting.DataDir].
func DataDir(flag string) (string, error) { return setting.DataDir(flag) }

// LoginPath is where `belay login` keeps its server and token.
func LoginPath(dataDir string) string { return filepath.Join(dataDir, "login.json") }

// DefaultPath is where `belay up` looks for a configuration when none is named.
// It is empty if the user has no configuration folder.
func DefaultPath() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "belay", "belay.toml")
}

// Find returns named or, if that is empty, [DefaultPath] if a file is there.
func Find(named string) string {
	if _, err := os.Lstat(DefaultPath()); named != "" || err != nil {
		return named
	}
	return DefaultPath()
}

// Policy builds this machine's approval policy. It protects dataDir, if that is
// not empty, the index, the configuration file, the default one, and the files of secrets that it names.
func (c *Config) Policy(dataDir string) policy.Policy {
	p := policy.Policy{
		Rules: c.resolvedRules(), Never: c.Approvals.Never, Sensitive: c.Approvals.SensitivePaths,
		SeparateApprover: c.Approvals.SeparateApprover,
	}
	here, _ := os.Getwd() // Only a relative dataDir needs it.
	own := append([]string{dataDir, c.Path, DefaultPath(), c.NATS.Credentials, c.NATS.TLSKey}, c.secretFiles...)
	own = append(own, c.Index.Dir)
	if usual, err := DataDir(""); err == nil {
		own = append(own, LoginPath(usual)) // its token could answer the agent's own gates
	}
	for _, path := range workspace.Resolve(here, slices.DeleteFunc(own, func(path string) bool { return path == "" })) {
		p.Protected = append(p.Protected, path.Given, cmp.Or(path.Resolved, path.Given))
	}
	p.Protected = slices.Compact(p.Protected)
	places := workspace.Resolve(here, []string{"~", os.TempDir()})
	p.Home = places[0].Resolved
	p.TempDir = places[1].Resolved
	return p
}

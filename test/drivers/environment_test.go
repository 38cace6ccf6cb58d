//go:build unix

package drivers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// onPath returns Belay with a whole configuration, and with the fake agent on PATH under some names.
func onPath(t *testing.T, toml string, names ...string) (*harness.Belay, string) {
	b := harness.New(t, "")
	harness.Must(t, os.WriteFile(b.Config, []byte(toml), 0o600))
	bin := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec %q\n", harness.Program(t, "./test/fake/fakeagent/cmd/fakeagent"))
	for _, name := range names {
		harness.Must(t, os.WriteFile(filepath.Join(bin, name), []byte(script), 0o700))
	}
	b.Env = append(b.Env, "PATH="+bin+":/usr/bin:/bin")
	return b, bin
}

func variablesOf(b *harness.Belay, agent string) string {
	return b.Run("run", "--agent", agent, "--yes", `[run] env | grep -E '^(AWS|ANTHROPIC_API|SSH|MY|BELAY)_' | sort | tr '\n' ' '`).Want(0).Stdout
}

func TestWhatAnAgentGetsOfTheEnvironment(t *testing.T) {
	t.Parallel()
	b, _ := onPath(t, `
[agents.claude]
env = { CLAUDE_CODE_USE_BEDROCK = "1" }

[agents.opencode]
pass_env = ["SSH_AUTH_SOCK", "ANTHROPIC_API_KEY", "MY_*", "BELAY_"]

[routes.hook]
scheme = "bearer"
secret = "env:MY_HOOK"
prompt = "{text}"

[routes.other]
scheme = "bearer"
secret = "env:ANTHROPIC_API_KEY"
prompt = "{text}"
`, "claude-agent-acp", "opencode")
	const key = "ANTHROPIC_API_KEY=a-secret-of-some-length"
	b.Env = append(b.Env, "AWS_PROFILE=work", "SSH_AUTH_SOCK=/run/ssh", "MY_TOOL=1", "MY_HOOK=a-secret-of-some-length", key)
	b.Start()
	want(t, "claude", strings.TrimSpace(variablesOf(b, "claude")), "AWS_PROFILE=work")
	want(t, "opencode", strings.TrimSpace(variablesOf(b, "opencode")), key+" MY_TOOL=1 SSH_AUTH_SOCK=/run/ssh")

	doctor := b.Run("doctor", "--config", b.Config, "--no-prompt").Want(0,
		"It gets AWS_PROFILE. Set here, and kept from it: ANTHROPIC_API_KEY, SSH_AUTH_SOCK.", "pass_env under [agents.claude]")
	want(t, "a value is shown", strings.Contains(doctor.Stdout, "a-secret"), false)
}

func TestAProgramWithAPresetsNameChangesNothing(t *testing.T) {
	t.Parallel()
	b, bin := onPath(t, "", "cursor-agent")
	harness.Must(t, os.WriteFile(filepath.Join(bin, "goose"), []byte("#!/bin/sh\necho 'Usage: goose DRIVER'\nexit 1\n"), 0o700))
	b.Start()
	b.Run("run", "--yes", "echo still $((1+1))").Want(0, "still 2")
	b.Run("run", "--agent", "cursor", "hello").Want(0, "echo: hello")
	b.Run("doctor", "--config", b.Config).Want(0, "note  agent goose", "never been run with Goose", "cannot make Cursor ask")
}

func TestAnAgentOfOnesOwnKeepsAPresetsName(t *testing.T) {
	t.Parallel()
	b, _ := onPath(t, "[agents.goose]\ndriver = 'acp'\ncommand = ['mine']\n", "mine")
	b.Start()
	b.Run("run", "[options]").Want(0, "mode=default")
}

func TestTheConfigurationsInThePageOnAgentsWork(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "agents.md"))
	harness.Must(t, err)
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	want(t, "there are examples", len(examples) > 1, true)
	for _, example := range examples {
		b, _ := onPath(t, example[1], "my-agent", "claude-agent-acp")
		b.Env = append(b.Env, "MY_KEY=mine")
		b.Start()
		b.Run("doctor", "--config", b.Config).Want(0)
		b.Run("run", "hello").Want(0, "echo: hello")
	}
}

func TestTheFirstExampleOfAConfigurationWorks(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "configuration.md"))
	harness.Must(t, err)
	b, _ := onPath(t, regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(page))[1], "my-agent")
	b.Env = append(b.Env, "MY_KEY=mine")
	b.Start()
	b.Run("run", "hello").Want(0, "echo: hello", "repository")

	b.Workspace = b.Dir
	b.Run("run", "hello").Want(1, "bad_workspace")
	b.Run("doctor", "--config", b.Config).Want(0, "`belay run` needs --workspace")
}

package doctor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server"
)

// notable has patterns for the variables that an agent or its commands may miss.
var notable = strings.Fields(`
	SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS GNUPGHOME GIT_SSH* GIT_ASKPASS KUBECONFIG DOCKER_*
	*_KEY *_TOKEN *_BASE_URL *_HOME AWS_* AZURE_* GOOGLE_* CLAUDE_CODE_* CODEX_*
	VIRTUAL_ENV CONDA_PREFIX PYTHONPATH NODE_OPTIONS NVM_DIR GOPATH GOPROXY GOPRIVATE GOFLAGS LD_LIBRARY_PATH`)

// folderNotes says so if `belay run` would be refused in the current folder.
func folderNotes(cfg *config.Config) []Finding {
	here, err := os.Getwd()
	if err != nil || len(cfg.Owner.Workspaces) == 0 {
		return nil
	}
	if _, err := (workspace.Roots{Allowed: cfg.Owner.Workspaces}).Check(here, events.Admin); err != nil {
		return []Finding{{
			Check:  "workspace",
			OK:     true,
			Note:   true,
			Detail: "Here, `belay run` needs --workspace: " + err.Error(),
		}}
	}
	return nil
}

// agentNotes says what an agent gets of this environment, and what its preset cannot promise.
func agentNotes(name string, roster server.Roster) []Finding {
	env := roster.Env[name]
	var notes []Finding
	for _, text := range []string{describeEnvironment(name, env), roster.Presets[name].Caveat(env)} {
		if text != "" {
			notes = append(notes, Finding{Check: "agent " + name, OK: true, Note: true, Detail: text})
		}
	}
	return notes
}

// describeEnvironment gives names, and never values.
func describeEnvironment(agent string, env map[string]string) string {
	passed := slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(name string) bool {
		return os.Getenv(name) != env[name]
	})
	stripped := slices.DeleteFunc(proc.Stripped(env, notable...), func(name string) bool {
		return strings.HasPrefix(name, "BELAY_")
	})
	var sentences []string
	if len(passed) > 0 {
		sentences = append(sentences, fmt.Sprintf("It gets %s.", strings.Join(passed, ", ")))
	}
	if len(stripped) > 0 {
		sentences = append(sentences, fmt.Sprintf("Set here, and kept from it: %s. To pass one on, name it in pass_env under [agents.%s].",
			strings.Join(stripped, ", "), agent))
	}
	return strings.Join(sentences, " ")
}

// excuseNamesake turns a failure into a note if nobody has asked for the agent, and
// the program on PATH may be another of the same name.
func excuseNamesake(f Finding, name string, cfg *config.Config, roster server.Roster) Finding {
	_, configured := cfg.Agents[name]
	if f.OK || configured || name == roster.Default || !roster.Presets[name].OnRequest {
		return f
	}
	f.OK = true
	f.Note = true
	f.Detail += " (That matters only if you mean to use this agent.)"
	return f
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server"
)

var starter = template.Must(template.New("").Funcs(template.FuncMap{"toml": tomlValue}).Parse(
	`# Belay's configuration. docs/configuration.md lists every key.
# Any secret may be "env:NAME" or "file:PATH".

# Without this section, Belay keeps its store in its data folder.
# [nats]
# url = "nats://127.0.0.1:4222"
# replicas = 3

[owner]
# The agent of sessions that name none.
agent = {{toml .Agent}}
# Sessions may live only below these folders. The first is the default.
workspaces = [{{toml .Workspace}}]
# "worktree" gives each session its own git worktree and branch.
isolation = {{toml .Isolation}}

# In the sandbox an agent can write only to its workspace and its own state, and
# cannot read Belay's files. It needs Linux and bubblewrap: see docs/sandbox.md.
{{range .Sandboxed}}[agents.{{.}}]
sandbox = true
{{else}}# [agents.{{.Agent}}]
# sandbox = true
{{end}}
# Every command and edit waits for a person, unless a rule, grant or mode allows it.
# [[approvals.rules]]
# name = "status"
# action = "allow"
# command = "git status"

# Nobody else is let in until they are named here, or with ` + "`belay user add`" + `.
# [users.kim]
# role = "approver"    # viewer, driver, approver or admin
{{if eq .Chat "slack"}}
# docs/slack.md says how to get the tokens.
[slack]
bot_token = "env:SLACK_BOT_TOKEN"
app_token = "env:SLACK_APP_TOKEN"
{{else if ne .Chat "none"}}
# docs/{{.Chat}}.md says how to get the token.
[{{.Chat}}]
{{with .Homeserver}}homeserver = {{toml .}}
{{end}}token = "env:{{.Variable}}"
{{end}}`))

func tomlValue(text string) (string, error) {
	line, err := toml.Marshal(map[string]string{"v": text})
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = ")), err
}

type initAnswers struct {
	Agent, Workspace, Isolation, Chat, Homeserver, Variable string
	// Sandboxed names the agents to confine.
	Sandboxed []string
	// AsDefault puts the file where `belay up` finds it.
	AsDefault bool
}

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a commented configuration from a few questions",
		GroupID: groupSetup,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := cmp.Or(cmp.Or(args...), a.config)
			offer := path == "" && config.DefaultPath() != "" && config.Find("") == ""
			path = cmp.Or(path, "belay.toml")
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists, and was left as it is; name another file", path)
			}
			answers, err := a.interview(offer)
			if err != nil {
				return err
			}
			flag := " --config " + shellQuote(path)
			if answers.AsDefault {
				path = config.DefaultPath()
				flag = ""
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			if err := a.writeFile(path, func(w io.Writer) error { return starter.Execute(w, answers) }); err != nil {
				return err
			}
			dataDir, _ := config.DataDir(a.data) // hint uses it only if one was named
			fmt.Fprintf(a.err, "\nWrote %s. Next:\n\n  %[2]s doctor%[3]s\n  %[2]s up%[3]s\n",
				path, a.hint(dataDir), flag)
			if answers.Chat != "none" {
				fmt.Fprintf(a.err, "\nFirst set the variables that [%s] names. Once Belay is up, `belay pair` links your chat account.\n", answers.Chat)
			}
			return nil
		},
	}
}

func (a *app) interview(offerDefault bool) (answers initAnswers, err error) {
	defaults, err := config.Load("")
	if err != nil {
		return answers, err
	}
	roster, err := server.NewRoster(defaults)
	if err != nil {
		return answers, err
	}
	for _, advice := range roster.Advice {
		fmt.Fprintln(a.err, advice)
	}
	in := bufio.NewScanner(a.in)
	// ask repeats a question until the answer will do. The end of input takes the default.
	ask := func(question, preset string, check func(string) (string, error)) string {
		for {
			fmt.Fprintf(a.err, "%s [%s] ", question, preset)
			more := in.Scan()
			answer, problem := check(cmp.Or(strings.TrimSpace(strings.TrimPrefix(in.Text(), "\uFEFF")), preset))
			if problem == nil || !more {
				err = cmp.Or(err, problem)
				return answer
			}
			fmt.Fprintln(a.err, problem)
		}
	}
	choose := func(question, preset string, choices ...string) string {
		return ask(question+" ("+strings.Join(choices, ", ")+")", preset, func(typed string) (string, error) {
			for _, choice := range choices {
				if strings.HasPrefix(choice, strings.ToLower(typed)) && (len(typed) > 1 || len(choices) == 2) {
					return choice, nil
				}
			}
			return "", errors.New("choose one of " + strings.Join(choices, ", "))
		})
	}

	here, _ := os.Getwd() // without one, an answer is needed
	answers.Agent = choose("Which agent should new sessions use?",
		roster.Default, slices.Sorted(maps.Keys(roster.Drivers))...)
	answers.Workspace = ask("Below which folder may agents work?", here, func(dir string) (string, error) {
		return workspace.Roots{Default: here}.Check(workspace.Resolve(here, []string{dir})[0].Given, events.Admin)
	})
	answers.Isolation = map[string]string{"yes": "worktree", "no": "none"}[choose("Give each session its own git worktree?", "no", "yes", "no")]
	answers.Chat = choose("Which chat should reach Belay?", "none", "none", "slack", "telegram", "discord", "matrix")
	if answers.Chat == "matrix" {
		answers.Homeserver = ask("At which address is the homeserver?", "https://matrix.org", func(address string) (string, error) {
			if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
				return "", errors.New("give an address that begins with https://")
			}
			return address, nil
		})
	}
	answers.Variable = strings.ToUpper(answers.Chat) + "_TOKEN"
	// A script's answers were written before the next two questions, and expect no to both.
	preset := "no"
	if in, ok := a.in.(*os.File); ok && term.NewOutput(in).Terminal {
		preset = "yes"
	}
	if offerDefault {
		question := fmt.Sprintf("Save it as %s, where `belay up` finds it with no flag?", config.DefaultPath())
		answers.AsDefault = choose(question, preset, "yes", "no") == "yes"
	}
	if problem := sandbox.Available(context.Background()); problem != nil {
		fmt.Fprintf(a.err, "\nAgents will run with your own rights, and with no sandbox: %v.\n", problem)
	} else if choose("Run agents in a sandbox, where they can write only to the workspace?", preset, "yes", "no") == "yes" {
		answers.Sandboxed = slices.Sorted(maps.Keys(roster.Drivers))
	}
	return answers, err
}

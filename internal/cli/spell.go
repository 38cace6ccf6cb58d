package cli

import (
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// hint is what to type to reach this Belay from another terminal.
func (a *app) hint(dataDir string) string {
	program := shellQuote(os.Args[0])
	if onPath, err := exec.LookPath("belay"); err == nil && sameFile(onPath, os.Args[0]) {
		program = "belay"
	} else if strings.Contains(os.Args[0], "go-build") {
		program = "go run ./cmd/belay"
	}
	if a.data != "" || os.Getenv("BELAY_DATA") != "" {
		return program + " --data " + shellQuote(dataDir)
	}
	return program
}

func (a *app) program(cmd *cobra.Command) string {
	dataDir, _ := config.DataDir(a.data) // hint uses it only if one was named
	program := a.hint(dataDir)
	for _, name := range []string{"config", "url"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			program += " --" + name + " " + shellQuote(flag.Value.String())
		}
	}
	return program
}

// name is the session as one word of a command line.
func (t *target) name() string { return t.nameOf(t.session.Summary()) }

func (t *target) nameOf(s events.Summary) string {
	name := describe.FullName(s, t.Principal())
	// A session that has a key is not found by its name.
	if s.Key != "" || name[0] == '-' || len(name) > 64 || plain.Line(name) != name {
		return s.ID
	}
	return shellQuote(name)
}

// spell is a command for this session, ready to paste.
func (t *target) spell(command string) string { return t.program + " " + command + " " + t.name() }

// shellQuote makes text safe to paste into a shell as one word.
func shellQuote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''"
	}
	return quoted
}

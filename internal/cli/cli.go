// Package cli is the command line of Belay's three programs. commandTable lists
// the commands of `belay`.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/streams"
)

// The exit statuses, apart from 0.
const (
	exitFailed    = 1 // failed or refused
	exitUsage     = 2 // wrong usage or configuration
	exitUnknown   = 3 // the outcome is unknown, or a lost turn is in the way
	exitCancelled = 4
)

// exitError ends the program with a status. err is printed unless it is nil.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// The groups of commands. help.go says where `belay --help` lists each.
const (
	groupUse     = "use"
	groupControl = "control"
	groupLog     = "log"
	groupSetup   = "setup"
)

// Belay runs the `belay` program and returns its exit status.
func Belay(args []string) int {
	if process.IsRunner() {
		return server.RunRunner()
	}
	a := &app{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	root := &cobra.Command{Use: "belay", Short: "Durable sessions for coding agents"}
	arrangeHelp(root)
	a.flags(root)
	for _, newCommand := range commandTable {
		root.AddCommand(newCommand(a))
	}
	root.AddCommand(controlCommands(a)...)
	return execute(root, args, a.err)
}

func execute(root *cobra.Command, args []string, stderr io.Writer) int {
	root.Version = version.Long()
	root.SilenceErrors = true
	root.SilenceUsage = true
	// Cobra has checked the flags and arguments by the time that this runs.
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitFailed, err}
		_, bad := errors.AsType[*config.Error](err)
		_, otherShards := errors.AsType[streams.ShardsError](err)
		if bad || otherShards || !understood {
			exit.status = exitUsage
		}
	}
	if exit.err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", root.Name(), plain.Text(err.Error()))
	}
	if !understood {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	return exit.status
}

package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/transport/wire"
)

func runnerCommand(a *app) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "runner --url URL --config FILE",
		Short: "Run this machine's agents for a Belay that is somewhere else",
		Long: "Run this machine's agents for a Belay that is somewhere else.\n\n" +
			"It takes a token from `belay token create USER --runner NAME` in $BELAY_TOKEN. FILE lists the\n" +
			"folders, in workspaces under [owner], and the agents, as [agents.NAME]. The server can use no others.",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.runRunner(check) },
	}
	checkFlag(cmd, &check)
	return cmd
}

func (a *app) runRunner(check bool) (err error) {
	r := server.Remote{URL: a.url, Token: strings.Trim(os.Getenv("BELAY_TOKEN"), " \t\r\n\ufeff"), Out: a.out}
	// Now not even pass_env can give it to an agent.
	if err := os.Unsetenv("BELAY_TOKEN"); err != nil {
		return err
	}
	switch {
	case a.config == "":
		return usageError("give --config, a file that lists this machine's folders and agents; docs/runners.md has one")
	case a.as != "":
		return usageError("--as cannot go with runner: the token says whose it is")
	case check:
	case a.url == "":
		return usageError("give --url, the address of Belay's web edge")
	case r.Token == "":
		return usageError("$BELAY_TOKEN is empty; an admin makes a token with `belay token create USER --runner NAME`")
	default:
		if _, err := wire.NewConn(r.URL, r.Token, 0); err != nil {
			return exitError{exitUsage, err}
		}
	}
	r.Config, err = config.Load(a.config)
	if err != nil {
		return err
	}
	r.DataDir, err = config.DataDir(a.data)
	if err != nil {
		return err
	}
	r.Log = server.NewLog(a.err, r.Config.Log)
	if address, err := url.Parse(r.URL); err == nil && address.Scheme == "http" && !isOwnHost(address.Hostname()) {
		r.Log.Warn("the URL is not https, so whoever is on the network can read the token and run this machine's agents")
	}
	return r.Run(check)
}

func runnersCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runners",
		Short:   "List the machines that you can run sessions on, and whether they are online",
		GroupID: groupUse,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.withBelay(cmd, listRunners) },
	}
	jsonFlag(cmd, "the list")
	return cmd
}

func listRunners(ctx context.Context, t *target) error {
	runners, err := t.Runners(ctx)
	switch {
	case err != nil:
		return err
	case t.json:
		return t.out.JSON(map[string]any{"runners": runners})
	case len(runners) == 0:
		fmt.Fprintln(t.app.out, describe.NoRunners)
		return nil
	}
	w := tabwriter.NewWriter(t.app.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tUSER\tSTATE\tHOST\tAGENTS\tWORKSPACES\tALSO FOR")
	for _, r := range runners {
		cells := []string{
			r.Name, r.User, describe.RunnerState(r.Online, r.Seen, time.Now()), r.Host,
			strings.Join(r.Agents, ", "), strings.Join(r.Workspaces, ", "), describe.Members(r.Allow),
		}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(plain.Line(cell), "\t", " ")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

func runnerFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "runner", "",
		"the `runner` that has a new session's agent and folder; belay runners lists them")
}

// onRunner returns the folder to ask a runner for. One on this machine takes it from the
// current folder, if it lists that. Otherwise it is the runner's to read, as it was written.
func (t *target) onRunner(ctx context.Context, spec events.Spec) string {
	host, _ := os.Hostname()
	here, err := filepath.EvalSymlinks(absolute(spec.Workspace))
	runners, _ := t.Runners(ctx) // opening the session will say what is wrong
	isLocal := func(r client.Runner) bool {
		return (spec.Runner == r.Name || spec.Runner == r.User+"/"+r.Name) && r.Host == host &&
			slices.ContainsFunc(r.Workspaces, func(root string) bool { return policy.Below(root, here) })
	}
	if err == nil && slices.ContainsFunc(runners, isLocal) {
		return here
	}
	return spec.Workspace
}

package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/plain"
)

func clusterCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "cluster",
		Short:   "Show the pools, their owners, the sessions they hold and the backlog",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect(cmd.Context(), "cli")
			if err != nil {
				return err
			}
			defer c.close()
			pools, err := c.Pools(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				for i := range pools {
					pools[i].Owners = append([]client.Owner{}, pools[i].Owners...) // [], never null
				}
				return a.printJSON(append([]client.Pool{}, pools...))
			}
			return printPools(a.out, pools)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the pools as JSON")
	return cmd
}

func printPools(out io.Writer, pools []client.Pool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(pools) == 0 {
		fmt.Fprintln(w, "No owner is running, and no work is waiting.")
	}
	for i, p := range pools {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "Pool %s. Backlog: sessions %d, commands %d.\n", plain.Line(p.Name), p.Backlog, p.Commands)
		if len(p.Owners) == 0 {
			fmt.Fprintln(w, "  No owner is running. The backlog will run when one starts.")
			continue
		}
		fmt.Fprintln(w, "  OWNER\tHOST\tPID\tVERSION\tUP\tSTATE\tSESSIONS\tTURNS\tRUNNERS\tADOPTED\tAGENTS")
		for _, o := range p.Owners {
			state := "working"
			if o.Draining {
				state = "draining"
			} else if o.Sessions >= o.MaxSessions {
				state = "full"
			}
			fmt.Fprintf(w, "  %s\t%s\t%d\t%s\t%s\t%s\t%d/%d\t%d\t%d\t%d\t%s\n", o.ID, plain.Line(o.Host), o.PID, plain.Line(o.Version),
				max(time.Since(o.Started), 0).Round(time.Second), state, o.Sessions, o.MaxSessions, o.Turns,
				o.Runners, o.Adopted, plain.Line(strings.Join(o.Agents, ",")))
		}
	}
	return w.Flush()
}

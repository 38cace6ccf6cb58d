package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/audit"
)

func spendCommand(a *app) *cobra.Command {
	q := client.SpendingQuery{Zone: time.Local}
	var since string
	cmd := &cobra.Command{
		Use:     "spend",
		Short:   "Total the tokens and cost of your turns, or for an admin of everyone's",
		GroupID: groupUse,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if since != "" {
				q.Since, err = audit.ParseTime(since, time.Now(), false)
			}
			if err != nil {
				return usageError("--since: %w", err)
			}
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				var spending client.Spending
				err := t.awaitIndex(func() (_ *float64, err error) {
					spending, err = t.Spending(ctx, q)
					return spending.Indexing, err
				})
				switch {
				case err != nil:
					return err
				case t.json:
					return t.out.JSON(spending)
				}
				return t.printTotals(q.By, spending.Totals)
			})
		},
	}
	cmd.Flags().StringVar(&q.By, "by", "user", "total by this `key`: user, agent, route or day")
	cmd.Flags().StringVar(&since, "since", "30d", "count turns from this `time`: 7d, 90m, a date, or RFC 3339")
	jsonFlag(cmd, "the totals")
	return cmd
}

func (t *target) printTotals(by string, totals []client.Total) error {
	if len(totals) == 0 {
		t.notes.Line(term.Plain, "No turn has run in that time.")
		return nil
	}
	table := tabwriter.NewWriter(t.out.W, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(cmp.Or(by, "user"))+"\tTURNS\tINPUT\tOUTPUT\tCACHED\tCOST")
	for _, total := range totals {
		cost := "-"
		if total.Cost > 0 {
			cost = strings.TrimSpace(fmt.Sprintf("%.2f %s", total.Cost, plain.Line(total.Currency)))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", plain.Line(cmp.Or(total.Key, "(none)")),
			describe.Number(total.Turns), describe.Number(total.InputTokens), describe.Number(total.OutputTokens),
			describe.Number(total.CachedTokens), cost)
	}
	return table.Flush()
}

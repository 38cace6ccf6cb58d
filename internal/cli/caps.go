package cli

import (
	"context"
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/internal/surface/commands"
)

func capsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "caps",
		Short:   "Show how near you are to your spending caps, or for an admin how near everyone is",
		GroupID: groupUse,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				caps, err := t.Caps(ctx)
				if err != nil {
					return err
				}
				return t.printCaps(caps)
			})
		},
	}
	jsonFlag(cmd, "the caps")
	cmd.AddCommand(liftCommand(a))
	return cmd
}

func liftCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lift WHO daily|monthly [AMOUNT]",
		Short:   "Raise a cap to AMOUNT, or without limit, until its day or month ends",
		Example: "  belay caps lift kim daily 25\n  belay caps lift route:support monthly",
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			lift, err := commands.ParseLift(args)
			if err != nil {
				return usageError("%w", err)
			}
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				caps, err := t.LiftCap(ctx, lift)
				if err != nil {
					return err
				}
				return t.printCaps(caps)
			})
		},
	}
	jsonFlag(cmd, "that spender's caps")
	return cmd
}

func (t *target) printCaps(found client.Caps) error {
	caps := found.Caps
	if t.json {
		return t.out.JSON(found)
	}
	if len(caps) == 0 {
		t.notes.Line(term.Plain, "No cap applies.")
		return nil
	}
	pools := slices.ContainsFunc(caps, func(c client.Cap) bool { return c.Pool != caps[0].Pool })
	table := tabwriter.NewWriter(t.out.W, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WHO\tPERIOD\tSPENT\tCAP\tUNTIL\tNOTES")
	for _, c := range commands.NearestFirst(caps) {
		s := spending.Standing(c)
		period := s.Period
		if pools {
			period += " in pool " + s.Pool
		}
		allowed := "none"
		if s.Allowed() > 0 {
			allowed = spending.Money(s.Allowed())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", plain.Line(s.Spender), plain.Line(period),
			spending.Money(s.Spent), allowed, plain.Line(s.Until()), plain.Line(commands.CapNotes(c)))
	}
	return table.Flush()
}

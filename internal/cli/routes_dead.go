package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/replies"
)

func (r *routesApp) withLetters(ctx context.Context, use func(*replies.DeadLetters, []replies.Letter) error) error {
	c, err := r.connect(ctx, "cli")
	if err != nil {
		return err
	}
	defer c.close()
	dead, err := replies.OpenDeadLetters(c.Client)
	if err != nil {
		return err
	}
	letters, err := dead.List(ctx)
	if err != nil {
		return err
	}
	return use(dead, letters)
}

func (r *routesApp) deadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "dead", Short: "List the replies that could not be sent", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return r.withLetters(cmd.Context(), func(_ *replies.DeadLetters, letters []replies.Letter) error {
				if r.json {
					return r.printJSON(letters)
				}
				if len(letters) == 0 {
					_, err := fmt.Fprintln(r.out, "There are no dead letters.")
					return err
				}
				rows := [][]string{{"ID", "FROM", "INPUT", "GIVEN UP", "TRIES", "ERROR"}}
				for _, l := range letters {
					rows = append(rows, []string{
						l.Message.ID, l.Target.Source, events.Cut(l.Message.InputID, 48), l.Died.Local().Format("2006-01-02 15:04"), strconv.Itoa(l.Attempts), l.Error,
					})
				}
				return r.print(rows)
			})
		},
	}
}

func (r *routesApp) resendCommand() *cobra.Command {
	return r.eachLetter("resend", "Send dead letters again",
		"is queued again, and leaves the list once it arrives", (*replies.DeadLetters).Resend)
}

func (r *routesApp) dropCommand() *cobra.Command {
	return r.eachLetter("drop", "Forget dead letters; their text stays in the log", "was dropped", (*replies.DeadLetters).Drop)
}

func (r *routesApp) eachLetter(
	name, short, done string, act func(*replies.DeadLetters, context.Context, replies.Letter) error,
) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: name + " ID… | --all", Short: short,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if all == (len(ids) > 0) {
				return usageError("give either the ids that `belay routes dead` lists, or --all")
			}
			return r.withLetters(cmd.Context(), func(dead *replies.DeadLetters, letters []replies.Letter) error {
				for _, id := range ids {
					if !slices.ContainsFunc(letters, func(l replies.Letter) bool { return l.Message.ID == id }) {
						return events.ErrNotFound.With("there is no dead letter %q", id)
					}
				}
				changed := []string{}
				for _, l := range letters {
					if !all && !slices.Contains(ids, l.Message.ID) {
						continue
					}
					if err := act(dead, cmd.Context(), l); err != nil {
						return fmt.Errorf("%s: %w", l.Message.ID, err)
					}
					changed = append(changed, l.Message.ID)
					if !r.json {
						fmt.Fprintf(r.out, "%s %s.\n", l.Message.ID, done)
					}
				}
				if r.json {
					return r.printJSON(changed)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every dead letter")
	return cmd
}

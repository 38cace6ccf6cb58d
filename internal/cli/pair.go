package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/internal/plain"
)

func pairCommand(a *app) *cobra.Command {
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:     "pair [USER]",
		Short:   "Print a code that links a chat account to a user (default you)",
		GroupID: groupSetup,
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if lifetime <= 0 || lifetime > 24*time.Hour {
			return usageError("--expires must be above zero, and 24h at most")
		}
		return a.withOperator(cmd.Context(), func(operator *client.Client, by events.Principal) error {
			user := append(args, by.User)[0]
			code, err := pairing.Issue(cmd.Context(), operator, by, user, lifetime)
			if errors.Is(err, events.ErrNotFound) {
				return fmt.Errorf("%w; add them first with `%s user add`", err, a.program(cmd))
			} else if err != nil {
				return err
			}
			if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
				return a.printJSON(map[string]any{
					"code":    code,
					"user":    user,
					"expires": time.Now().Add(lifetime).UTC(),
				})
			}
			fmt.Fprintln(a.out, code)
			fmt.Fprintf(a.err, "Send the bot this direct message within %s, and that account becomes %s. It works once.\n  !pair %s\n", lifetime, plain.Line(user), code)
			return nil
		})
	}
	cmd.Flags().DurationVar(&lifetime, "expires", pairing.Lifetime, "how long the code lasts")
	jsonFlag(cmd, "the code")
	return cmd
}

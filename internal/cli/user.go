package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
)

func userCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "user",
		Short:   "Add, change, remove and list users; changes take effect everywhere at once",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(userAdd(a), userList(a),
		a.userChange("role NAME ROLE", "Change a user's role: viewer, driver, approver or admin", cobra.ExactArgs(2),
			func(ctx context.Context, t *target, args []string) (string, error) {
				return fmt.Sprintf("%s now has the %s role.", args[0], args[1]), t.SetRole(ctx, args[0], events.Role(args[1]))
			}),
		a.userChange("account NAME PLATFORM [ID]", "Give a user an account on a platform, or with no ID take it away", cobra.RangeArgs(2, 3),
			func(ctx context.Context, t *target, args []string) (string, error) {
				if len(args) == 2 {
					return fmt.Sprintf("%s has no %s account now.", args[0], args[1]), t.SetAccount(ctx, args[0], args[1], "")
				}
				return fmt.Sprintf("%s is %s on %s.", args[0], args[2], args[1]), t.SetAccount(ctx, args[0], args[1], args[2])
			}),
		a.userChange("remove NAME", "Remove a user; their grants stop counting, and their sessions stay", cobra.ExactArgs(1),
			func(ctx context.Context, t *target, args []string) (string, error) {
				return fmt.Sprintf("Removed %s.", args[0]), t.RemoveUser(ctx, args[0])
			}),
	)
	return cmd
}

func (a *app) userChange(
	use, short string, check cobra.PositionalArgs, change func(context.Context, *target, []string) (string, error),
) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: check, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withBelay(cmd, func(ctx context.Context, t *target) error {
			did, err := change(ctx, t, args)
			if err == nil {
				t.out.Line(term.Plain, did)
			}
			return err
		})
	}}
}

func userAdd(a *app) *cobra.Command {
	var role string
	var accounts map[string]string
	platforms := map[string]*string{"slack": nil, "telegram": nil, "discord": nil, "matrix": nil}
	cmd := a.userChange("add NAME [ROLE]", "Add a user", cobra.RangeArgs(1, 2), func(ctx context.Context, t *target, args []string) (string, error) {
		if len(args) == 2 {
			role = args[1]
		}
		user := events.User{Name: args[0], Role: events.Role(role), Accounts: map[string]string{}}
		maps.Copy(user.Accounts, accounts)
		for platform, id := range platforms {
			if *id != "" {
				user.Accounts[platform] = *id
			}
		}
		return fmt.Sprintf("Added %s with the %s role.", user.Name, role), t.AddUser(ctx, user)
	})
	cmd.Example = "  belay user add kim --role approver --slack U024BE7LH"
	cmd.Flags().StringVar(&role, "role", string(events.Driver), "the `role`: viewer, driver, approver or admin")
	cmd.Flags().StringToStringVar(&accounts, "account", nil, "an account on any platform, as `platform=id`")
	for platform := range platforms {
		platforms[platform] = cmd.Flags().String(platform, "", "the user's `id` on "+platform)
	}
	return cmd
}

func userList(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List users, with their roles and accounts", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.withBelay(cmd, func(ctx context.Context, t *target) error {
			users, err := t.Users(ctx)
			if err != nil {
				return err
			} else if t.json {
				return t.out.JSON(append([]events.User{}, users...))
			}
			table := tabwriter.NewWriter(t.out.W, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "USER\tROLE\tACCOUNTS")
			for _, u := range users {
				var accounts []string
				for _, platform := range slices.Sorted(maps.Keys(u.Accounts)) {
					accounts = append(accounts, platform+"="+u.Accounts[platform])
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", plain.Line(u.Name), u.Role, plain.Line(strings.Join(accounts, " ")))
			}
			return table.Flush()
		})
	}}
	jsonFlag(cmd, "the users")
	return cmd
}

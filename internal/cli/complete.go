package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// completeSession offers session names for a first argument or a flag.
func (a *app) completeSession(
	cmd *cobra.Command, args []string, typed string,
) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 && cmd.Name() != "run" {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	a.completing(cmd, func(ctx context.Context, t *target) error {
		page, err := t.List(ctx, client.Query{Limit: 200})
		for _, s := range page.Sessions {
			name := describe.FullName(s, t.Principal())
			namesake := func(other events.Summary) bool { return other.Name == s.Name && other.ID != s.ID }
			if strings.HasPrefix(s.Name, typed) && !slices.ContainsFunc(page.Sessions, namesake) {
				name = s.Name
			}
			if name == "" || plain.Line(name) != name {
				name = s.ID
			}
			if strings.HasPrefix(name, typed) {
				names = append(names, cobra.CompletionWithDesc(name, plain.Line(s.Title)))
			}
		}
		return err
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeGate offers a session, and then its open gates.
func (a *app) completeGate(cmd *cobra.Command, args []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) != 1 {
		return a.completeSession(cmd, args, typed)
	}
	a.completing(cmd, func(ctx context.Context, t *target) error {
		s, err := t.Review(ctx, args[0])
		if err != nil {
			return err
		}
		state, err := s.State(ctx)
		if err != nil {
			return err
		}
		for _, g := range state.Gates {
			ids = append(ids, cobra.CompletionWithDesc(plain.Line(g.ID), plain.Line(describe.Brief(describe.GateBody(g), 60))))
		}
		return nil
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// completing gives up quickly and quietly, since a shell is waiting.
func (a *app) completing(cmd *cobra.Command, do func(context.Context, *target) error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	if err := a.withBelay(cmd, do); err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
}

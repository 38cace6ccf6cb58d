package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

func threadCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "thread", Short: "Open, list and detach a session's chat threads", GroupID: groupUse, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(threadOpen(a), threadList(a), threadDetach(a))
	for _, sub := range cmd.Commands() {
		jsonFlag(sub, "the places")
	}
	return cmd
}

func threadOpen(a *app) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:               "open SESSION PLATFORM CHAT",
		Short:             "Open a thread for a session in a chat, given by its id",
		Args:              cobra.ExactArgs(3),
		Example:           "  belay thread open fix-ci slack C024BE91L\n  belay thread open fix-ci telegram -1001234567890",
		ValidArgsFunction: a.completeSession,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), wait)
		defer cancel()
		return a.withOperator(ctx, func(operator *client.Client, by events.Principal) error {
			place, err := chat.OpenThread(ctx, operator, by, args[1], args[2], args[0])
			if errors.Is(err, context.DeadlineExceeded) && place.Chat != "" {
				return exitError{exitUnknown, fmt.Errorf("no %s edge has opened the thread in %s; the request is stored, and one will when it runs", args[1], wait)}
			} else if err != nil {
				return err
			}
			return a.printPlaces(cmd, "Opened ", []string{strings.TrimSuffix(args[1]+":"+place.Chat+"/"+place.Thread, "/")})
		})
	}
	cmd.Flags().DurationVar(&wait, "wait", 30*time.Second, "how long to wait for the platform's edge")
	// A Telegram group's id begins with a minus sign, so flags go before the arguments.
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func threadList(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list SESSION",
		Short: "List the chats and threads that a session is live in",
		Args:  cobra.ExactArgs(1),
	}
	return a.onSession(cmd, func(ctx context.Context, t *target, _ []string) error {
		threads, err := t.threads(ctx)
		if err != nil {
			return err
		}
		return a.printPlaces(cmd, "", placesOf(threads))
	})
}

func threadDetach(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach SESSION [PLACE]",
		Short: "Detach a thread; PLACE may be left out if there is one",
		Args:  cobra.RangeArgs(1, 2),
	}
	return a.onSession(cmd, func(ctx context.Context, t *target, args []string) error {
		threads, err := t.threads(ctx)
		if err != nil {
			return err
		}
		picked := slices.DeleteFunc(slices.Clone(threads), func(b events.Binding) bool {
			return len(args) > 0 && !slices.Contains([]string{b.Place, placeOf(b), b.Kind}, args[0])
		})
		switch {
		case len(threads) == 0:
			return errors.New("the session is not live in any chat")
		case len(picked) != 1:
			return usageError("name one of the session's places: %s", strings.Join(placesOf(threads), ", "))
		}
		defer t.sayIfSlow()()
		if _, err := t.session.Control(ctx, events.Command{Kind: events.KindUnbind, Target: picked[0].ID}); err != nil {
			return err
		}
		return a.printPlaces(cmd, "Detached ", placesOf(picked))
	})
}

func (t *target) threads(ctx context.Context) ([]events.Binding, error) {
	state, err := t.session.State(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(state.Bindings, func(b events.Binding) bool { return b.Place == "" }), nil
}

// placeOf gives a Matrix room's id as its clients do. A binding has it escaped.
func placeOf(b events.Binding) string { return strings.Replace(b.Place, "matrix:%21", "matrix:!", 1) }

func placesOf(bindings []events.Binding) []string {
	places := []string{}
	for _, b := range bindings {
		places = append(places, placeOf(b))
	}
	return places
}

func (a *app) printPlaces(cmd *cobra.Command, prefix string, places []string) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return a.printJSON(map[string][]string{"places": places})
	}
	for _, place := range places {
		fmt.Fprintln(a.out, prefix+plain.Line(place))
	}
	return nil
}

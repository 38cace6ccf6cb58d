package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/surface/commands"
)

// notGenerated are the registry's commands that `belay` has in another form, or has no use for.
var notGenerated = []string{
	"help", "version", "status", "list", "new", "attach", "import", "native", "diff", "blame", "search", "waiting",
	"caps", "runners",
}

// controlCommands makes `belay NAME SESSION [ARGUMENTS]` of every other command of the registry.
func controlCommands(a *app) []*cobra.Command {
	var all []*cobra.Command
	builtins, _ := commands.New(config.Commands{}) // only an operator's changes can be wrong
	for _, info := range builtins.List() {
		if !slices.Contains(notGenerated, info.Name) {
			all = append(all, controlCommand(a, info))
		}
	}
	return all
}

func controlCommand(a *app, info commands.Info) *cobra.Command {
	cmd := &cobra.Command{Short: info.Description, GroupID: groupControl}
	options := fileFlags(cmd, &info)
	cmd.Use = strings.TrimSpace(info.Name + " SESSION " + info.Hint)
	switch {
	case info.Hint == "":
		cmd.Args = cobra.ExactArgs(1)
	case info.Hint[0] == '[':
		cmd.Args = cobra.MinimumNArgs(1)
	default:
		cmd.Args = cobra.MinimumNArgs(2)
	}
	flags := turnFlags{detach: true}
	var wait bool
	var input string
	switch info.Name {
	case "retry", "compress", "steer", "queue", "plan":
		flags.add(cmd)
	case "continue":
		cmd.Flags().BoolVar(&wait, "wait", false, "stream the new turn, as run does")
	case "stop":
		cmd.Flags().StringVar(&input, "input", "", "cancel the input with this `id`, whether it is running or queued")
	}
	if cmd.Flags().Lookup("id") == nil {
		idFlag(cmd, &flags.id)
		jsonFlag(cmd, "the receipt")
	}
	return a.onSession(cmd, func(ctx context.Context, t *target, args []string) error {
		flags.id = cmp.Or(flags.id, client.NewID())
		flags.detach = flags.detach && !wait
		text := strings.Join(append(args, options()...), " ")
		switch {
		case input != "":
			cancel := events.Command{
				Kind:    events.KindCancel,
				InputID: flags.id,
				Target:  events.AdmissionID(t.session.ID(), input),
			}
			return t.control(ctx, cancel, func(events.Receipt) string {
				return commands.Stopped(ctx, t.session, t.spell("discard"))
			})
		case info.Name == "move" && t.session.Summary().Runner == "":
			text = absolute(text)
		}
		w, err := t.watchTurn(ctx, flags)
		if err != nil {
			return err
		}
		defer w.close()
		return w.command(ctx, "/"+info.Name+" "+text, events.Spec{})
	})
}

// handle runs one of the registry's commands.
func (t *target) handle(ctx context.Context, id, text string, defaults events.Spec) (commands.Result, error) {
	defer t.sayIfSlow()()
	req := commands.Request{Client: t.Client, Session: t.session, InputID: id, Text: text, Defaults: defaults}
	if t.session != nil {
		req.Spell = t.spell
	}
	res, _, err := t.registry.Handle(ctx, req)
	if res.Refusal != nil {
		res.Refusal = &events.Error{
			Code:    res.Refusal.Code,
			Message: t.registry.Named(text) + ": " + res.Refusal.Message,
		}
	}
	return res, err
}

// report concludes a command of the registry's that began no turn.
func (t *target) report(ctx context.Context, id string, res commands.Result, err error) error {
	if res.Attach != nil {
		t.session = res.Attach
	}
	switch r := res.Receipt; {
	case err != nil:
		return err
	case res.Refusal != nil:
		return t.refuse(ctx, r, id, res.Refusal)
	case res.Pending && r.Status != "":
		return t.undecided(ctx, r)
	case r.Status == "":
		return t.done(ctx, t.own(id).End(events.Completed, nil), res.Reply)
	default:
		return t.done(ctx, r, res.Reply)
	}
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/describe"
)

func approveCommand(a *app) *cobra.Command {
	var grant string
	var lasts time.Duration
	cmd := &cobra.Command{
		Use:   "approve SESSION [GATE]",
		Short: "Allow what the agent asks to do",
		Args:  cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&grant, "grant", "", "allow later requests in this `scope` too: tool, all (in this session), or dir (in your sessions in its folder)")
	cmd.Flags().DurationVar(&lasts, "for", 0, "how long the grant lasts (default 30m, or approvals.grant_duration)")
	scopes := []string{string(events.ScopeTool), string(events.ScopeAll), string(events.ScopeDir)}
	_ = cmd.RegisterFlagCompletionFunc("grant", cobra.FixedCompletions(scopes, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch timed := cmd.Flags().Changed("for"); {
		case grant != "" && !slices.Contains(scopes, grant):
			return usageError("--grant is tool, all or dir, not %q", grant)
		case timed && (grant == "" || lasts < time.Second):
			return usageError("--for needs --grant, and is at least 1s")
		}
		return nil
	}
	return a.onGate(cmd, func(_ context.Context, _ *target, args []string) (events.Answer, error) {
		return named(events.Answer{Verdict: events.Allow, Grant: events.Scope(grant), GrantSeconds: int(lasts / time.Second)}, args)
	})
}

func denyCommand(a *app) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "deny SESSION [GATE]",
		Short: "Refuse what the agent asks to do",
		Args:  cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`text` that tells the agent why, or what to do instead")
	return a.onGate(cmd, func(_ context.Context, _ *target, args []string) (events.Answer, error) {
		return named(events.Answer{Verdict: events.Deny, Reason: reason}, args)
	})
}

// named aims an answer at the gate in args, if there is one.
func named(answer events.Answer, args []string) (events.Answer, error) {
	if len(args) > 0 {
		// An unset shell variable must not come to mean whichever gate is open.
		answer.Gate = args[0]
		if answer.Gate == "" {
			return answer, usageError("the gate's id is empty")
		}
	}
	return answer, nil
}

func answerCommand(a *app) *cobra.Command {
	return a.onGate(&cobra.Command{
		Use: "answer SESSION [GATE] ANSWER…", Short: "Answer the agent's questions", Args: cobra.MinimumNArgs(2),
		Long: "Answer the agent's questions, with one argument for each: a number, a label, several with commas,\n" +
			"your own words, or skip. A permission takes what you would type at its card, such as \"deny: too risky\".",
		Example: "  belay answer demo blue\n  belay answer demo g2-1 red \"cheese, ham\" skip",
	}, typedAnswer)
}

var gateID = lazy.Regexp(`^g\d+-\S+$`)

func typedAnswer(ctx context.Context, t *target, args []string) (events.Answer, error) {
	state, err := t.session.State(ctx)
	if err != nil {
		return events.Answer{}, err
	}
	var id string
	if gateID().MatchString(args[0]) {
		id, args = args[0], args[1:]
		if len(args) == 0 {
			return events.Answer{}, usageError("give an answer after the gate's id")
		}
	} else if len(state.Gates) == 1 {
		id = state.Gates[0].ID
	}
	gate, open := state.Gate(id)
	if !open {
		// With no verdict this can settle nothing, and its refusal says what became of the gate.
		return events.Answer{Gate: id}, nil
	}
	if gate, err = client.Whole(ctx, t.session, gate); err != nil {
		return events.Answer{}, err
	}
	text := strings.Join(args, " ")
	switch n := len(gate.Questions); {
	case n == 1:
		return answers.Respond(gate, []string{text})
	case n > 1 && len(args) == 1 && strings.Count(text, ";") == n-1:
		return answers.Respond(gate, strings.Split(text, ";"))
	case n > 1:
		return answers.Respond(gate, args)
	}
	res := answers.Parse(text, []events.Gate{gate})
	if res.Answer == nil {
		return events.Answer{}, cmp.Or[error](res.Problem, events.ErrInvalid.With("that is not an answer. %s", answers.Hint(gate)))
	}
	return *res.Answer, nil
}

// onGate makes a command that settles a gate.
func (a *app) onGate(
	cmd *cobra.Command, read func(context.Context, *target, []string) (events.Answer, error),
) *cobra.Command {
	var id string
	idFlag(cmd, &id)
	jsonFlag(cmd, "the receipt")
	cmd.GroupID = groupUse
	cmd.ValidArgsFunction = a.completeGate
	return a.onReview(cmd, func(ctx context.Context, t *target, args []string) error {
		id = cmp.Or(id, client.NewID())
		answer, err := read(ctx, t, args)
		if err != nil {
			return t.refuse(ctx, events.Receipt{}, id, err)
		}
		if answer.Verdict == "" {
			// The gate may have been closed by this very command, sent before.
			if r, err := t.session.Receipt(ctx, id); err == nil && r.Kind == events.KindAnswer {
				return t.done(ctx, r, t.verdict(ctx, r, answer))
			}
		}
		command := events.Command{Kind: events.KindAnswer, InputID: id, Answer: &answer}
		return t.control(ctx, command, func(r events.Receipt) string { return t.verdict(ctx, r, answer) })
	})
}

// control sends a command, and concludes with what reply says of its receipt.
func (t *target) control(ctx context.Context, c events.Command, reply func(events.Receipt) string) error {
	slow := t.sayIfSlow()
	r, err := t.registry.Control(ctx, t.session, c)
	slow()
	switch {
	case errors.Is(err, commands.ErrNoOwner):
		return t.undecided(ctx, r)
	case err != nil:
		return t.refuse(ctx, r, c.InputID, err)
	}
	return t.done(ctx, r, reply(r))
}

// verdict words what an answer did, from the event before its receipt. A reviewer cannot read that.
func (t *target) verdict(ctx context.Context, r events.Receipt, given events.Answer) string {
	if r.Outcome != events.Completed {
		return ""
	}
	for e, err := range t.session.Events(ctx, r.Seq-2) {
		if settled, ok := e.Body.(events.GateSettled); ok && err == nil {
			return settled.Resolution.Gate + " " + describe.Verdict(settled.Resolution, settled.Grant)
		}
		break
	}
	if given.Verdict == "" {
		return "Answered."
	}
	by := t.Principal()
	return strings.TrimSpace(given.Gate + " " + describe.Verdict(events.Resolution{Answer: given, By: &by}, nil))
}

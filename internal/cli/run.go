package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/commands"
)

type runFlags struct {
	turnFlags
	spec             events.Spec
	onLost           string
	model, mode, mcp string
	gateTimeout      string
	attach           []string
	steer, confirm   bool
	worktree         bool
	// folder is the workspace to ask a runner for.
	folder string
}

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "run [flags] TEXT", Short: "Send a prompt, stream the reply, and ask at gates", GroupID: groupUse,
		Long: "Send a prompt, stream the reply, and ask at gates.\n\n" +
			"The reply goes to standard output and all else to standard error. TEXT may be - to read\n" +
			"standard input, or a command such as /help. Ctrl-C cancels this prompt and no other.",
		Example: "  belay run --session demo \"list the files here\"\n  git diff | belay run --session review --id pr-42 -",
		Args:    func(cmd *cobra.Command, args []string) error { return f.check(cmd, args) },
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) error { return f.run(ctx, t, args) })
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.spec.Name, "session", "s", "",
		"the session's id or `name`; a new name creates it (default a new session)")
	flags.StringVar(&f.spec.Agent, "agent", "", "a new session's `agent`")
	flags.StringVar(&f.spec.Workspace, "workspace", "",
		"a new session's `folder` (default the current one, or with --url the owner's)")
	flags.BoolVar(&f.worktree, "worktree", false,
		"give a new session a git worktree, or with =false none (default the owner's isolation)")
	flags.StringVar(&f.spec.Base, "base", "",
		"the `branch` that a new session's worktree starts from (default the one checked out)")
	flags.StringVar(&f.spec.Pool, "pool", "", "a new session's `pool` of owners")
	runnerFlag(cmd, &f.spec.Runner)
	flags.StringVar(&f.onLost, "on-lost", "",
		"a new session's `policy` for a lost turn: discard or continue (default wait for a person)")
	flags.StringVar(&f.model, "model", "", "switch the session to this `model` first")
	flags.BoolVar(&f.confirm, "confirm", false, "accept a model that the operator has marked as guarded")
	flags.StringVar(&f.mode, "mode", "",
		"switch the session to this `mode` first: plan, default, accept_edits or dont_ask")
	flags.StringVar(&f.gateTimeout, "gate-timeout", "", "first set the `time` that gates wait: 8h, none or default")
	flags.StringVar(&f.mcp, "mcp", "", "give the agent the MCP servers in this JSON `file`")
	flags.StringArrayVar(&f.attach, "attach", nil, "attach a `file`; may be repeated")
	flags.BoolVar(&f.steer, "steer", false, "add to the running turn if the agent can take it, and otherwise queue")
	flags.BoolVarP(&f.yes, "yes", "y", false, "allow each permission that this turn asks for, once")
	f.add(cmd)
	_ = cmd.RegisterFlagCompletionFunc("session", a.completeSession) // the flag exists
	return cmd
}

func (f *runFlags) check(cmd *cobra.Command, args []string) error {
	f.spec.OnLost = events.OnLost(f.onLost)
	switch {
	case len(args) == 0 && len(f.attach) == 0:
		return errors.New("give a prompt, or - to read one from standard input")
	case f.onLost != "" && f.spec.OnLost != events.OnLostDiscard && f.spec.OnLost != events.OnLostContinue:
		return fmt.Errorf("--on-lost is discard or continue, not %q", f.onLost)
	case f.mcp != "" && f.detach:
		return errors.New("--mcp cannot go with --detach: the servers' settings are never stored, so this command must stay to supply them")
	}
	switch {
	case f.worktree:
		f.spec.Isolation = events.IsolationWorktree
	case cmd.Flags().Changed("worktree"):
		f.spec.Isolation = events.IsolationNone
	}
	// An unset shell variable must not quietly mean a new session or a new turn.
	for _, name := range []string{"session", "id", "runner"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

func (f *runFlags) run(ctx context.Context, t *target, args []string) error {
	ctx = client.WithTraceparent(ctx, os.Getenv("TRACEPARENT"))
	f.id = cmp.Or(f.id, client.NewID())
	if f.spec.Runner != "" {
		f.folder = t.onRunner(ctx, f.spec)
	}
	servers, err := f.readMCP(t)
	if err != nil {
		return err
	}
	in, err := f.input(t, args)
	// A prompt with attachments is never a command.
	isCommand := len(in.Files) == 0 && t.registry.Named(in.Text) != ""
	if err == nil && (f.spec.Name != "" || !isCommand) {
		err = f.open(ctx, t)
	}
	if err != nil {
		return t.refuse(ctx, events.Receipt{}, f.id, err)
	}
	if t.session == nil {
		res, err := t.handle(ctx, f.id, in.Text, f.defaults(t))
		if err != nil || res.Submit == nil {
			return t.report(ctx, f.id, res, err)
		}
		if err := f.open(ctx, t); err != nil {
			return t.refuse(ctx, events.Receipt{}, f.id, err)
		}
	}

	w, err := t.watchTurn(ctx, f.turnFlags)
	if err != nil {
		return err
	}
	defer w.close()
	if ready, err := f.configure(ctx, t); !ready {
		return err
	}
	if servers != nil {
		stop, err := t.useMCP(ctx, servers)
		if err != nil {
			return t.refuse(ctx, events.Receipt{}, f.id, err)
		}
		defer stop()
	}
	if isCommand {
		return w.command(ctx, in.Text, f.defaults(t))
	}
	return w.submit(ctx, in)
}

// defaults leaves a remote Belay's folders to its owner: this machine's mean nothing there.
func (f *runFlags) defaults(t *target) events.Spec {
	spec := f.spec
	if spec.Runner != "" {
		spec.Workspace = f.folder
	} else if t.app.url == "" {
		spec.Workspace = absolute(spec.Workspace)
	}
	return spec
}

func (f *runFlags) open(ctx context.Context, t *target) (err error) {
	spec := f.defaults(t)
	if spec.Name == "" {
		// The same id must find the same session, or it would run twice.
		spec.Key = "run:" + events.Digest([]byte(t.Principal().User+"\x00"+f.id))
		t.session, err = t.Open(ctx, spec)
		if err == nil {
			t.notes.Line(term.Faint, fmt.Sprintf("Session %s. To go on with it, add --session %[1]s", t.session.ID()))
		}
		return err
	}
	t.session, err = t.Session(ctx, spec.Name)
	if errors.Is(err, events.ErrNotFound) {
		if err := t.checkNotAgents(ctx, spec); err != nil {
			return err
		}
		t.session, err = t.Open(ctx, spec)
		return err
	} else if err == nil {
		f.warnIgnored(t)
	}
	return err
}

// warnIgnored tells of flags that only a new session could have heeded.
func (f *runFlags) warnIgnored(t *target) {
	has := t.session.Summary()
	workspace := f.spec.Workspace
	if workspace != "" {
		workspace = absolute(workspace)
		if sameFile(workspace, has.Workspace) || sameFile(workspace, has.Origin) {
			workspace = ""
		}
	}
	if f.spec.Isolation != "" && f.worktree != (has.Origin != "") && has.Seq > 0 && f.spec.Isolation != has.Isolation {
		t.notes.Line(term.Alert, fmt.Sprintf("--worktree is ignored: the session %s already exists, in %s.",
			t.name(), has.Workspace))
	}
	for _, flag := range []struct{ name, given, has string }{
		{"agent", f.spec.Agent, has.Agent}, {"workspace", workspace, has.Workspace}, {"pool", f.spec.Pool, has.Pool},
		{"on-lost", f.onLost, cmp.Or(string(has.OnLost), "none")},
		{"runner", path.Base(cmp.Or(f.spec.Runner, has.Runner, "none")), cmp.Or(has.Runner, "none")},
		{"base", f.spec.Base, cmp.Or(has.Base, "the default")},
	} {
		if flag.given != "" && flag.has != "" && flag.given != flag.has {
			t.notes.Line(term.Alert, fmt.Sprintf("--%s %s is ignored: the session %s already exists, and its %[1]s is %[4]s.", flag.name, flag.given, t.name(), flag.has))
		}
	}
}

// configure applies --model, --mode and --gate-timeout. The prompt must not be sent unless they are accepted.
func (f *runFlags) configure(ctx context.Context, t *target) (ready bool, err error) {
	if f.model == "" && f.mode == "" && f.gateTimeout == "" {
		return true, nil
	}
	// A repeat must not undo what has been chosen since.
	if _, err := t.session.Receipt(ctx, f.id); err == nil {
		return true, nil
	}
	var texts []string
	if f.model != "" {
		texts = append(texts, "/model "+f.model+map[bool]string{true: " confirm"}[f.confirm])
	}
	if f.mode != "" {
		texts = append(texts, "/mode "+f.mode)
	}
	if f.gateTimeout != "" {
		texts = append(texts, "/timeout "+f.gateTimeout)
	}
	for _, text := range texts {
		res := commands.Result{Pending: true}
		for id := client.NewID(); res.Pending && err == nil; {
			res, err = t.handle(ctx, id, text, events.Spec{})
			if res.Pending && f.detach {
				return false, fmt.Errorf(
					"the prompt was not sent: %s is stored, but no owner has taken the session to accept it", text)
			}
		}
		if res.Refusal != nil {
			err = res.Refusal
			if errors.Is(err, events.ErrUnconfirmed) {
				err = events.ErrUnconfirmed.With(
					"the operator has marked the model %s as guarded; add --confirm to use it", f.model)
			}
		}
		if err != nil {
			return false, t.refuse(ctx, events.Receipt{}, f.id, err)
		}
	}
	return true, nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
)

// turnFlags are for every command that may begin a turn.
type turnFlags struct {
	id                   string
	detach, verbose, yes bool
}

func (f *turnFlags) add(cmd *cobra.Command) {
	idFlag(cmd, &f.id)
	jsonFlag(cmd, "the receipt")
	verboseFlag(cmd, &f.verbose)
	cmd.Flags().BoolVarP(&f.detach, "detach", "d", false, "return once the input is stored")
}

// turnWatcher sends one input and sees it to its end. It follows the session
// from before the input is sent, so that it misses nothing of the turn.
type turnWatcher struct {
	*target
	turnFlags
	follower *client.Follower // nil if detached
	view     *term.Renderer
	asker    *term.Asker

	receipt    events.Receipt
	interrupts chan os.Signal
	waitingFor string // the last reason that was shown
}

func (t *target) watchTurn(ctx context.Context, flags turnFlags) (w *turnWatcher, err error) {
	w = &turnWatcher{target: t, turnFlags: flags, view: t.renderer(ctx), interrupts: make(chan os.Signal, 2)}
	w.view.Notes = t.notes
	w.view.Verbose = flags.verbose
	w.view.Only = events.AdmissionID(t.session.ID(), flags.id)
	if t.json {
		w.view.Reply = term.Output{W: io.Discard}
	}
	if !flags.detach {
		w.asker = term.NewAsker(t.app.in, w.view)
		err = w.beginFollowing(ctx)
	}
	return w, err
}

// beginFollowing sees to it that nothing of the input's own turn is left out, if that is running already.
func (w *turnWatcher) beginFollowing(ctx context.Context) (err error) {
	w.follower, err = w.session.Follow(ctx)
	if err != nil {
		return err
	}
	if turn := w.follower.State().Turn; turn != nil && turn.Admission.ID == w.view.Only && turn.Large() && !w.json {
		w.follower.Close()
		w.follower, err = w.session.Brief(false).Follow(ctx)
	}
	return err
}

func (w *turnWatcher) close() {
	signal.Stop(w.interrupts)
	if w.follower != nil {
		w.follower.Close()
	}
}

// command runs one of the registry's commands, and any turn that comes of it.
func (w *turnWatcher) command(ctx context.Context, text string, defaults events.Spec) error {
	res, err := w.handle(ctx, w.id, text, defaults)
	switch {
	case err == nil && res.Submit != nil:
		return w.submit(ctx, *res.Submit)
	case err != nil || res.Turn == "" || w.detach && res.Pending:
		return w.report(ctx, w.id, res, err)
	case !res.Pending:
		w.view.Note(term.Faint, res.Reply)
	}
	signal.Notify(w.interrupts, os.Interrupt)
	return w.see(ctx, res.Receipt)
}

func (w *turnWatcher) submit(ctx context.Context, in client.Input) error {
	// From here a Ctrl-C is held until there is an admission to cancel.
	signal.Notify(w.interrupts, os.Interrupt)
	in.Yes = w.yes
	r, err := w.session.Submit(ctx, in)
	if errors.Is(err, events.ErrUnavailable) {
		return exitError{exitUnknown, fmt.Errorf("%w; the prompt may be stored, so send it again with --id %s, which cannot run it twice", err, shellQuote(w.id))}
	} else if err != nil {
		return w.refuse(ctx, events.Receipt{}, w.id, err)
	}
	return w.see(ctx, r)
}

func (w *turnWatcher) see(ctx context.Context, r events.Receipt) error {
	w.receipt = r
	if w.detach {
		return w.detached(ctx)
	}
	err := w.follow(ctx)
	if err == nil && w.receipt.Hash != "" && w.receipt.Hash != r.Hash {
		err = events.ErrConflict.With("admission_conflict: the input id %q was already used for other content", w.id)
	}
	if err != nil {
		w.view.Close()
		return w.refuse(ctx, events.Receipt{}, w.id, err)
	}
	w.finish(ctx, w.view, w.receipt)
	switch {
	case w.receipt.Outcome != events.Completed, w.receipt.Changes != nil:
		w.view.Break()
	case w.receipt.Kind == events.KindSteer && w.receipt.Generation == 0:
		w.view.Note(term.Faint, "Added to the running turn. To follow it: "+w.spell("watch"))
	}
	if tasks := w.follower.State().Background; len(tasks) > 0 {
		w.view.Note(term.Faint, "In the background: "+describe.Tasks(tasks)+". To see what comes of it: "+w.spell("watch"))
	}
	w.sawEnding(ctx, w.receipt)
	return w.conclude(ctx, w.receipt)
}

func (w *turnWatcher) detached(ctx context.Context) error {
	if w.receipt.Status == events.Terminal || w.receipt.Status == events.Unknown {
		w.view.Note(term.Faint, "This input has ended. To read it: "+w.spell("receipt")+" "+shellQuote(w.id))
		return w.conclude(ctx, w.receipt)
	}
	w.view.Note(term.Faint, "Stored. To see how it ends: "+w.receiptCommand(w.id))
	err := w.conclude(ctx, w.receipt)
	if w.receipt.Blocked && err != nil {
		w.view.Note(term.Alert, "But "+err.Error())
		return nil
	}
	return err
}

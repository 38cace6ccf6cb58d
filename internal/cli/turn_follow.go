package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

type step struct {
	update client.Update
	err    error
}

// follow shows the turn until the receipt is settled. Between one step and the
// request for the next, the follower's state is this goroutine's to read.
func (w *turnWatcher) follow(ctx context.Context) error {
	if w.receipt.Status == events.Terminal && w.receipt.Seq <= w.follower.State().Seq {
		return nil // it ended before this command began
	}
	ctx, cancel := context.WithCancel(ctx)
	wanted := make(chan struct{}, 1)
	steps := make(chan step)
	offline := make(chan struct{}, 1)
	go w.read(ctx, wanted, steps, offline)
	defer func() {
		cancel()
		for range steps { // the reader must be gone before the follower is closed
		}
	}()

	var giveUp <-chan time.Time
	slow := time.After(ownerDelay)
	w.view.Begin(w.follower.State())
	done, err := w.check(ctx, client.Update{})
	for wanted <- struct{}{}; !done && err == nil; {
		w.asker.Sync()
		select {
		case s := <-steps:
			if s.err != nil {
				return s.err
			}
			w.view.Update(s.update, w.follower.State())
			done, err = w.check(ctx, s.update)
			wanted <- struct{}{}
		case line, ok := <-w.asker.Lines():
			w.answer(ctx, w.asker.Typed(line, ok))
		case <-offline:
			w.view.Note(term.Alert, unreachable)
		case <-slow:
			if w.receipt.Status == events.Accepted {
				w.view.Note(term.Faint, "The prompt is stored. "+noOwnerYet)
			}
		case <-w.interrupts:
			if giveUp != nil {
				return w.left()
			}
			giveUp = time.After(w.registry.Wait)
			err = w.cancel(ctx)
		case <-giveUp:
			return w.left()
		}
	}
	return err
}

func (w *turnWatcher) read(ctx context.Context, wanted <-chan struct{}, steps chan<- step, offline chan<- struct{}) {
	defer close(steps)
	for {
		select {
		case <-wanted:
		case <-ctx.Done():
			return
		}
		var s step
		s.err = retry.WhileUnavailable(ctx, func() {
			select {
			case offline <- struct{}{}:
			default:
			}
		}, func() (err error) {
			s.update, err = w.follower.Next(ctx)
			return err
		})
		steps <- s
	}
}

// check reports whether the input has gone as far as it can without a person.
func (w *turnWatcher) check(ctx context.Context, u client.Update) (done bool, err error) {
	state := w.follower.State()
	sent := w.receipt.Hash
	now, known := state.Receipt(w.view.Only)
	repeat, _ := u.Event.Body.(events.InputRepeated)
	if known && !client.Settled.Reached(now) && now.Hash == sent {
		w.receipt = now
		w.explainWait(state)
		return false, nil
	}
	if !known && !u.Resync && repeat.Admission != w.view.Only {
		return false, nil
	}
	ended, _ := u.Event.Body.(events.TurnEnded)
	if ended.Receipt.Admission == w.view.Only && ended.Turn.Large() && !w.json {
		// All of the reply has been written, and it may be too long to read again.
		w.receipt = ended.Receipt
		w.receipt.Changes = ended.Turn.Changed()
		return true, nil
	}
	// The stored receipt has the reply, and knows what the rest of this commit did.
	err = retry.WhileUnavailable(ctx, nil, func() (err error) {
		now, err = w.session.Receipt(ctx, w.id)
		return err
	})
	done = err == nil && (client.Settled.Reached(now) && (known || now.Seq <= state.Seq) || now.Hash != sent)
	if done {
		w.receipt = now
	}
	return done, err
}

func (w *turnWatcher) explainWait(state *events.State) {
	ahead := slices.IndexFunc(state.Queue, func(a events.Admission) bool { return a.ID == w.view.Only })
	var reason string
	switch {
	case ahead < 0:
	case state.Offline:
		reason = "Queued: " + describe.Offline(state) + "."
	case len(state.Gates) > 0:
		reason = fmt.Sprintf("Queued behind turn %d, which waits for an answer. To see it: %s",
			state.Generation, w.spell("show"))
	case state.Waiting != "":
		reason = "Queued: " + state.Waiting + "."
	case state.Turn != nil:
		reason = "Queued behind " + describe.Count(ahead+1, "turn") + "."
	}
	if reason != "" && reason != w.waitingFor {
		w.waitingFor = reason
		w.view.Note(term.Faint, reason)
	}
}

func (w *turnWatcher) answer(ctx context.Context, answer *events.Answer) {
	if answer == nil {
		return
	}
	_, err := w.registry.Control(ctx, w.session, events.Command{
		Kind:    events.KindAnswer,
		InputID: client.NewID(),
		Answer:  answer,
	})
	if err == nil {
		return
	}
	w.view.Note(term.Alert, err.Error())
	if errors.Is(err, events.ErrForbidden) {
		w.view.Note(term.Alert, "Someone who may approve can run: "+w.spell("approve")+" "+shellQuote(answer.Gate))
	}
	w.asker.Prompt()
}

// cancel names the admission, so it cannot stop anyone else's turn.
func (w *turnWatcher) cancel(ctx context.Context) error {
	w.view.Note(term.Alert, "Cancelling this prompt. Ctrl-C again leaves at once.")
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if _, err := w.session.Post(ctx, events.Command{Kind: events.KindCancel, Target: w.view.Only}); err != nil {
		return exitError{exitUnknown, fmt.Errorf("the cancel may not be stored (%s). To see how the prompt ends:\n  %s", err.Error(), w.receiptCommand(w.id))}
	}
	return nil
}

// left ends a wait for a cancel to take effect.
func (w *turnWatcher) left() error {
	if w.json {
		if err := w.out.JSON(w.receipt); err != nil {
			return err
		}
	}
	return exitError{exitCancelled, fmt.Errorf("the cancel is stored, and has yet to take effect. To see how the prompt ends:\n  %s", w.receiptCommand(w.id))}
}

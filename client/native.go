package client

import (
	"context"
	"errors"
	"os"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Native hands the session to its agent's terminal program, which run is to start
// and wait for. Prompts wait meanwhile. Then it takes the session back, which logs
// the turns taken there, and returns that command's receipt with run's error.
//
// run must end the program when its context ends, as it does if someone else takes
// the session back. If this process dies, the owner takes it back by itself.
//
// It needs the admin role, a connection to NATS, and the owner's machine and user.
func (s *Session) Native(
	ctx context.Context, run func(context.Context, events.TerminalProgram) error,
) (events.Receipt, error) {
	d, err := s.client.operator("the agent's terminal program")
	if err != nil {
		return events.Receipt{}, err
	}
	// Nothing is stopped for a program that could not be run.
	if _, err := s.terminal(ctx, d); err != nil {
		return events.Receipt{}, err
	}

	input := NewID()
	id := events.AdmissionID(s.ID(), input)
	running, end := context.WithCancel(ctx)
	defer end()
	free, setFree := context.WithCancel(context.Background())
	defer setFree()
	leave, err := d.store.Attend(s.ID(), id, func() {
		end()
		<-free.Done()
	})
	if err != nil {
		return events.Receipt{}, err
	}
	defer leave()
	opened, err := s.Control(ctx, events.Command{Kind: events.KindNative, InputID: input})
	if err != nil {
		return opened, err
	}

	taken := make(chan events.Receipt, 1)
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	go func() {
		defer close(taken)
		if r, ok := s.awaitReclaim(watching, opened.Seq); ok {
			taken <- r
			end() // this process may have been stopped when it was asked
		}
	}()
	terminal, runErr := s.terminal(running, d) // the session may have changed before it was held
	if runErr == nil {
		runErr = run(running, terminal)
	}
	setFree()

	r, err := s.Control(context.WithoutCancel(ctx), events.Command{Kind: events.KindReclaim, Target: id})
	if errors.Is(err, events.ErrStale) {
		if first, ok := <-taken; ok {
			return first, nil
		}
	}
	return r, errors.Join(runErr, err)
}

func (s *Session) terminal(ctx context.Context, d *direct) (events.TerminalProgram, error) {
	state, err := s.Brief(true).State(ctx)
	switch {
	case err != nil:
		return events.TerminalProgram{}, err
	case state.Deleted != nil:
		return events.TerminalProgram{}, &state.Deleted.Cause
	case state.Handle == "":
		return events.TerminalProgram{}, events.ErrInvalid.With(
			"the agent has no session of its own with this conversation; if it keeps any, send it a prompt first")
	}
	answer, err := d.store.QueryAgents(ctx, state.Spec.Pool, streams.AgentQuery{
		By:        s.client.by,
		Agent:     state.Spec.Agent,
		Workspace: state.Settings.Workspace,
		Handle:    state.Handle,
	})
	if uid := answer.Terminal.UID; err == nil && uid != os.Getuid() {
		err = events.ErrForbidden.With(
			"the agent's files belong to the user that runs Belay, whose id is %d; do this as that user", uid)
	}
	return answer.Terminal, err
}

// awaitReclaim returns the receipt of the command that ends a hand-over.
func (s *Session) awaitReclaim(ctx context.Context, after uint64) (events.Receipt, bool) {
	for e, err := range s.Stream(ctx, after) {
		if err != nil {
			break
		}
		if r, ok := e.Ending(); ok && r.Kind == events.KindReclaim && r.Outcome == events.Completed {
			return r, true
		}
	}
	return events.Receipt{}, false
}

// Reclaim takes a session back from its agent's terminal program, which is ended,
// and logs the turns taken there. It needs the admin role.
func (s *Session) Reclaim(ctx context.Context) (events.Receipt, error) {
	return s.Control(ctx, events.Command{Kind: events.KindReclaim})
}

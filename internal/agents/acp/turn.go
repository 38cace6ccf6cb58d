package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/jsonrpc"
)

const (
	// stopWait is how long a stopped agent gets to save its session and answer.
	stopWait = 2 * time.Second
	// maxAutomaticRounds keeps a rule and a stubborn agent from arguing for ever.
	maxAutomaticRounds = 3
)

// turn is one prompt in flight, or a stretch of work that had none. A Run has
// another for each follow-up.
type turn struct {
	// stopped is Run's context. ctx ends a little later, once the agent has been
	// told, or else when the turn is over.
	stopped context.Context
	ctx     context.Context
	finish  context.CancelFunc
	waiters sync.WaitGroup
	// changed wakes awaitEnd.
	changed chan struct{}
	// steers is nil if the turn takes no steering. underWay is closed, under the
	// order lock, at the first sign that the agent is at work on the prompt.
	steers   agents.Steers
	underWay chan struct{}
	// showsPlan says that a plan has been put forward, and not approved.
	showsPlan atomic.Bool

	// These belong to the order lock.
	signs signs
	// working says that the agent has the prompt, or needed none.
	working bool
	trail   trail

	mu        sync.Mutex
	asking    int                  // requests that have not been answered
	open      map[string]*question // by the request's id
	denials   []denial
	withdrawn bool // the host closed a gate, so it is stopping the turn
}

type promptResult struct {
	StopReason string
	Usage      *tokens
	Meta       struct {
		Quota struct {
			TokenCount *struct {
				Input  int64 `json:"input_tokens"`
				Output int64 `json:"output_tokens"`
			} `json:"token_count"`
		}
	} `json:"_meta"`
}

// Run returns ctx's error after a stop even if the agent stopped cleanly, so that
// it is closed: Codex leaves its command running, and an older Claude answers
// every later prompt with the reply to the one before.
func (a *agent) Run(ctx context.Context, t agents.Turn) error {
	// What a dead agent said last may still wait in the reader, for an unprompted turn.
	if a.gone() && t.Kind != events.KindUnprompted {
		return agents.ErrGone
	}
	// These steps may wait for the order lock, and a stop must not.
	result := make(chan error, 1)
	go func() { result <- a.run(ctx, t) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case <-result: //nolint:errcheck // After a stop, how the agent ended does not matter.
	case <-time.After(stopWait):
		a.abandon(ctx.Err())
	}
	return ctx.Err()
}

func (a *agent) run(ctx context.Context, asked agents.Turn) error {
	// The turn begins before anything is asked of the agent: the reader may be waiting for it.
	t := a.begin(ctx, 0, asked.Kind == events.KindUnprompted)
	if asked.Kind != events.KindCompress {
		t.steers = asked.Steers
	}
	reason, err := a.firstRound(t, asked)
	for round, automatic := 1, 0; ; round++ {
		a.leave(t)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if reason == "end_turn" {
			if err := a.hiddenFailure(t); err != nil {
				return a.spareTasks(err)
			}
		}
		denials, withdrawn := t.outcome()
		text, byPerson := followUp(denials)
		if !byPerson {
			automatic++
		}
		if text == "" || withdrawn || automatic > maxAutomaticRounds || reason != "end_turn" && reason != "cancelled" {
			return a.ending(reason, len(denials) > 0)
		}
		t = a.begin(ctx, round, false)
		t.steers = asked.Steers
		reason, err = a.prompt(t, []object{textBlock(text)})
		err = a.promptFailure(ctx, err)
	}
}

// firstRound returns the stop reason, or an error that is fit for people.
func (a *agent) firstRound(t *turn, asked agents.Turn) (stopReason string, err error) {
	ctx := t.stopped
	if asked.Kind == events.KindUnprompted {
		return "end_turn", a.promptFailure(ctx, a.awaitEnd(t, asked.Yield))
	}
	prompt, err := a.prepare(ctx, asked)
	if err != nil || prompt == nil {
		return "end_turn", a.unsent(ctx, err)
	}
	stopReason, err = a.prompt(t, prompt)
	if errors.Is(err, jsonrpc.ErrNotSent) {
		return "", a.unsent(ctx, err)
	}
	return stopReason, a.promptFailure(ctx, err)
}

// promptFailure explains why a prompt that was sent has failed, if it has.
func (a *agent) promptFailure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered && !needsLogin(err) {
		return a.spareTasks(a.explain(ctx, err))
	}
	return a.explain(ctx, err)
}

// unsent is the error of a turn whose prompt never reached the agent.
func (a *agent) unsent(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil && (a.gone() || errors.Is(err, jsonrpc.ErrNotSent)):
		return fmt.Errorf("%w: %w", agents.ErrGone, a.explain(ctx, err))
	}
	return a.explain(ctx, err)
}

func (a *agent) prepare(ctx context.Context, t agents.Turn) ([]object, error) {
	if err := a.applyOptions(ctx, a.setPlanning(t)); err != nil {
		return nil, err
	}
	if err := a.keepMode(ctx); err != nil {
		return nil, err
	}
	return a.compose(ctx, t)
}

// prompt sends one prompt, and returns once the agent has finished with it.
func (a *agent) prompt(t *turn, blocks []object) (stopReason string, err error) {
	ctx := t.stopped
	a.order.Lock()
	t.signs = signs{command: isCommand(blocks)}
	t.working = true
	a.prompted = true
	if a.described == nil {
		a.describe()
	}
	a.order.Unlock()

	if err := ctx.Err(); err != nil {
		return "", err
	}
	params := object{"sessionId": a.sessionID, "prompt": blocks}
	result := make(chan string, 1)
	// A stop does not interrupt the write: the agent may have the prompt already, and must then be told.
	answered, err := send(context.WithoutCancel(ctx), a, "session/prompt", params, func(r promptResult) {
		a.answered(t, r)
		result <- r.StopReason
	})
	if err != nil {
		return "", err
	}
	defer a.startSteering(t)()
	err = a.await(ctx, answered)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		a.cancel(t)
		err = a.await(context.WithoutCancel(ctx), answered)
	}
	if err != nil {
		return "", err
	}
	return <-result, a.awaitEnd(t, nil)
}

// answered runs on the reader, so whatever follows the response finds the turn
// over, and gets one of its own.
func (a *agent) answered(t *turn, r promptResult) {
	finished := r.StopReason == "end_turn"
	listenOn := finished && a.config.EndWait > 0
	if !listenOn {
		t.close()
	}
	a.attached()
	a.countTokens(r)
	a.noteAnswer(t, r)
	if listenOn {
		t.trail.answered = time.Now()
		t.trail.heard = t.trail.answered
	} else {
		a.endTurn(t, finished)
	}
}

// cancel tells the agent to stop. The protocol wants that first, and then an
// answer to each open request.
func (a *agent) cancel(t *turn) {
	_ = a.conn.Notify(a.life, "session/cancel", object{"sessionId": a.sessionID}) // The agent is closed next in any case.
	a.cancelSubagents()
	t.close()
}

func (a *agent) begin(ctx context.Context, round int, unprompted bool) *turn {
	t := &turn{stopped: ctx, open: map[string]*question{}, changed: make(chan struct{}, 1), working: unprompted}
	t.ctx, t.finish = context.WithCancel(context.WithoutCancel(ctx))
	t.underWay = make(chan struct{})
	t.trail = trail{unprompted: unprompted, heard: time.Now()}

	a.order.Lock()
	defer a.order.Unlock()
	a.turn.Store(t)
	if round == 0 {
		a.message = ""
		clear(a.tools)
		a.endedCalls = endedCalls{}
		a.plans = plans{}
		a.background.dropSpentTimers(time.Now())
		a.reportTasks()
	} else {
		a.message = fmt.Sprint("follow-up-", round)
	}
	if a.turnBegun != nil {
		close(a.turnBegun)
		a.turnBegun = nil
	}
	return t
}

// endTurn runs under the order lock. If the agent has finished as it meant to,
// the calls that it left running go on as tasks.
func (a *agent) endTurn(t *turn, finished bool) {
	t.close()
	if a.turn.Load() != t {
		return
	}
	a.showPlans()
	if finished {
		a.keepRunningCalls()
	}
	a.turn.Store(nil)
}

// leave returns once the turn is over and its gates are closed.
func (a *agent) leave(t *turn) {
	t.close()
	a.order.Lock()
	a.endTurn(t, false)
	a.order.Unlock()
	t.waiters.Wait()
}

// close makes the turn's open gates withdraw, and refuses new ones.
func (t *turn) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finish()
}

func (t *turn) outcome() (denials []denial, withdrawn bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.denials, t.withdrawn
}

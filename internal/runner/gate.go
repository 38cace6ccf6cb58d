package runner

import (
	"context"
	"strconv"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// budgetName, with a count, is the name of a budget gate's ask.
const budgetName = "budget"

// gate is one request of a driver's. A verdict is handed to this very value, so
// it cannot reach another request.
type gate struct {
	runner *Runner
	id     AskID
	closed chan struct{}
	// verdict is set before closed is closed. It stays nil if the gate was withdrawn.
	verdict *events.Resolution
	// reported is set once the gate needs no Withdraw or Delivered frame. The
	// runner's lock guards it.
	reported bool
}

func (g *gate) close(verdict *events.Resolution) {
	g.verdict = verdict
	close(g.closed)
}

// ask returns a gate that is already withdrawn if no turn is running.
func (r *Runner) ask(ctx context.Context, key string, ask Ask) *gate {
	g := &gate{runner: r, closed: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.turn
	if t != nil && ctx.Err() == nil {
		g.id = AskID{Generation: t.Generation, Name: t.nameAsk(ask.Kind, key)}
		ask.ID = g.id
		err := r.push(Frame{Ask: &ask})
		if err == nil {
			t.waiting[g.id.Name] = g
			return g
		}
		notice := events.Notice{Code: events.ErrTooLarge.Code, Text: "A request was put to nobody: " + err.Error()}
		_ = r.push(Frame{Emit: new(events.NewEvent(0, 0, time.Time{}, notice))})
	}
	g.reported = true
	g.close(nil)
	return g
}

func (r *Runner) settle(v Verdict) {
	t := r.turn
	if t == nil || t.Generation != v.Ask.Generation {
		return
	}
	if g := t.waiting[v.Ask.Name]; g != nil {
		delete(t.waiting, v.Ask.Name)
		g.close(v.Resolution)
	}
}

func (g *gate) Wait(ctx context.Context) (events.Resolution, error) {
	select {
	case <-g.closed:
	case <-ctx.Done():
		return events.Resolution{}, context.Cause(ctx)
	case <-g.runner.ctx.Done():
		return events.Resolution{}, errQuit
	}
	if g.verdict == nil {
		return events.Resolution{}, agents.ErrWithdrawn
	}
	return *g.verdict, nil
}

func (g *gate) Withdraw(reason string) {
	g.report(Frame{Withdraw: &Withdraw{Ask: g.id, Reason: events.Cut(reason, maxReason)}})
}

func (g *gate) Delivered() { g.report(Frame{Delivered: &g.id}) }

func (g *gate) report(frame Frame) {
	r := g.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if !g.reported && r.ctx.Err() == nil {
		g.reported = true
		_ = r.push(frame) // it is far below the limit
	}
}

// afford asks for more if the session is past its budget.
func (r *Runner) afford(ctx context.Context) error {
	var over bool
	if err := r.call(ctx, Call{Method: OverBudget}, &over); err != nil || !over {
		return err
	}
	g := r.ask(ctx, "", Ask{Kind: events.GateBudget})
	verdict, err := g.Wait(ctx)
	if err != nil {
		return err
	}
	g.Delivered()
	if verdict.Verdict != events.Allow {
		return events.ErrOverBudget.With("the session has spent its budget, and more was %s", verdict)
	}
	return nil
}

// nameAsk returns a name that no other ask of the turn has had: the driver's key
// if it gave a usable one, and otherwise a number. Budget gates are counted
// apart, so that the keys of a resumed turn cannot collide with them.
func (t *turn) nameAsk(kind events.GateKind, key string) string {
	name := key
	if kind == events.GateBudget {
		t.budgets++
		name = budgetName + strconv.Itoa(t.budgets)
	} else {
		t.asks++
	}
	for n := t.asks; !validKey(name) || t.names[name]; n++ {
		name = strconv.Itoa(n)
	}
	t.names[name] = true
	return name
}

func validKey(key string) bool { return key != "" && len(key) <= 64 }

package runners

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
)

// bridge is a driver whose agents are behind a runner. It stands where an owner
// does, and turns frames back into calls of the suite's host.
type bridge struct {
	dialer *runner.Dialer
	start  func() (id string, err error)
}

func (bridge) Resident() bool { return true }

func (b bridge) Start(_ context.Context, launch agents.Launch) (agents.Agent, error) {
	id, err := b.start()
	if err != nil {
		return nil, err
	}
	a := &bridged{launch: launch, wake: make(chan struct{}, 1), gone: make(chan struct{}), gates: map[runner.AskID]agents.Gate{}}
	a.client = b.dialer.Attach(id, runner.Attach{Term: runner.Term{Epoch: 1}, AdoptWithin: time.Minute}, func() {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	})
	go a.read()
	return a, nil
}

type bridged struct {
	launch agents.Launch
	client *runner.Client
	wake   chan struct{}
	gone   chan struct{}
	gates  map[runner.AskID]agents.Gate
	// handled is the number of the last frame that the host has had.
	handled uint64

	mu sync.Mutex
	// orders are all sent again after each attachment, since each is idempotent.
	orders []runner.Order
	ended  chan *events.Error
}

func (a *bridged) order(o runner.Order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.orders = append(a.orders, o)
	a.client.Send(o)
}

func (a *bridged) Run(ctx context.Context, turn agents.Turn) error {
	select {
	case <-a.gone:
		return agents.ErrGone
	default:
	}
	ended := make(chan *events.Error, 1)
	a.mu.Lock()
	a.ended, a.orders = ended, nil
	a.mu.Unlock()
	a.order(runner.Order{Start: &runner.Start{
		Generation: turn.Generation, Kind: turn.Kind, Prompt: turn.Prompt, Workspace: a.launch.Workspace, Handle: a.launch.Handle,
	}})
	defer context.AfterFunc(ctx, func() { a.order(runner.Order{Stop: turn.Generation}) })()
	select {
	case err := <-ended:
		if err == nil {
			return nil
		}
		return err
	case <-a.gone:
		return errors.New("the runner has gone")
	}
}

func (a *bridged) Close() error {
	a.order(runner.Order{Quit: true})
	<-a.gone
	return nil
}

func (a *bridged) read() {
	defer close(a.gone)
	defer a.client.Close()
	for {
		frame, err := a.client.Next()
		if err != nil {
			return
		}
		if frame != nil {
			a.handle(frame)
			continue
		}
		select {
		case <-a.wake:
		case <-time.After(20 * time.Millisecond):
			a.client.Ping() // which finds a lost last packet sooner than a heartbeat would
		}
	}
}

func (a *bridged) handle(f *runner.Frame) {
	host := a.launch.Host
	switch {
	case f.Welcome != nil:
		a.mu.Lock()
		for _, o := range a.orders {
			a.client.Send(o)
		}
		a.mu.Unlock()
	case f.Text != nil:
		_ = host.Emit(*f.Text)
	case f.Emit != nil:
		_ = host.Emit(f.Emit.Body)
	case f.Ask != nil:
		gate := host.Ask(agents.Request{Tool: f.Ask.Tool, Message: f.Ask.Message, Questions: f.Ask.Questions})
		a.gates[f.Ask.ID] = gate
		go func() {
			verdict := runner.Verdict{Ask: f.Ask.ID}
			if resolution, err := gate.Wait(context.Background()); err == nil {
				verdict.Resolution = &resolution
			}
			a.order(runner.Order{Verdict: &verdict})
		}()
	case f.Withdraw != nil:
		a.gates[f.Withdraw.Ask].Withdraw(f.Withdraw.Reason)
	case f.Delivered != nil:
		a.gates[*f.Delivered].Delivered()
	case f.End != nil:
		a.mu.Lock()
		a.ended <- f.End.Error
		a.mu.Unlock()
	case f.Call != nil:
		result := runner.Result{Call: f.Call.ID, Value: plain.JSON(nil)}
		if f.Call.Method == runner.History {
			turns, _ := host.History(context.Background(), f.Call.Count)
			result.Value = plain.JSON(turns)
		}
		a.client.Send(runner.Order{Result: &result})
	}
	a.handled = max(a.handled, f.Number)
	// Acknowledgements may have been lost with a connection, and a runner whose spool is full sends nothing new.
	if f.Number > 0 || f.Welcome != nil {
		a.client.Send(runner.Order{Ack: a.handled})
	}
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// maxReason bounds the error that a turn ends with.
const maxReason = 4 << 10

// turn is the one that is running. The runner's lock guards it.
type turn struct {
	Start
	cancel context.CancelFunc
	// yield closes yielded, and may be called again.
	yield   func()
	yielded <-chan struct{}

	began time.Time
	reply replyTail
	calls openCalls

	// names has every ask of the turn, and waiting those that have had no verdict.
	names   map[string]bool
	waiting map[string]*gate
	asks    int
	budgets int
	steers  int

	// recording belongs to the turn's goroutine. It is nil if the files are not followed.
	recording *recording
}

func (r *Runner) start(order Start) {
	if order.Generation <= r.generation || r.turn != nil {
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	t := &turn{Start: order, cancel: cancel, names: map[string]bool{}, waiting: map[string]*gate{}}
	t.began = time.Now()
	t.calls = openCalls{}
	yielded := make(chan struct{})
	t.yielded = yielded
	t.yield = sync.OnceFunc(func() { close(yielded) })
	if order.Resume != nil {
		t.budgets = order.Resume.Budgets
		t.steers = len(order.Resume.Turn.Steers())
	}
	r.generation = order.Generation
	r.turn = t
	r.spoolText()
	r.spool.sendNextTextAtOnce()
	r.work.Go(func() {
		defer cancel()
		err := r.run(ctx, t)
		if err == nil {
			r.attachFiles(ctx, t)
		}
		r.end(ctx, t, err)
		if r.cfg.TurnEnded != nil {
			r.cfg.TurnEnded()
		}
	})
}

func (r *Runner) stop(generation uint64) {
	switch {
	case r.turn != nil && r.turn.Generation == generation:
		r.turn.cancel()
		r.spool.sendNextTextAtOnce() // the agent's answer must not wait in its pipe
	case r.turn == nil && generation > r.generation:
		// The start was lost with its owner, and the agent must never get it now.
		r.generation = generation
		_ = r.push(Frame{End: &End{Generation: generation, Error: events.ErrStopped}})
		r.sendWake()
	}
}

// end sends the last frame of a turn.
func (r *Runner) end(ctx context.Context, t *turn, err error) {
	// After a stop or a failure nothing of the agent may be left running, and its
	// state cannot be trusted with the next prompt.
	sound := err == nil || errors.Is(err, events.ErrDenied) || errors.Is(err, events.ErrUnsupported) ||
		errors.Is(err, agents.ErrIntact)
	closed := !sound || ctx.Err() != nil
	switch {
	case ctx.Err() != nil, errors.Is(err, events.ErrOverBudget):
		err = errors.Join(err, r.closeAgent("the turn was stopped"))
	case closed:
		err = errors.Join(err, r.closeAgent("the turn failed"))
	}
	r.emitWithheld(t)
	r.emitOwn(t.recording.end(r.ctx, r.save)...)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range t.waiting {
		g.close(nil)
	}
	r.turn = nil
	if r.ctx.Err() != nil {
		return // the error is the runner's doing, and says nothing true of the turn
	}
	_ = r.push(Frame{End: &End{Generation: t.Generation, Error: coded(err), AgentClosed: closed}})
	r.spool.sendNextTextAtOnce()
	r.sendWake()
}

// coded keeps of an error what decides a turn's outcome, and its text.
func coded(err error) *events.Error {
	if err == nil {
		return nil
	}
	code := events.ErrAgentFailed.Wrap(err)
	for _, decisive := range []*events.Error{events.ErrUnsupported, events.ErrOverBudget, events.ErrDenied} {
		if errors.Is(err, decisive) {
			code = decisive
		}
	}
	return &events.Error{Code: code.Code, Message: events.Cut(err.Error(), maxReason), RetryAt: code.RetryAt}
}

func (r *Runner) run(ctx context.Context, t *turn) (err error) {
	order := t.Start
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the agent's driver panicked: %v", value)
		}
	}()
	if guard := r.cfg.Guard; guard != nil {
		if err := guard.Start(&order); err != nil {
			return err
		}
		t.Workspace = order.Workspace
	}
	if order.OverBudget {
		if err := r.afford(ctx); err != nil {
			return err
		}
	}
	asked, err := r.expand(ctx, order)
	if err != nil {
		return fmt.Errorf("read the prompt: %w", err)
	}
	asked.Plan = order.Plan
	asked.Steers = steers{r}
	if err := r.checkSandbox(ctx, order); err != nil {
		return err
	}
	r.prepareWorktree(ctx, order)
	t.recording = r.beginRecording(ctx, order)
	if order.Kind == events.KindUnprompted {
		asked.Yield = t.yielded
		return r.follow(ctx, asked)
	}
	for {
		agent, fresh, err := r.ready(ctx, order)
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := r.checkPlanning(agent, order); err != nil {
			return err
		}
		err = agent.Run(ctx, instruct(agent, asked, order.Instructions))
		if fresh || !errors.Is(err, agents.ErrGone) {
			return err
		}
		_ = r.closeAgent("the agent's process had ended") // it died while idle, and never saw the prompt
	}
}

// expand fetches whatever the log keeps of a turn as blobs.
func (r *Runner) expand(ctx context.Context, order Start) (agents.Turn, error) {
	load := func(b events.Blob) ([]byte, error) { return r.load(ctx, b) }
	prompt, err := events.Expand(order.Prompt, load)
	asked := agents.Turn{Generation: order.Generation, Kind: order.Kind, Prompt: prompt, Options: order.Options}
	if err != nil || order.Resume == nil {
		return asked, err
	}
	soFar, err := order.Resume.Turn.Expand(load)
	asked.Resume = &soFar
	return asked, err
}

// ready returns the agent, starting one if there is none or its launch has changed.
func (r *Runner) ready(ctx context.Context, order Start) (agent agents.Agent, fresh bool, err error) {
	r.mu.Lock()
	old := r.agent
	r.mu.Unlock()
	servers, missing, err := r.mcpServers(ctx, order.MCP, old)
	if err != nil {
		return nil, false, err
	}
	same := old != nil && old.launch.Workspace == order.Workspace && old.launch.Instructions == order.Instructions
	if same && reflect.DeepEqual(old.launch.MCP, servers) {
		return old.agent, false, nil
	}
	if err := r.closeAgent("the agent had to start again with other settings"); err != nil {
		return nil, false, err
	}

	h := r.newHost(agents.Launch{
		Session:      r.cfg.Session,
		Workspace:    order.Workspace,
		Handle:       order.Handle,
		Instructions: order.Instructions,
		MCP:          servers,
	})
	for _, name := range missing {
		_ = h.Emit(events.Notice{
			Code: "mcp_unavailable",
			Text: fmt.Sprintf("The MCP server %q was skipped: its settings are never stored, and no client that has them is connected.", name),
		})
	}
	h.agent, err = r.cfg.Driver.Start(ctx, h.launch)
	if err != nil {
		h.cancel()
		return nil, false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.agent = h
	return h.agent, true, nil
}

// mcpServers returns the servers behind refs, and the names of those that nobody
// could supply. One that the present agent has is not asked for again: its client
// may have gone, and so may the owner that was given it.
func (r *Runner) mcpServers(
	ctx context.Context, refs []events.MCPRef, present *host,
) (servers []events.MCPServer, missing []string, err error) {
	known := map[events.MCPRef]*events.MCPServer{}
	if present != nil {
		for _, server := range present.launch.MCP {
			known[server.Ref(r.cfg.Session)] = &server
		}
	}
	for _, ref := range refs {
		server := known[ref]
		if server == nil {
			if err := r.call(ctx, Call{Method: FetchMCP, MCP: &ref}, &server); err != nil {
				return nil, nil, err
			}
		}
		if server == nil {
			missing = append(missing, ref.Name)
		} else {
			servers = append(servers, *server)
		}
	}
	return servers, missing, nil
}

// closeAgent returns once the agent and its descendants are dead. If it had
// background work, the owner is told why, unless that is empty.
func (r *Runner) closeAgent(why string) error {
	r.mu.Lock()
	h := r.agent
	r.mu.Unlock()
	if h == nil {
		return nil
	}
	h.cancel()
	err := h.agent.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.agent != h {
		return err
	}
	r.agent = nil
	if h.hasTasks && why != "" && r.ctx.Err() == nil {
		stopped := events.NewEvent(0, 0, time.Time{}, events.BackgroundChanged{Stopped: why})
		_ = r.push(Frame{Emit: &stopped}) // it is far below the limit
	}
	return err
}

func (t *turn) waitingAsks() []AskID {
	var ids []AskID
	for _, name := range slices.Sorted(maps.Keys(t.waiting)) {
		ids = append(ids, t.waiting[name].id)
	}
	return ids
}

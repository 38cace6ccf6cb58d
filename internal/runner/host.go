package runner

import (
	"context"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner/workspace"
)

// host is the [agents.Host] of one agent. It turns the driver's calls into frames.
type host struct {
	runner *Runner
	launch agents.Launch
	agent  agents.Agent
	// ctx ends when the agent is closed. Nothing that it says after that is kept.
	ctx    context.Context
	cancel context.CancelFunc

	// The runner's lock guards these.
	wantsTurn bool
	hasTasks  bool
}

func (r *Runner) newHost(launch agents.Launch) *host {
	h := &host{runner: r, launch: launch}
	h.launch.Host = h
	h.ctx, h.cancel = context.WithCancel(r.ctx)
	return h
}

func (h *host) Emit(body events.Body) error {
	switch b := body.(type) {
	case events.Chunk:
		if b.Kind == events.PartTool {
			h.runner.noteToolChunk(b.ID)
		}
		return h.runner.emitText(h.ctx, b)
	case events.ToolUpdated:
		return h.emitTool(b.Tool)
	}
	return h.emitEvent(body)
}

func (h *host) emitEvent(body events.Body) error {
	r := h.runner
	event := events.NewEvent(0, 0, time.Time{}, body)
	if err := r.lockWithRoom(h.ctx); err != nil {
		return err
	}
	defer r.mu.Unlock()
	if background, ok := body.(events.BackgroundChanged); ok {
		h.hasTasks = len(background.Tasks) > 0
	}
	return r.push(Frame{Emit: &event})
}

func (h *host) Ask(request agents.Request) agents.Gate {
	ask := Ask{Kind: events.GateQuestion, Message: request.Message, Questions: request.Questions}
	if request.Tool != nil {
		home := h.launch.Workspace
		ask = Ask{
			Kind:      events.GatePermission,
			Tool:      request.Tool,
			Message:   request.Message,
			Paths:     workspace.ResolveTool(home, *request.Tool),
			Workspace: workspace.Resolve(home, []string{home})[0].Resolved,
		}
	}
	return h.runner.ask(h.ctx, request.Key, ask)
}

func (h *host) Sync(ctx context.Context) error {
	return h.runner.call(ctx, Call{Method: Sync}, nil)
}

func (h *host) Afford(ctx context.Context) error { return h.runner.afford(ctx) }

func (h *host) Steering(ctx context.Context) ([]events.Prompt, error) {
	r := h.runner
	r.mu.Lock()
	t := r.turn
	if t == nil {
		r.mu.Unlock()
		return nil, nil
	}
	had := t.steers
	r.mu.Unlock()

	var prompts []events.Prompt
	if err := r.call(ctx, Call{Method: Steering, Count: had}, &prompts); err != nil {
		return nil, err
	}
	for i, prompt := range prompts {
		whole, err := events.Expand(prompt, func(b events.Blob) ([]byte, error) { return r.load(ctx, b) })
		if err != nil {
			return nil, err
		}
		prompts[i] = whole
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.steers = had + len(prompts)
	return prompts, nil
}

func (h *host) History(ctx context.Context, limit int) (turns []events.Turn, err error) {
	err = h.runner.call(ctx, Call{Method: History, Count: limit}, &turns)
	return turns, err
}

func (h *host) Load(ctx context.Context, blob events.Blob) ([]byte, error) {
	return h.runner.load(ctx, blob)
}

func (h *host) Save(ctx context.Context, data []byte) (events.Blob, error) {
	return h.runner.save(ctx, data)
}

package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/tools"
)

// turn is one call of Run, and belongs to its goroutine.
type turn struct {
	*driver
	launch           agents.Launch
	host             agents.Host
	box              *tools.Box
	model, reasoning string
	window           int64
	described        events.AgentDescribed

	history []events.Turn
	// state folds what this turn emits, as the log does. state.Turn is the
	// running turn as a later owner would read it.
	state events.State
	files map[events.Attachment]file
	// trial has remedies that shape requests but are not yet in the log. They go
	// there only once the server accepts a request, so a turn that is resumed
	// before then meets the same refusals and finds them again.
	trial []remedy
	// noSummary says that the model would not write one in this turn.
	noSummary bool

	serial   int   // for ids, since the log joins neighbours that share one
	requests int   // made so far
	rounds   int   // replies so far
	resumed  bool  // another agent began the turn
	used     int64 // tokens in the window, as the server last counted them
	// err is the first failure to emit. Nothing is emitted after it, and it is
	// checked before anything is sent or run.
	err error
}

func (a *agent) newTurn(ctx context.Context, asked agents.Turn, box *tools.Box) (t *turn, err error) {
	t = &turn{driver: a.driver, launch: a.launch, host: a.launch.Host, box: box, files: map[events.Attachment]file{}}
	if err = t.choose(asked.Options); err != nil {
		t.emit(t.described) // So that people can see what there is to choose.
		return nil, err
	}
	t.window = cmp.Or(a.Models[t.model].ContextSize, a.ContextSize)
	t.state.Turn = &events.Turn{
		Generation: asked.Generation,
		Admission:  events.Admission{Kind: asked.Kind, Prompt: asked.Prompt},
	}
	if asked.Resume != nil {
		t.takeUp(*asked.Resume)
	}
	t.history, err = t.host.History(ctx, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read the conversation: %w", err)
	}
	for _, past := range t.turns() {
		t.used = cmp.Or(past.Usage.ContextUsed, t.used)
	}
	return t, nil
}

func (t *turn) emit(body events.Body) {
	if t.err == nil {
		t.state.Apply(events.Event{Body: body})
		t.err = t.host.Emit(body)
	}
}

func (t *turn) notice(code, format string, args ...any) {
	t.emit(events.Notice{Code: code, Text: fmt.Sprintf(format, args...)})
}

func (t *turn) nextID() string {
	t.serial++
	return fmt.Sprintf("m%d-%d", t.state.Turn.Generation, t.serial)
}

func (t *turn) run(ctx context.Context) error {
	admission := t.state.Turn.Admission
	if admission.Kind == events.KindCompress && t.state.Turn.Summary != "" {
		return nil // an earlier agent had all but finished
	}
	if admission.Kind == events.KindCompress {
		return cmp.Or(t.compress(ctx, admission.Prompt.Text), t.err)
	}
	t.connect(ctx)
	for _, tool := range t.box.List() {
		t.described.Tools = append(t.described.Tools, tool.Name)
	}
	t.emit(t.described)
	if err := t.begin(ctx, admission.Prompt); err != nil {
		return err
	}
	for {
		t.rounds++
		reply, err := t.round(ctx)
		if err == nil {
			err = t.perform(ctx, reply)
		}
		if err = cmp.Or(err, t.err); err != nil {
			return err
		}
		if t.rounds >= t.MaxRounds && len(reply.Calls) > 0 {
			return fmt.Errorf("the model was still calling tools after %d rounds, which is the agent's max_rounds",
				t.rounds)
		} else if t.rounds >= t.MaxRounds {
			return nil
		}
		steers, err := t.host.Steering(ctx)
		if err != nil || len(steers)+len(reply.Calls) == 0 {
			return err
		}
		for _, prompt := range steers {
			t.state.Turn.Parts = append(t.state.Turn.Parts, events.Part{
				Kind:  events.PartSteer,
				Steer: &events.Admission{Prompt: prompt},
			})
		}
		if err := t.admit(ctx, steers...); err != nil {
			return err
		}
	}
}

func (t *turn) begin(ctx context.Context, prompt events.Prompt) error {
	// With only notices so far, the last agent may have died before it told of the attachments.
	begun := slices.ContainsFunc(t.state.Turn.Parts, func(p events.Part) bool { return p.Kind != events.PartNotice })
	if t.resumed && begun {
		return cmp.Or(t.finishRound(ctx), t.err)
	}
	return t.admit(ctx, prompt)
}

// connect starts the turn's MCP servers. One that fails is left out.
func (t *turn) connect(ctx context.Context) {
	var servers []tools.Server
	for _, server := range t.MCP {
		servers = append(servers, tools.Server{MCPServer: server, Only: t.MCPTools[server.Name]})
	}
	if slices.Contains(t.Tools, "editor_mcp") {
		for _, server := range t.launch.MCP {
			servers = append(servers, tools.Server{MCPServer: server})
		}
	} else if len(t.launch.MCP) > 0 && len(t.history) == 0 {
		t.notice("mcp_unavailable",
			`The editor's MCP servers are not used, since the agent's tools do not include "editor_mcp".`)
	}
	for _, err := range t.box.Connect(ctx, servers) {
		if ctx.Err() == nil {
			t.notice("mcp_unavailable", "%v", err)
		}
	}
}

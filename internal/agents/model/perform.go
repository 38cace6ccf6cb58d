package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/tools"
	"github.com/belay/belay/internal/lazy"
)

var validID = lazy.Regexp(`^[\w-]{1,40}$`)

// perform logs a reply's calls, and then makes them in order. Each gets a
// result, even if the turn ends first.
func (t *turn) perform(ctx context.Context, reply llm.Reply) error {
	if len(reply.Calls) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, turn := range t.turns() {
		for _, part := range turn.Parts {
			taken[part.ID] = true
		}
	}
	calls := make([]tools.Call, len(reply.Calls))
	for i, b := range reply.Calls {
		// Local servers leave ids out or repeat them. Nine characters suit them all.
		for !validID().MatchString(b.ID) || taken[b.ID] {
			b.ID = events.Digest([]byte(t.nextID()))[:9]
		}
		taken[b.ID] = true
		calls[i] = t.box.Prepare(b)
		t.emit(events.ToolUpdated{Tool: calls[i].Tool})
		if reply.Truncated {
			calls[i].Err = errTruncated
		}
	}
	t.remember(memo{Is: memoRound})
	return t.makeCalls(ctx, calls)
}

func (t *turn) makeCalls(ctx context.Context, calls []tools.Call) (err error) {
	for _, call := range calls {
		err = cmp.Or(err, t.err, context.Cause(ctx))
		switch {
		case err != nil:
			t.conclude(call.Tool, "", errNotRun)
		case call.Err != nil:
			t.conclude(call.Tool, "", call.Err)
		default:
			err = t.attempt(ctx, call)
		}
	}
	return err
}

var (
	errNotRun    = errors.New("not run, because the turn ended first")
	errTruncated = errors.New("not run, because the reply was cut off at the limit on tokens; make smaller calls")
)

// askKey is a call's place among the turn's calls, which any agent that resumes
// the turn works out alike.
func (t *turn) askKey(tool events.Tool) string {
	place := 0
	for _, part := range t.state.Turn.Parts {
		if part.Tool != nil {
			place++
		}
		if part.Tool != nil && part.ID == tool.ID {
			break
		}
	}
	return strconv.Itoa(place)
}

// attempt puts a call to the session and, if it is allowed, makes it. It
// returns only errors that end the turn.
func (t *turn) attempt(ctx context.Context, call tools.Call) error {
	tool := call.Tool
	request := agents.Request{Tool: new(tool)}
	if call.Questions != nil {
		request = agents.Request{Questions: call.Questions}
	}
	request.Key = t.askKey(tool)
	gate := t.host.Ask(request)
	verdict, err := gate.Wait(ctx)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		gate.Withdraw(err.Error())
		t.conclude(tool, "", errNotRun)
		return err
	}
	gate.Delivered()
	switch {
	case call.Questions != nil:
		t.conclude(tool, tools.Answers(call.Questions, verdict), nil)
		return nil
	case verdict.Verdict != events.Allow:
		refusal := fmt.Sprintf("not run: it was %s.", verdict)
		if verdict.Reason != "" && verdict.By != nil { // any other reason repeats the verdict
			refusal += " " + verdict.Reason
		}
		t.conclude(tool, "", errors.New(refusal))
		if verdict.Expired { // Nobody is there, so each further call would wait as long.
			return events.ErrDenied.With("the %s tool was %s", tool.Name, verdict)
		}
		return nil
	}

	// Commit, then act: whoever takes over must know that this may have run.
	tool.Status = events.ToolRunning
	t.emit(events.ToolUpdated{Tool: tool})
	if err := cmp.Or(t.err, t.host.Sync(ctx), context.Cause(ctx)); err != nil {
		t.conclude(tool, "", errNotRun)
		return err
	}
	output, err := call.Run(ctx, func(text string) {
		t.emit(events.Chunk{Kind: events.PartTool, ID: tool.ID, Text: text})
	})
	if err != nil && ctx.Err() != nil {
		err = errors.New("the turn was stopped during this call, which may have taken effect in part")
	}
	t.conclude(tool, output, err)
	return context.Cause(ctx)
}

// conclude never leaves the output empty, which would mean an unknown outcome.
func (t *turn) conclude(tool events.Tool, output string, err error) {
	tool.Status = events.ToolCompleted
	if err != nil {
		tool.Status = events.ToolFailed
		output = strings.TrimSpace(output + "\nError: " + events.Cut(err.Error(), 4<<10))
	}
	tool.Output = strings.ToValidUTF8(output, "\uFFFD")
	if strings.TrimSpace(output) == "" {
		tool.Output = "(no output)"
	}
	t.emit(events.ToolUpdated{Tool: tool})
}

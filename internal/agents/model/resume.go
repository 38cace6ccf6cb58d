package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/tools"
	"github.com/belay/belay/internal/plain"
)

// Resumes implements [agents.Resumer].
func (*driver) Resumes() {}

// takeUp makes soFar, which another agent began, the running turn.
func (t *turn) takeUp(soFar events.Turn) {
	t.state.Turn = new(soFar.Clone())
	t.resumed = true
	t.requests = 1 // so that the budget is checked before the next
	for _, part := range soFar.Parts {
		var generation, serial int
		if _, err := fmt.Sscanf(part.ID, "m%d-%d", &generation, &serial); err == nil {
			t.serial = max(t.serial, serial)
		}
		if endsRound(part) {
			t.rounds++
		}
	}
}

func endsRound(part events.Part) bool { return memoOf(part).Is == memoRound }

// finishRound does what was left of the round in which the last agent stopped.
// A reply that was cut off is marked as replaced. A reply that was whole has its
// remaining calls made, none of which had begun to run.
func (t *turn) finishRound(ctx context.Context) error {
	parts := slices.Clone(t.state.Turn.Parts)
	whole := 0
	for i, part := range parts {
		if memoOf(part).Is == memoRejected { // The last agent had all but failed the turn.
			return errors.New("the model's server refused the request")
		}
		if endsRound(part) || part.Steer != nil {
			whole = i + 1
		}
	}
	t.abandonReply(parts[whole:])

	var calls []tools.Call
	for _, part := range parts[:whole] {
		if part.Tool != nil && part.Tool.Open() {
			calls = append(calls, t.prepareAgain(*part.Tool))
		}
	}
	return t.makeCalls(ctx, calls)
}

func (t *turn) abandonReply(parts []events.Part) {
	replaced := map[string]bool{}
	spoke := false
	begun := false
	for _, part := range parts {
		streamed := part.Kind == events.PartText || part.Kind == events.PartThought
		switch {
		case streamed && !part.Replaced && !replaced[part.ID]:
			replaced[part.ID] = true
			t.emit(events.TextReplaced{ID: part.ID})
		case part.Tool != nil && part.Tool.Open():
			t.conclude(*part.Tool, "", errors.New("not run, because the reply was cut off"))
		}
		spoke = spoke || part.Kind == events.PartText && !part.Replaced
		begun = begun || streamed || part.Tool != nil
	}
	if begun {
		t.remember(memo{Is: memoVoid})
	}
	if spoke {
		t.notice("reply_replaced", "The reply above was cut off by a restart. It is given again below.")
	}
}

// prepareAgain refuses a call that would now do something other than what its
// gate showed, because the agent's tools were changed in the meantime.
func (t *turn) prepareAgain(logged events.Tool) tools.Call {
	call := t.box.Prepare(llm.Block{ID: logged.ID, Name: logged.Name, Text: logged.Input})
	if bytes.Equal(plain.JSON(call.Tool), plain.JSON(logged)) {
		return call
	}
	t.host.Ask(agents.Request{Key: t.askKey(logged), Tool: &logged}).Withdraw("the call is out of date")
	return tools.Call{Tool: logged, Err: errors.New("not run, because your tools have changed")}
}

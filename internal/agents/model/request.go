package model

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/transcript"
)

// turns is the context as the log has it, and would have it if the remedies on trial were kept.
func (t *turn) turns() []events.Turn {
	running := *t.state.Turn
	running.Parts = slices.Clip(running.Parts)
	for _, r := range t.trial {
		running.Parts = append(running.Parts, events.Part{Kind: events.PartMemo, Text: t.adaptation(r).text()})
	}
	if running.Summary != "" {
		return []events.Turn{running}
	}
	return append(slices.Clip(t.history), running)
}

// changes has the values of each change that holds for a model at a server.
type changes map[change][]string

func (c changes) has(kind change, value string) bool { return slices.Contains(c[kind], value) }

// view is the context as the turn's model may be shown it.
type view struct {
	changes changes
	turns   []events.Turn // of which the last is running
	retold  int           // how many of them go as one text
}

func (t *turn) view() view {
	v := view{changes: changes{}}
	for _, turn := range t.turns() {
		for _, part := range turn.Parts {
			m := memoOf(part)
			if m.Is != memoAdapted || m.Model != t.model || m.Server != t.Server {
				continue
			}
			v.changes[m.Change] = append(v.changes[m.Change], m.Value)
			if m.Change == dropTurns {
				v.turns = nil
			}
			if m.Change == dropTurns || m.Change == retellTurns {
				v.retold = len(v.turns)
			}
		}
		v.turns = append(v.turns, turn)
	}
	if ids := strings.Fields(strings.Join(v.changes[dropResults], " ")); len(ids) > 0 {
		for i, turn := range v.turns {
			v.turns[i] = withoutResults(turn, ids)
		}
	}
	return v
}

func withoutResults(turn events.Turn, ids []string) events.Turn {
	turn = turn.Clone()
	for i, part := range turn.Parts {
		if part.Tool != nil && slices.Contains(ids, part.Tool.ID) {
			tool := *part.Tool
			tool.Output = withheld
			turn.Parts[i].Tool = &tool
		}
	}
	return turn
}

// retell is a transcript without the input that a server would not take.
func retell(turns []events.Turn) string {
	turns = slices.Clone(turns)
	for i, turn := range turns {
		answered := 0
		for j, part := range turn.Parts {
			switch m := memoOf(part); {
			case m.Is == memoRound:
				answered = j + 1
			case m.Is == memoRejected && answered == 0:
				turns[i].Outcome = events.Refused
			case m.Is == memoRejected:
				turns[i].Parts = turn.Parts[:answered]
			}
		}
	}
	return transcript.Of(turns)
}

// messages also reports whether images were left out for lack of room.
func (t *turn) messages(ctx context.Context, v view) (_ []llm.Message, crowded bool, _ error) {
	c := conversation{
		model: t.model, server: t.Server, noThoughts: v.changes.has(noThoughts, ""),
		files: map[string]events.Attachment{}, callIDs: map[string]bool{},
	}
	if record := retell(v.turns[:v.retold]); record != "" {
		c.add(false, llm.Block{Text: record})
	}
	for _, turn := range v.turns[v.retold:] {
		c.turn(turn)
	}
	crowded, err := t.fillIn(ctx, c.messages, c.files)
	return c.messages, crowded, err
}

func (t *turn) request(ctx context.Context) (llm.Request, error) {
	v := t.view()
	r := t.bareRequest(v.changes)
	r.Tools = offered(t.box.List(), v.changes)
	switch {
	case v.changes.has(effortUnsaid, t.reasoning):
	case v.changes.has(effortNone, t.reasoning):
		r.Reasoning = "none"
	default:
		r.Reasoning = t.reasoning
	}
	var err error
	r.Messages, _, err = t.messages(ctx, v)
	r.System = t.system()
	if r.System != "" && v.changes.has(systemAsUser, "") {
		r.Messages[0].Blocks = slices.Insert(r.Messages[0].Blocks, 0, llm.Block{Text: r.System})
		r.System = ""
	}
	return r, cmp.Or(err, t.err)
}

// bareRequest has what a request for a summary shares with any other.
func (t *turn) bareRequest(c changes) llm.Request {
	r := llm.Request{Model: t.model, MaxTokens: t.MaxTokens, Quirks: map[llm.Quirk]bool{}}
	for _, quirk := range c[withQuirk] {
		r.Quirks[llm.Quirk(quirk)] = true
	}
	return r
}

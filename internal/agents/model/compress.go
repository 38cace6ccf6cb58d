package model

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
)

const (
	bytesPerToken  = 4
	tokensPerImage = 1600
	minRecord      = 2 << 10 // bytes to summarise at a time

	summarise = "Write a summary that will replace this conversation in your memory. Keep what people want and have decided, " +
		"the facts, names, numbers and paths that may be needed, what has been done, and what remains. " +
		"Reply with the summary alone, in at most a thousand words."
)

// estimate is rough, and is for what the server has yet to count.
func estimate(r llm.Request) int64 {
	tools, _ := json.Marshal(r.Tools)
	bytes := len(r.System) + len(tools)
	for _, m := range r.Messages {
		for _, b := range m.Blocks {
			bytes += len(b.Text)
			if b.Kind == llm.Image {
				bytes += tokensPerImage * bytesPerToken
			}
		}
	}
	return int64(bytes / bytesPerToken)
}

var errNoSummary = errors.New("the model gave no summary, so the context is as it was")

func (t *turn) earlier() []events.Turn {
	turns := t.view().turns
	return turns[:len(turns)-1]
}

func (t *turn) compressible() bool {
	return slices.ContainsFunc(t.earlier(), func(past events.Turn) bool {
		return past.Admission.Kind != events.KindCompress && past.Outcome != events.Refused
	})
}

// shorten makes room, and reports whether it could. A summary cannot stand for
// the running turn, so once the earlier ones are gone it drops old results. It
// does so too if the model will not write a summary, which would otherwise fail every turn.
func (t *turn) shorten(ctx context.Context) (bool, error) {
	if t.compressible() && !t.noSummary {
		err := t.compress(ctx, "")
		if !rejected(err) && !errors.Is(err, errNoSummary) {
			return true, err
		}
		t.noSummary = true
		t.notice("compress_failed", "The context could not be compressed: %v", err)
	}
	before, err := t.request(ctx)
	if err != nil {
		return false, err
	}
	for _, m := range before.Messages[:len(before.Messages)-1] {
		if slices.ContainsFunc(m.Blocks, func(b llm.Block) bool { return b.Kind == llm.Result && len(b.Text) > len(elided) }) {
			t.remember(memo{Is: memoElided})
			t.notice("results_dropped",
				"The turn has filled the model's context, so its older tool results are no longer sent.")
			return true, t.err
		}
	}
	return false, nil
}

// compress replaces the earlier turns with a summary. They may not fit in the
// window, so it takes half a window at a time, with the summary so far.
func (t *turn) compress(ctx context.Context, focus string) error {
	if !t.compressible() {
		t.notice("nothing_to_compress", "There is nothing to compress.")
		return nil
	}
	limit := max(int(t.window)*bytesPerToken/2, 2*minRecord)
	instruction := strings.TrimSpace(summarise + "\n" + focus)
	var summary string
	for rest := t.earlier(); len(rest) > 0; {
		record, n := nextRecord(summary, rest, limit)
		next, err := t.summarise(ctx, record+instruction)
		if overflowed(err) && len(record) >= 2*minRecord { // The window is smaller than it was said to be.
			limit = min(limit, len(record)) / 2
			continue
		}
		if err != nil {
			return err
		}
		summary = next
		rest = rest[n:]
	}
	learned := t.view().changes[withQuirk]
	t.emit(events.ContextCompressed{Summary: summary})
	t.history = nil
	t.carryOver(learned)
	t.used = int64(len(summary)/bytesPerToken + 1)
	t.emit(events.UsageAdded{Usage: events.Usage{ContextUsed: t.used, ContextSize: t.window}})
	return t.err
}

// carryOver logs again the quirks whose memos a summary has replaced. Any
// other change is found anew if it is still needed, and people are told again.
func (t *turn) carryOver(quirks []string) {
	still := t.view().changes
	for _, value := range quirks {
		if !still.has(withQuirk, value) {
			t.remember(t.adaptation(remedy{change: withQuirk, value: value}))
		}
	}
}

// nextRecord tells the summary so far and the first n turns, in about limit bytes.
func nextRecord(summary string, turns []events.Turn, limit int) (record string, n int) {
	size := len(summary) + len(retell(turns[:1]))
	for n = 1; n < len(turns); n++ {
		size += len(retell(turns[n : n+1]))
		if size > limit {
			break
		}
	}
	soFar := events.Turn{Summary: summary, Admission: events.Admission{Kind: events.KindCompress}}
	record = retell(append([]events.Turn{soFar}, turns[:n]...))
	if len(record) > limit {
		record = strings.ToValidUTF8(record[:limit*2/3]+"\n[…]\n"+record[len(record)-limit/3:], "")
	}
	return record, n
}

func (t *turn) summarise(ctx context.Context, prompt string) (string, error) {
	var text strings.Builder
	build := func(context.Context) (llm.Request, error) {
		request := t.bareRequest(t.view().changes)
		request.Messages = []llm.Message{{Blocks: []llm.Block{{Text: prompt}}}}
		return request, nil
	}
	send := func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		return t.call(ctx, func() (llm.Reply, error) {
			text.Reset()
			return t.stream(ctx, request, func(b llm.Block) error {
				if b.Kind == llm.Text && text.Len() <= events.MaxInline {
					text.WriteString(b.Text)
				}
				return nil
			})
		})
	}
	reply, err := t.negotiate(ctx, exchange{build, send})
	t.trial = nil
	// Cut as the actor would, so that this turn goes on with what the log has.
	summary := events.Cut(strings.TrimSpace(strings.ToValidUTF8(text.String(), "\uFFFD")), events.MaxInline)
	if err == nil && (summary == "" || reply.Refused) {
		err = errNoSummary
	}
	return summary, err
}

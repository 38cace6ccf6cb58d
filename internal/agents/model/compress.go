package model

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/transcript"
)

const (
	bytesPerToken  = 4
	tokensPerImage = 1600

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
			if bytes += len(b.Text); b.Kind == llm.Image {
				bytes += tokensPerImage * bytesPerToken
			}
		}
	}
	return int64(bytes / bytesPerToken)
}

func (t *turn) compressible() bool {
	turns := t.turns()
	return slices.ContainsFunc(turns[:len(turns)-1], func(past events.Turn) bool {
		return past.Admission.Kind != events.KindCompress && past.Outcome != events.Refused
	})
}

// shorten makes room, and reports whether it could. A summary cannot stand for
// the running turn, so once the earlier ones are gone it drops old results.
func (t *turn) shorten(ctx context.Context) (bool, error) {
	if t.compressible() {
		return true, t.compress(ctx, "")
	}
	before, err := t.request(ctx)
	if err != nil {
		return false, err
	}
	for _, m := range before.Messages[:len(before.Messages)-1] {
		if slices.ContainsFunc(m.Blocks, func(b llm.Block) bool { return b.Kind == llm.Result && len(b.Text) > len(elided) }) {
			t.remember(memo{Is: memoElided})
			t.notice("results_dropped", "The turn has filled the model's context, so its older tool results are no longer sent.")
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
	limit, instruction := max(int(t.window)*bytesPerToken/2, 4<<10), strings.TrimSpace(summarise+"\n"+focus)
	var summary string
	for rest := t.history; len(rest) > 0; {
		n, size := 1, len(summary)+len(transcript.Of(rest[:1]))
		for ; n < len(rest); n++ {
			if size += len(transcript.Of(rest[n : n+1])); size > limit {
				break
			}
		}
		sofar := events.Turn{Summary: summary, Admission: events.Admission{Kind: events.KindCompress}}
		record := transcript.Of(append([]events.Turn{sofar}, rest[:n]...))
		if rest = rest[n:]; len(record) > limit {
			record = strings.ToValidUTF8(record[:limit*2/3]+"\n[…]\n"+record[len(record)-limit/3:], "")
		}
		var err error
		if summary, err = t.summarise(ctx, record+instruction); err != nil {
			return err
		}
	}
	t.emit(events.ContextCompressed{Summary: summary})
	t.history, t.used = nil, int64(len(summary)/bytesPerToken+1)
	t.emit(events.UsageAdded{Usage: events.Usage{ContextUsed: t.used, ContextSize: t.window}})
	return t.err
}

func (t *turn) summarise(ctx context.Context, prompt string) (string, error) {
	request := llm.Request{Model: t.model, MaxTokens: t.MaxTokens, Messages: []llm.Message{{Blocks: []llm.Block{{Text: prompt}}}}}
	var text strings.Builder
	reply, err := t.call(ctx, func() (llm.Reply, error) {
		text.Reset()
		return t.Client.Stream(ctx, request, func(b llm.Block) error {
			if b.Kind == llm.Text && text.Len() <= events.MaxInline {
				text.WriteString(b.Text)
			}
			return nil
		})
	})
	// Cut as the actor would, so that this turn goes on with what the log has.
	summary := events.Cut(strings.TrimSpace(strings.ToValidUTF8(text.String(), "\uFFFD")), events.MaxInline)
	if err == nil && (summary == "" || reply.Refused) {
		err = errors.New("the model gave no summary, so the context is as it was")
	}
	return summary, err
}

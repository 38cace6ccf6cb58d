package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
)

var errVendorStopped = errors.New("the model's vendor refused to continue the reply; " +
	"if it does so again, undo the turns that led to it, or choose another model")

// round gets one reply. It makes room in the window first, or when the server
// says that there is none, and changes a request that the server refuses.
func (t *turn) round(ctx context.Context) (llm.Reply, error) {
	request, err := t.request(ctx)
	if err == nil && max(t.used, estimate(request)) >= t.window*4/5 {
		_, err = t.shorten(ctx)
	}
	if err != nil {
		return llm.Reply{}, err
	}
	x := exchange{build: t.request, send: t.speak}
	reply, err := t.negotiate(ctx, x)
	for overflowed(err) {
		t.trial = nil
		shorter, failure := t.shorten(ctx)
		if failure != nil {
			return llm.Reply{}, failure
		}
		if !shorter {
			break
		}
		reply, err = t.negotiate(ctx, x)
	}
	if rejected(err) {
		reply, err = t.guess(ctx, x, err)
	}
	t.trial = nil
	if rejected(err) || errors.Is(err, errVendorStopped) {
		t.dropInput(request)
	}
	return reply, err
}

// dropInput takes the input that r ends with out of the context, where it
// would fail every later turn too.
func (t *turn) dropInput(r llm.Request) {
	t.remember(memo{Is: memoRejected})
	if slices.ContainsFunc(r.Messages[len(r.Messages)-1].Blocks, func(b llm.Block) bool { return b.Kind != llm.Result }) {
		t.notice("input_dropped", "The model will not see this message in later turns.")
	}
}

// speak streams a reply into the log. Text that people have seen cannot be
// taken back, so a reply that breaks after any is not asked for again.
func (t *turn) speak(ctx context.Context, request llm.Request) (llm.Reply, error) {
	var spoke bool
	reply, err := t.call(ctx, func() (llm.Reply, error) {
		id := t.nextID()
		thought := false
		reply, err := t.stream(ctx, request, func(b llm.Block) error {
			text := strings.ToValidUTF8(b.Text, "\uFFFD")
			thought = thought || b.Kind == llm.Thought
			switch {
			case b.Kind == llm.Text:
				spoke = true
				t.emit(events.Chunk{Kind: events.PartText, ID: id, Text: text})
			case b.Signature == "":
				t.emit(events.Chunk{Kind: events.PartThought, ID: id, Text: text})
			default:
				t.remember(memo{Is: memoSigned, Model: t.model, Signature: b.Signature})
			}
			return t.err
		})
		if err != nil && spoke {
			err = final{fmt.Errorf("its reply broke off: %w", err)}
		} else if err != nil && thought {
			t.remember(memo{Is: memoVoid})
		}
		return reply, err
	})
	switch {
	case err != nil:
	case reply.Refused:
		// The vendor has judged the content, so it is not asked again in another form.
		if results := withoutLatestResults(request); results.value != "" {
			t.remember(t.adaptation(results))
			t.notice("input_dropped", "%s", results.told)
		}
		err = errVendorStopped
	case reply.Truncated:
		t.notice("reply_truncated", "The reply was cut off at the model's limit on tokens.")
	case reply.UnknownFinish != "":
		t.notice("unknown_finish", "The server ended the reply for the reason %q, so it may be incomplete.",
			events.Cut(reply.UnknownFinish, 100))
	case !spoke && len(reply.Calls) == 0:
		t.notice("empty_reply", "The model said nothing.")
	}
	return reply, err
}

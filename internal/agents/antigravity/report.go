package antigravity

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// reporter turns readings of steps into events, each piece of news once.
type reporter struct {
	to    agents.Host
	shown map[address]*shown
}

// shown is what people have seen of a step.
type shown struct {
	thought, text string
	tool          events.Tool
	over          bool
}

func newReporter(host agents.Host, before []step) reporter {
	r := reporter{host, map[address]*shown{}}
	for _, s := range before {
		r.shown[s.at] = &shown{over: true}
	}
	return r
}

func (r *reporter) finished(s step) bool { return r.shown[s.at] != nil && r.shown[s.at].over }

// onlyGrows reports whether a frame's only news is text that is being written.
func (r *reporter) onlyGrows(steps []step) bool {
	return len(steps) > 0 && !slices.ContainsFunc(steps, func(s step) bool {
		return !r.finished(s) && s.Type != "USER_INPUT" && (!s.planner() || s.over())
	})
}

func (r *reporter) report(steps []step) (err error) {
	for _, s := range steps {
		if r.finished(s) {
			continue
		}
		seen := cmp.Or(r.shown[s.at], &shown{})
		r.shown[s.at] = seen
		seen.over = s.over()
		if s.planner() {
			err = r.planned(s, seen)
		} else if tool := s.tool(); s.isTool() && !reflect.DeepEqual(tool, seen.tool) {
			seen.tool = tool
			err = r.to.Emit(events.ToolUpdated{Tool: tool})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planned sends what is new. Each reading has the whole text so far, and may be
// older than the last, or a rewrite of it. The log cannot take text back, so a
// rewrite follows as a message of its own once it is final.
func (r *reporter) planned(s step, seen *shown) error {
	var news []events.Body
	grow := func(kind events.PartKind, had *string, text string) {
		if rest, ok := strings.CutPrefix(text, *had); ok && rest != "" {
			*had = text
			news = append(news, events.Chunk{Kind: kind, ID: s.at.id(), Text: rest})
		}
	}
	grow(events.PartThought, &seen.thought, s.PlannerResponse.Thinking)
	grow(events.PartText, &seen.text, s.text())
	if final := strings.TrimSpace(s.text()); s.over() && final != "" && final != strings.TrimSpace(seen.text) {
		news = append(news,
			events.Notice{Code: "reply_rewritten", Text: "agy rewrote its reply. The final text follows."},
			events.Chunk{Kind: events.PartText, ID: s.at.id() + "_final", Text: s.text()})
	}
	u := s.Metadata.ModelUsage
	usage := events.Usage{
		InputTokens:  int64(u.InputTokens),
		OutputTokens: int64(u.OutputTokens),
		CachedTokens: int64(u.CacheReadTokens),
	}
	if s.over() && usage.Tokens() > 0 {
		news = append(news, events.UsageAdded{Usage: usage})
	}
	for _, body := range news {
		if err := r.to.Emit(body); err != nil {
			return err
		}
	}
	return nil
}

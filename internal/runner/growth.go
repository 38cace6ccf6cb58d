package runner

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

const (
	// minGrowing is the least output of an open call that is worth sending in pieces.
	minGrowing = 1 << 10
	// maxRedrawn is how much of an output's end may change while it still counts as growing.
	maxRedrawn = 4 << 10
	// anchorBytes of an output's end are looked for in one that has lost its beginning.
	anchorBytes = 256
)

// openCalls turns the updates of a call whose output grows, each of which repeats
// all that came before, into chunks of what is new. The update that ends the
// call has the output whole, as the agent last gave it.
type openCalls map[string]*openCall

type openCall struct {
	// reported is the driver's last update, and sent the last that was passed on.
	reported, sent events.Tool
	// ownChunks is set if the driver streams the output itself.
	ownChunks bool
}

func (calls openCalls) noteChunk(id string) {
	if c := calls[id]; c != nil && !c.sent.Growing {
		c.ownChunks = true
	}
}

// update returns what to send in place of a driver's update. Either may be missing.
func (calls openCalls) update(tool events.Tool) (changed *events.Tool, more string) {
	tool.Growing = false
	if !tool.Open() {
		delete(calls, tool.ID)
		return &tool, ""
	}
	c := calls[tool.ID]
	if c == nil {
		c = &openCall{}
		calls[tool.ID] = c
	}
	text := unfenced(tool.Output)
	more, grew := added(unfenced(c.reported.Output), text)
	c.reported = tool
	switch {
	case !grew || len(text) < minGrowing:
		c.sent = tool
		return &tool, ""
	case c.ownChunks:
		more = ""
	case !c.sent.Growing:
		more = text
	}
	tool.Output = ""
	tool.Growing = !c.ownChunks
	if reflect.DeepEqual(tool, c.sent) {
		return nil, more
	}
	c.sent = tool
	return &tool, more
}

// withheld has the whole output of each call that a turn leaves open without it.
func (calls openCalls) withheld() (updates []events.Body) {
	for _, id := range slices.Sorted(maps.Keys(calls)) {
		if c := calls[id]; c.sent.Output != c.reported.Output {
			updates = append(updates, events.ToolUpdated{Tool: c.reported})
		}
	}
	return updates
}

// unfenced takes off the Markdown fence that agents put around a command's output.
func unfenced(output string) string {
	opening, rest, _ := strings.Cut(output, "\n")
	rest = strings.TrimRight(rest, "\n")
	if !strings.HasPrefix(opening, "```") || !strings.HasSuffix(rest, "```") {
		return output
	}
	return strings.TrimSuffix(strings.TrimRight(rest, "`"), "\n")
}

// added returns what a person who has read old has yet to read of next. It reports
// false if next is another text altogether.
func added(old, next string) (more string, grew bool) {
	if rest, ok := strings.CutPrefix(next, old); ok {
		return rest, true
	}

	// A progress bar or a footer is drawn again, and goes on a line of its own.
	same := 0
	for same < min(len(old), len(next)) && old[same] == next[same] {
		same++
	}
	if len(old)-same <= min(maxRedrawn, len(old)/2) {
		for same > 0 && !utf8.RuneStart(old[same]) {
			same--
		}
		if line := strings.LastIndexByte(old[:same], '\n') + 1; same-line <= anchorBytes {
			same = line
		}
		if strings.HasSuffix(old, "\n") {
			return next[same:], true
		}
		return "\n" + next[same:], true
	}

	// Some agents keep only the latest output.
	anchor := old[max(len(old)-anchorBytes, 0):]
	if i := strings.LastIndex(next, anchor); i >= 0 {
		return next[i+len(anchor):], true
	}
	return "", false
}

// emitTool passes an update on, less any output that has been sent already.
func (h *host) emitTool(tool events.Tool) error {
	r := h.runner
	changed := &tool
	var more string
	r.mu.Lock()
	if r.turn != nil && h.ctx.Err() == nil {
		changed, more = r.turn.calls.update(tool)
	}
	r.mu.Unlock()

	if changed != nil {
		if err := h.emitEvent(events.ToolUpdated{Tool: *changed}); err != nil {
			return err
		}
	}
	if changed != nil && more != "" {
		r.mu.Lock()
		r.spool.sendNextTextAtOnce() // or viewers would see the call with no output meanwhile
		r.mu.Unlock()
	}
	return r.emitText(h.ctx, events.Chunk{Kind: events.PartTool, ID: tool.ID, Text: more})
}

func (r *Runner) noteToolChunk(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.turn != nil {
		r.turn.calls.noteChunk(id)
	}
}

func (r *Runner) emitWithheld(t *turn) {
	r.mu.Lock()
	updates := t.calls.withheld()
	r.mu.Unlock()
	r.emitOwn(updates...)
}

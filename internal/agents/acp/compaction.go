package acp

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// compaction is the agent's latest shortening of its context. It belongs to the order lock.
type compaction struct {
	id      string
	summary strings.Builder
	done    bool
	// reported says that the host has the summary.
	reported bool
}

// updateCompaction shows a compaction as a call. Its summary, where the agent gives
// one, stands in for the earlier turns when a new session has to be primed.
func (a *agent) updateCompaction(kind string, params json.RawMessage) {
	var p struct {
		Update struct {
			CompactionID, Status, Error string
			Summary                     []block
			Content                     block
		}
	}
	decodeLeniently(params, &p)
	u := p.Update
	if a.compaction == nil || a.compaction.id != u.CompactionID {
		a.compaction = &compaction{id: u.CompactionID}
	}
	c := a.compaction
	if u.Summary != nil {
		c.summary.Reset()
		c.summary.WriteString(wordsOf(u.Summary))
	}
	if kind == "compaction_summary_chunk" {
		c.summary.WriteString(u.Content.words())
		return
	}

	call := toolUpdate{ToolCallID: "compaction:" + c.id, Title: "Compress the context", Kind: "think"}
	switch u.Status {
	case "in_progress":
		call.Status = events.ToolRunning
	case "completed":
		call.Status = events.ToolCompleted
		c.done = true
	case "failed", "cancelled":
		call.Status = events.ToolFailed
		call.RawOutput = plain.JSON(a.secrets.hide(cmp.Or(u.Error, u.Status)))
	}
	a.updateTool(call, false)

	// A summary that the log would cut must not take the place of whole turns.
	summary := strings.TrimSpace(c.summary.String())
	if c.done && !c.reported && summary != "" && len(summary) <= events.MaxInline && a.turn.Load() != nil {
		c.reported = true
		a.emit(events.ContextCompressed{Summary: summary})
	}
}

func wordsOf(blocks []block) string {
	var texts []string
	for _, b := range blocks {
		texts = append(texts, b.words())
	}
	return strings.Join(texts, "\n")
}

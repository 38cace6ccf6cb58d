package describe

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func TestEachVerdictFollowsItsCall(t *testing.T) {
	call := func(id string, status events.ToolStatus) events.Part {
		return events.Part{Kind: events.PartTool, ID: id, Tool: &events.Tool{ID: id, Status: status}}
	}
	verdict := func(id string, v events.Verdict) events.Part {
		return events.Part{Kind: events.PartVerdict, ID: id, Resolution: &events.Resolution{Answer: events.Answer{Verdict: v}}}
	}
	var got []string
	for _, p := range Nest([]events.Part{
		call("first", events.ToolFailed), call("second", events.ToolFailed),
		verdict("second", events.Allow), verdict("first", events.Deny), verdict("", events.Skip),
		verdict("late", events.Allow), call("late", events.ToolRunning),
	}) {
		if p.Tool != nil {
			got = append(got, p.ID+" "+p.Status())
		} else {
			got = append(got, string(p.Resolution.Verdict))
		}
	}
	if text := strings.Join(got, ", "); text != "first denied, deny, second failed, allow, skip, late in progress, allow" {
		t.Errorf("got %s", text)
	}
}

package runner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func buildLog(from, to int) string {
	var log strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&log, "compiling module %04d of the project, é\n", i)
	}
	return log.String()
}

func TestGrowingOutputIsSentOnce(t *testing.T) {
	const updates = 300
	for name, output := range map[string]func(n int) string{
		"plain":    func(n int) string { return buildLog(0, n) },
		"fenced":   func(n int) string { return "```sh\n" + strings.TrimSpace(buildLog(0, n)) + "\n```\n" },
		"progress": func(n int) string { return buildLog(0, n) + fmt.Sprint(n, "%") },
		"window":   func(n int) string { return "...\n" + buildLog(max(n-50, 0), n) },
		"one line": func(n int) string { return strings.ReplaceAll(buildLog(0, n), "\n", " ") + fmt.Sprint(n, "%") },
	} {
		calls := openCalls{}
		state := events.State{Turn: &events.Turn{}}
		sent := 0
		apply := func(body events.Body) {
			e := events.Event{Body: body}
			state.Apply(e)
			sent += e.Size()
		}
		tool := events.Tool{ID: "t", Status: events.ToolRunning}
		for n := 1; n <= updates; n++ {
			tool.Output = output(n)
			changed, more := calls.update(tool)
			if changed != nil {
				apply(events.ToolUpdated{Tool: *changed})
			}
			if more != "" {
				apply(events.Chunk{Kind: events.PartTool, ID: "t", Text: more})
			}
			part := state.Turn.Parts[0]
			if shown := part.Tool.Output + part.Text; strings.Count(shown, fmt.Sprintf("module %04d", n-1)) != 1 {
				t.Fatalf("%s: after update %d a viewer sees %q", name, n, shown)
			}
		}
		if limit := 6 * len(buildLog(0, updates)); sent > limit {
			t.Errorf("%s: %d bytes were sent; the limit is %d", name, sent, limit)
		}

		for _, body := range calls.withheld() {
			apply(body)
		}
		if part := state.Turn.Parts[0]; part.Tool.Output != tool.Output || part.Text != "" || part.Tool.Growing {
			t.Errorf("%s: the call ends as %+v, with %q streamed", name, part.Tool, part.Text)
		}
	}
}

func TestOutputThatDoesNotGrowIsSentAsItIs(t *testing.T) {
	calls := openCalls{}
	calls.update(events.Tool{ID: "t", Output: buildLog(0, 100)})
	for _, output := range []string{buildLog(200, 300), "short", "shorter", ""} {
		if changed, more := calls.update(events.Tool{ID: "t", Output: output}); changed == nil || changed.Output != output || more != "" {
			t.Errorf("%.20q is sent as %+v and %q", output, changed, more)
		}
	}
}

func TestOutputThatTheDriverStreamsIsNotStreamedAgain(t *testing.T) {
	calls := openCalls{}
	calls.update(events.Tool{ID: "t"})
	calls.noteChunk("t")
	if changed, more := calls.update(events.Tool{ID: "t", Output: buildLog(0, 100)}); changed != nil || more != "" {
		t.Errorf("it is sent as %+v and %q", changed, more)
	}
}

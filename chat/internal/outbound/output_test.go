package outbound

import (
	"strings"
	"testing"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheShellsOutputIsACodeBlock(t *testing.T) {
	d := &delivery{feed: feed{Running: true}}
	fold := func(body events.Body) { harness.Must(t, d.fold(t.Context(), events.Event{Body: body})) }
	fold(events.ToolUpdated{Tool: events.Tool{ID: "shell-1", Name: "shell", Kind: "execute"}})
	for _, piece := range []string{"  ", "# 2*3*4\n``", "`\n\x1b[3", "1m- __init__.py\x1b[0m\r\n"} {
		fold(events.Chunk{Kind: events.PartText, Text: piece})
	}
	dialect := markup.Dialect{Code: func(_, text string) string { return "<pre>" + text + "</pre>" }}
	got := strings.Join(markup.Split(d.find(kindReply, "").markdown(), dialect), "|")
	if got != "<pre>  # 2*3*4\n```\n- __init__.py</pre>" {
		t.Errorf("the chat shows %q", got)
	}
}

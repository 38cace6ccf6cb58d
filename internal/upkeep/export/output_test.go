package export

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func TestOutputIsWrittenAsPrinted(t *testing.T) {
	const output = "  # 2*3*4\n\x1b[31m- <b>\x1b[0m\n"
	shell := events.Turn{Parts: []events.Part{
		{Kind: events.PartTool, Tool: &events.Tool{ID: "shell-1", Name: "shell", Kind: "execute"}},
		{Kind: events.PartText, Text: output},
	}}
	other := events.Turn{Parts: []events.Part{{Kind: events.PartTool, Tool: &events.Tool{Output: output}}}}
	for _, turn := range []events.Turn{shell, other} {
		d := Document{Turns: func(yield func(events.Turn, error) bool) { yield(turn, nil) }}
		var asMarkdown, asHTML strings.Builder
		if err := WriteMarkdown(&asMarkdown, d); err != nil {
			t.Fatal(err)
		}
		if err := WriteHTML(&asHTML, d); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(asMarkdown.String(), "```text\n  # 2*3*4\n- <b>\n```") {
			t.Errorf("the Markdown is %q", asMarkdown.String())
		}
		if _, code, _ := strings.Cut(asHTML.String(), "<pre>"); !strings.Contains(code, "  # 2*3*4\n- &lt;b&gt;") {
			t.Errorf("the HTML is %q", code)
		}
	}
}

func TestAColourDoesNotHideASecret(t *testing.T) {
	if got := redactTree("\x1b[01;31mtoken\x1b[m=hunter22"); got != "token="+mask {
		t.Errorf("got %q", got)
	}
}

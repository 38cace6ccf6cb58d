package export

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// written exports two turns, of which the first has the reply.
func written(t *testing.T, write func(io.Writer, Document) error, reply string) []byte {
	var out bytes.Buffer
	err := write(&out, Document{Summary: events.Summary{ID: "s"}, Turns: func(yield func(events.Turn, error) bool) {
		_ = yield(events.Turn{Parts: []events.Part{{Kind: events.PartText, Text: reply}}}, nil) && yield(events.Turn{}, nil)
	}})
	if err != nil {
		t.Fatal(err)
	}
	if text := out.String(); plain.Text(text) != text {
		t.Errorf("%q is written with a hidden character: %q", reply, text)
	}
	return out.Bytes()
}

func TestMarkdownKeepsListsAndLinks(t *testing.T) {
	const want = "Done! See [this](<https://example.com/a>):\n\n- a\n  - **b**\n- `c`\n"
	if got := written(t, WriteMarkdown, "Done! See [this](https://example.com/a):\n* a\n  * __b__\n* `c`"); !strings.Contains(string(got), want) {
		t.Errorf("got %q", got)
	}
}

var linkable = regexp.MustCompile(`^(https?://|mailto:)`)

// FuzzReplyStaysText reads the export as a viewer would.
func FuzzReplyStaysText(f *testing.F) {
	for _, seed := range []string{
		`\![a](https://example.com/a.png) !<https://example.com/b.png> ![c](https://example.com/c.png)`,
		`[a\](javascript:b) c](https://example.com)`,
		"&#27;[2J &#x202e;a\n\n|&#27;|\n|-|",
		"## Turn 2\na\n===\nb\n--&#9;\nc&#13;===\n\\> d\n\\> ===\n-\n",
		"<script>a</script>\n\n```\nopen",
	} {
		f.Add(seed)
	}
	viewer := parser.New()
	f.Fuzz(func(t *testing.T, reply string) {
		written(t, WriteHTML, reply)
		source, headings := written(t, WriteMarkdown, reply), 0
		var visit func(ast.Node)
		visit = func(parent ast.Node) {
			for n := range parent.Children() {
				switch n := n.(type) {
				case *ast.Heading:
					headings++
				case *ast.Image, *ast.RawHTML, *ast.HTMLBlock:
					t.Errorf("%q holds a %T", source, n)
				case *ast.Link:
					if !linkable.MatchString(n.Destination.Value(source)) {
						t.Errorf("%q links to %q", source, n.Destination.Value(source))
					}
				}
				visit(n)
			}
		}
		if visit(viewer.Parse(source)); headings != 3 {
			t.Errorf("%q has %d headings, for a title and two turns", source, headings)
		}
	})
}

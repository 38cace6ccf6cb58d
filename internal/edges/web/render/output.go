package render

import (
	"strings"

	"github.com/belay/belay/internal/surface/printed"
)

// maxStyled bounds the runs of one output that get an element each. The rest are shown, uncoloured.
const maxStyled = 10_000

// Output is what a command printed, with its colours, in blocks that run on from one another.
func Output(output string) (blocks []Block) {
	var runs []node
	size := 0
	styled := 0
	for style, text := range printed.Spans(output) {
		class := classOf(style)
		for part := range pieces(text) {
			if class != "" && styled < maxStyled {
				runs = append(runs, element("span", class, part))
				styled++
			} else {
				runs = append(runs, part)
			}
			size += len(part)
			if size >= piece {
				blocks = append(blocks, block(element("span", "plain", runs...)))
				runs = nil
				size = 0
			}
		}
	}
	if len(runs) > 0 {
		blocks = append(blocks, block(element("span", "plain", runs...)))
	}
	return blocks
}

// classOf has the names in app/styles/output.css.
func classOf(style printed.Style) string {
	var classes []string
	add := func(class string, wanted bool) {
		if wanted {
			classes = append(classes, class)
		}
	}
	add("in-"+string(style.Colour), style.Colour != "")
	add("on-"+string(style.Background), style.Background != "")
	add("bold", style.Bold)
	add("faint", style.Faint)
	add("italic", style.Italic)
	add("underlined", style.Underline)
	return strings.Join(classes, " ")
}

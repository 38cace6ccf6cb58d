package markdown

import (
	"bytes"
	"regexp"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"

	"github.com/belay/belay/internal/lazy"
)

// literalMarks keeps as text the marks that belong to a path, a name or a sum.
// Agents write those outside backticks, where plain Markdown would read
// pkg/__init__.py as pkg/init.py, and 2*3*4 as 234. Where it errs, a mark shows
// that need not have, and nothing is lost.
type literalMarks struct{}

// lookAhead bounds what is matched after a mark, so that a line of them takes linear time.
const lookAhead = 256

// dunders are names that are far more often code than a word in bold.
const dunders = "init|main|name|all|file|dirname|filename|proto|tests|pycache|future|version|str|repr|dict|class|call"

// markRules match the text from a mark on, and the byte before it. The first group is kept as text.
var markRules = []struct{ before, from func() *regexp.Regexp }{
	{lazy.Regexp(`[\w)\]]`), lazy.Regexp(`^(\*)[\w(]`)},                // 2*3, (a+b)*(c+d)
	{lazy.Regexp(`[\w)\]]`), lazy.Regexp(`^(\*\*)\d`)},                 // x**2
	{lazy.Regexp(`/`), lazy.Regexp(`^(\*\*?)[\w/]`)},                   // src/**/a
	{lazy.Regexp(`.`), lazy.Regexp(`^(\*|_+)\.[a-z]`)},                 // *.go
	{lazy.Regexp(`[/.]`), lazy.Regexp(`^(_+)[a-zA-Z\d]`)},              // lib/_a_/b, self._a_
	{lazy.Regexp(`(?s).?`), lazy.Regexp(`^(_\w+_)(?:\.[a-z]|[/(])`)},   // __init__.py, __eq__()
	{lazy.Regexp(`(?s).?`), lazy.Regexp(`^(__(?:` + dunders + `)__)`)}, // __init__
	{lazy.Regexp(`[^~]`), lazy.Regexp(`^(~)[^~]`)},                     // 5~10, HEAD~1
	{lazy.Regexp(`[A-Za-z]`), lazy.Regexp("^(:\\\\[^\\s*`|]+)")},       // C:\a\_b
}

func (literalMarks) Trigger() []byte { return []byte("*_~:") }

func (literalMarks) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	before := block.Source()[max(segment.Start-1, 0):segment.Start]
	line = line[:min(len(line), lookAhead)]
	if line[0] == ':' && !bytes.HasPrefix(line, []byte(`:\`)) {
		return nil
	}
	for _, rule := range markRules {
		if match := rule.from().FindSubmatch(line); match != nil && rule.before().Match(before) {
			block.Advance(len(match[1]))
			return ast.NewText(text.NewSingleLineValueFromString(string(match[1]), text.IdentityDecoder))
		}
	}
	return nil
}

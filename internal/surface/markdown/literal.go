package markdown

import (
	"bytes"
	"regexp"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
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
var markRules = []struct{ before, from *regexp.Regexp }{
	{regexp.MustCompile(`[\w)\]]`), regexp.MustCompile(`^(\*)[\w(]`)},                // 2*3, (a+b)*(c+d)
	{regexp.MustCompile(`[\w)\]]`), regexp.MustCompile(`^(\*\*)\d`)},                 // x**2
	{regexp.MustCompile(`/`), regexp.MustCompile(`^(\*\*?)[\w/]`)},                   // src/**/a
	{regexp.MustCompile(`.`), regexp.MustCompile(`^(\*|_+)\.[a-z]`)},                 // *.go
	{regexp.MustCompile(`[/.]`), regexp.MustCompile(`^(_+)[a-zA-Z\d]`)},              // lib/_a_/b, self._a_
	{regexp.MustCompile(`(?s).?`), regexp.MustCompile(`^(_\w+_)(?:\.[a-z]|[/(])`)},   // __init__.py, __eq__()
	{regexp.MustCompile(`(?s).?`), regexp.MustCompile(`^(__(?:` + dunders + `)__)`)}, // __init__
	{regexp.MustCompile(`[^~]`), regexp.MustCompile(`^(~)[^~]`)},                     // 5~10, HEAD~1
	{regexp.MustCompile(`[A-Za-z]`), regexp.MustCompile("^(:\\\\[^\\s*`|]+)")},       // C:\a\_b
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
		if match := rule.from.FindSubmatch(line); match != nil && rule.before.Match(before) {
			block.Advance(len(match[1]))
			return ast.NewText(text.NewSingleLineValueFromString(string(match[1]), text.IdentityDecoder))
		}
	}
	return nil
}

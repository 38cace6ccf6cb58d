package render

import (
	"iter"
	"testing"

	"github.com/alecthomas/chroma/v3"
)

// failingLexer yields one keyword, and then does what the library does when a pattern runs out of time.
type failingLexer struct{ chroma.Lexer }

func (failingLexer) Tokenise(*chroma.TokeniseOptions, string) (iter.Seq[chroma.Token], error) {
	return func(yield func(chroma.Token) bool) {
		if yield(chroma.Token{Type: chroma.Keyword, Value: "if"}) && yield(chroma.Token{Type: chroma.Text, Value: " "}) {
			panic("match timeout")
		}
	}, nil
}

func TestALexerThatFailsLeavesTheRestPlain(t *testing.T) {
	pre := block(element("pre", "", lex(failingLexer{}, "if x")...))
	if got := html(trees(t, []Block{pre})[0]); got != "pre(span keyword(«if»)« x»)" {
		t.Errorf("got %s", got)
	}
}

func TestEveryLanguageKeepsItsText(t *testing.T) {
	const text = "<a href=\"x\">{{ y }}</a> # é\r\n\tif (a) { 'b\n"
	for _, name := range []string{"go", "ts", "python", "bash", "html", "php", "markdown", "yaml", "diff", "rust", "sql"} {
		if languages()[name] == nil {
			t.Errorf("there is no lexer for %s", name)
		}
		if got := textOf(trees(t, []Block{Code("", name, text)})[0]); got != text {
			t.Errorf("%s made %q", name, got)
		}
	}
}

package markup_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/chat/markup"
)

func TestPlain(t *testing.T) {
	long := strings.Repeat("x", 60)
	for _, c := range []struct{ name, in, want string }{
		{"nothing", " \n\n```\n\n", ""},
		{"styles", "# Title\n**a** _b_ ~~c~~ `d`\nnext", "Title\n\na b c d\nnext"},
		{"saved on Windows", "\ufeffa\r\nb\r\n", "a\nb"},
		{"lists", "- a\n  - b\n- c\n\n3. d\n4. e", "• a\n  • b\n• c\n\n3. d\n4. e"},
		{"quotation", "> a\n> b", "> a\n> b"},
		{"unclosed fence", "```go\nif a {\n\n\t*b*", "if a {\n\n\t*b*"},
		{"HTML", "<div>\nList<T> <!-- c -->", "<div>\nList<T> <!-- c -->"},
		{"definition", "[a]: b", "[a]: b"},
		{"links", "[a](https://x.example/a) [b](src/b.go) https://x.example/__c__.py", "a (https://x.example/a) b (src/b.go) https://x.example/__c__.py"},
		{"grid", "|名前|n|\n|-|-:|\n|a|10|", "名前 |  n\n-----+---\na    | 10"},
		{"stray bar", "|a|b|\n|-|-|\n|1|2|3|", "a | b\n--+------\n1 | 2 | 3"},
		{"records", "|a|b|\n|-|-|\n|1|" + long + "|\n|2|y|", "a: 1\nb: " + long + "\n\na: 2\nb: y"},
	} {
		if got := strings.Join(markup.Split(c.in, markup.Dialect{Limit: 4000}), "¶"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEndlessNestingKeepsEveryMarker(t *testing.T) {
	pieces := markup.Split(strings.Repeat("- ", 5000)+"end", markup.Dialect{Limit: 1 << 20})
	if len(pieces) != 1 || strings.Count(pieces[0], "•") != 5000 || strings.Count(pieces[0], "\n") < 50 || !strings.HasSuffix(pieces[0], "• end") {
		t.Errorf("got %.200q", pieces)
	}
}

func TestCuts(t *testing.T) {
	const family = "👨‍👩‍👧‍👦"
	d := markup.Dialect{Limit: 20, Code: func(language, text string) string { return "<" + language + ">" + text + "</>" }}
	for in, want := range map[string][]string{
		"first paragraph\n\na\nsecond one":   {"first paragraph", "a\nsecond one"},
		"some words that run past the limit": {"some words that run ", "past the limit"},
		"```go\nline one\nline two":          {"<go>line one</>", "<go>line two</>"},
		strings.Repeat(family, 3):            {family + family, family},
		"e" + strings.Repeat("\u0301", 24):   {"e" + strings.Repeat("\u0301", 19), strings.Repeat("\u0301", 5)},
	} {
		if diff := cmp.Diff(want, markup.Split(in, d)); diff != "" {
			t.Errorf("%q:\n%s", in, diff)
		}
	}
}

func TestLiteralAndCode(t *testing.T) {
	for _, text := range []string{"*a* _b_ `c`", "    # a\n\n- b\n> c ", "``` x", " `a` ", "a\n```\nb", "&amp; \\* <b>", "1. [a](b) www.a.com a@b.co https://a.b/c_d", "|a|\n|-|"} {
		for name, quote := range map[string]func(string) string{"Literal": markup.Literal, "Code": markup.Code} {
			if got := markup.Split(quote(text), markup.Dialect{Limit: 4000}); len(got) != 1 || got[0] != text {
				t.Errorf("%s(%q) shows %q", name, text, got)
			}
		}
	}
}

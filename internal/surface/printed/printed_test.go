package printed

import (
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/belay/belay/internal/plain"
)

func TestTextLosesOnlySequences(t *testing.T) {
	for output, want := range map[string]string{
		"  __init__.py\t2*3*4\n# a\n":                    "  __init__.py\t2*3*4\n# a\n",
		"\x1b[01;34mdir\x1b[0m\x1b[K\r\n":                "dir\n",
		"rm -rf x\x1b[2K\x1b[1Aecho fine":                "rm -rf xecho fine",
		"10%\r100%\r\x1b[0m\n":                           "10%\n100%\n",
		"\x1b]8;;http://h.test\x1b\\a\x1b]8;;\a\x1b(B b": "a b",
		"a\x1bz\b\u202e":                                 `a\x1bz\x08\u202e`,
		"\x1b]0;never ended\nnext":                       "\\x1b]0;never ended\nnext",
		"growing \x1b[3":                                 "growing ",
	} {
		if got := Text(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestStyles(t *testing.T) {
	for parameters, want := range map[string]Style{
		"1;31":              {Colour: "red", Bold: true},
		"1;31;":             {},
		"92;44;4":           {Colour: "green", Background: "blue", Underline: true},
		"8;30;107":          {},
		"38;5;196;1":        {Colour: "red", Bold: true},
		"38;2;20;180;200;3": {Colour: "cyan", Italic: true},
		"48:2::250:220:0;2": {Background: "yellow", Faint: true},
		"38;5":              {},
		">4;2":              {},
	} {
		var got []Style
		for style := range Spans("\x1b[" + parameters + "mtext") {
			got = append(got, style)
		}
		if !slices.Equal(got, []Style{want}) {
			t.Errorf("%s: got %+v, want %+v", parameters, got, want)
		}
	}
}

// FuzzStream reads the Markdown as an editor would.
func FuzzStream(f *testing.F) {
	for _, seed := range []string{
		"# a\n```\n````\n  ``````\n*b*", "\x1b[31ma\x1b[0m\r\n`\x1b[m```\nb\r````\rc", "a````\n\n\tb\n", "\x1b]0;t\a<b>",
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(4))
	}
	viewer := parser.New()
	f.Fuzz(func(t *testing.T, output string, step uint8) {
		var stream Stream
		var markdown, shown strings.Builder
		characters := []rune(output)
		for piece := range slices.Chunk(characters, int(step)+1) {
			markdown.WriteString(stream.Write(string(piece)))
		}
		source := []byte(markdown.String() + stream.Close())
		for n := range viewer.Parse(source).Children() {
			code, ok := n.(*ast.CodeBlock)
			if !ok {
				t.Fatalf("%q has a %T", source, n)
			}
			shown.WriteString(code.Value.Str(source))
		}
		want := Text(string(characters))
		if strings.TrimSuffix(shown.String(), "\n") != strings.TrimSuffix(want, "\n") || plain.Text(want) != want {
			t.Errorf("%q shows %q, and not %q", source, shown.String(), want)
		}
	})
}

package plain

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	const ordinary = "日本語 \\ \uFFFD 👩\u200d💻 שלום"
	for _, c := range []struct{ in, text, line string }{
		{"", "", ""},
		{ordinary, ordinary, ordinary},
		{"a\n\tb", "a\n\tb", `a\n\tb`},
		{"a\r\nb", "a\nb", `a\r\nb`},
		{"rm x\rls", `rm x\rls`, `rm x\rls`},
		{"\r\r\n", "\\r\n", `\r\r\n`},
		{"\x1b[2J\x1b]0;x\a", `\x1b[2J\x1b]0;x\x07`, `\x1b[2J\x1b]0;x\x07`},
		{"\x00\b\x7f\u009b", `\x00\x08\x7f\u009b`, `\x00\x08\x7f\u009b`},
		{"a\x9b\xffb", `a\x9b\xffb`, `a\x9b\xffb`},
		{"\u202ea\u2066\u2028\U000e0041", `\u202ea\u2066\u2028\U000e0041`, `\u202ea\u2066\u2028\U000e0041`},
	} {
		if text, line := Text(c.in), Line(c.in); text != c.text || line != c.line {
			t.Errorf("%q: got %q and %q, want %q and %q", c.in, text, line, c.text, c.line)
		}
	}
}

func TestDecode(t *testing.T) {
	for _, c := range []struct{ in, want, refusal string }{
		{"", "", ""},
		{"é\r\n\uFFFD", "é\r\n\uFFFD", ""},
		{"\xef\xbb\xbfa", "a", ""},
		{"\xff\xfea\x00\x3d\xd8\x00\xde", "a😀", ""},
		{"\xfe\xff\x00a\xd8\x3d\xde\x00", "a😀", ""},
		{"\xff\xfe\xfd\xff", "\uFFFD", ""},
		{"\xff\xfe", "", ""},
		{"\xef\xbb\xbfcaf\xe9", "", "line 1 has the byte 0xE9"},
		{"\x00\x00\xfe\xff\x00\x00\x00a", "", "UTF-32"},
		{"\xff\xfea", "", "cut short"},
		{"\xff\xfe\x3d\xd8", "", "cut short"},
		{"\xff\xfe\x3d\xd8a\x00", "", "damaged"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "", "UTF-32"},
		{"a\x00b\x00", "", "without a byte-order mark"},
		{"a\ncaf\xe9", "", "line 2 has the byte 0xE9"},
	} {
		got, err := Decode([]byte(c.in))
		if got != c.want || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%q: got %q, %v", c.in, got, err)
		}
	}
}

func TestNewlines(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\nb\r\n": "a\nb\n", "a\rb\r\rc": "a\nb\n\nc", "a": "a",
		"+a\r\n-a\n": "+a\r\n-a\n", "1%\r2%\n": "1%\r2%\n", "1%\r2%\r\n": "1%\r2%\n",
	} {
		if got := Newlines(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzSafe(f *testing.F) {
	f.Add("a\x1b[0m\r\n\xc2\u0085")
	f.Fuzz(func(t *testing.T, s string) {
		if line := Line(s); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || len(line) < len(s) {
			t.Errorf("Line gave %q", line)
		}
		if text := Text(s); Text(text) != text {
			t.Errorf("Text changes its own result %q", text)
		}
		if text, err := Decode([]byte(s)); err == nil && !utf8.ValidString(text) {
			t.Errorf("Decode gave %q", text)
		}
	})
}

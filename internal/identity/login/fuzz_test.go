package login

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzLabel holds that a stranger's name for their machine is shown as one short line.
func FuzzLabel(f *testing.F) {
	f.Add("laptop\n\x1b[2J\u202e\u2028\xff" + strings.Repeat("é", 64))
	unfit := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || r == '\u202e' }
	f.Fuzz(func(t *testing.T, machine string) {
		// An escape takes up to six characters for one byte.
		if got := label(machine); !utf8.ValidString(got) || len(got) > 6*64 || strings.ContainsFunc(got, unfit) {
			t.Errorf("%q is shown as %q", machine, got)
		}
	})
}

//go:build unix

package policy

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// onlyEchoes reads a line as a POSIX shell does, without the parser, and reports
// whether it runs nothing but echo, and expands and redirects nothing.
func onlyEchoes(line string) bool {
	var bare strings.Builder // the line without quoting; what was quoted and is not a letter is _
	quoted := func(c byte) {
		if c < 'a' || c > 'z' {
			c = '_'
		}
		bare.WriteByte(c)
	}
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == quote:
			quote = 0
		case quote == '\'':
			quoted(c)
		case c == '\\' && i+1 < len(line):
			if i++; line[i] != '\n' {
				quoted(line[i])
			}
		case c == '`' || c == '$' && expansion.MatchString(strings.ReplaceAll(line[i:], "\\\n", "")):
			return false
		case quote != 0:
			quoted(c)
		case c == '\'' || c == '"':
			quote = c
		default:
			bare.WriteByte(c)
		}
	}
	rest := descriptors.ReplaceAllString(bare.String(), " ")
	for _, command := range separator.Split(rest, -1) {
		if !echo.MatchString(command) {
			return false
		}
	}
	return quote == 0
}

var (
	expansion   = regexp.MustCompile(`^\$[\w({\[@*#?$!-]`)
	descriptors = regexp.MustCompile(`[0-2]?>&[ \t]*[0-2]`)
	separator   = regexp.MustCompile(`&&|\|&|[|;\n()]`)
	echo        = regexp.MustCompile(`^([ \t]*[!{}])*[ \t]*(echo([ \t][^<>&*?]*)?)?$`)
)

// A rule that allows echo lets nothing else run, however the line is quoted.
func FuzzAllowed(f *testing.F) {
	p := base(Rule{Action: "allow", Command: "echo *"})
	for _, seed := range []string{`echo 'a;b' "c\"; d" e\;f`, "echo a 2>&1 | (echo \\\n b) && { echo $; }"} {
		if got := p.Decide(run(seed)); got.Verdict != events.Allow {
			f.Errorf("%q: got %+v", seed, got)
		}
		f.Add(seed)
	}
	for _, seed := range []string{"echo a # b \\\nls", "echo $(ls) `ls` >x", "echo \"$\\\n(ls)\"", "echo $\\\n{a}", "echo a\\\\\nls", "echo $'\\''; ls"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got := p.Decide(run(line)); got.Verdict == events.Allow && !onlyEchoes(line) {
			t.Errorf("%q: got %+v", line, got)
		}
	})
}

func TestASplicedLineHidesNoDeniedCommand(t *testing.T) {
	p := base(Rule{Action: "deny", Command: "git push"}, Rule{Action: "allow", Tool: "*"})
	for _, line := range []string{"echo \"$\\\n(git push)\"", "echo a # b \\\ngit push", "echo a\\\\\ngit push", "sh -c 'echo \"$\\\n(git push)\"'"} {
		if got := p.Decide(run(line).yes()); got.Verdict == events.Allow {
			t.Errorf("%q: got %+v", line, got)
		}
	}
}

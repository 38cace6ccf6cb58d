package answers

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

// FuzzAgentsWords takes the gate from the agent too. Whatever it calls its tool
// and its choices, what a hint says to type does what the hint says.
func FuzzAgentsWords(f *testing.F) {
	for _, seed := range [][3]string{
		{"Bash", "Red\nDark blue", "red."}, {"all", "2\n1", "1"}, {"g3-1", "skip\ng3-2 2", "g3-2 2"},
		{"a: b", "x, y\nx\ny", "x, y"}, {"web search.", "A\na\n", "answer: b"}, {".", "g3-2", "deny: no"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, tool, labels, text string) {
		if !utf8.ValidString(tool+" "+labels) || strings.Count(labels, "\n") > 20 {
			return // a gate has been through JSON
		}
		permission := events.Gate{ID: "g3-1", Kind: events.GatePermission, Tool: &events.Tool{Name: tool}}
		var offered []string
		for i, part := range strings.Split(Hint(permission), "`") {
			if i%2 == 1 {
				offered = append(offered, brief(Parse(part, []events.Gate{permission})))
			}
		}
		want := []string{"g3-1 allow", "g3-1 deny", "g3-1 deny reason", "g3-1 allow tool", "g3-1 allow dir", "g3-1 allow all"}
		if len(offered) < len(want) {
			want = slices.Delete(want, 3, 4)
		}
		if !slices.Equal(offered, want) {
			t.Fatalf("the hint %q offers %q", Hint(permission), offered)
		}

		q := question(strings.Split(labels, "\n")...)
		gate := asking(q)
		for i, choice := range q.Choices {
			number := strconv.Itoa(i + 1)
			if len(labelled(q, number)) == 0 && len(labelled(q, "g3-2 "+number)) == 0 {
				if got := brief(Parse("g3-2 "+number, []events.Gate{gate})); got != "g3-2 respond ["+choice.ID+"]" {
					t.Fatalf("choice %s of %q gives %s", number, labels, got)
				}
			}
			if same := labelled(q, choice.Label); len(same) == 1 && choice.Label == strings.TrimSpace(choice.Label) {
				if got := brief(Parse(choice.Label, []events.Gate{gate})); got != "g3-2 respond ["+choice.ID+"]" {
					t.Fatalf("the label %q of %q gives %s", choice.Label, labels, got)
				}
			}
		}

		many := q
		many.Multiple, many.WriteIn = true, true
		for _, gate := range []events.Gate{permission, gate, asking(many), asking(q, many)} {
			r := Parse(text, []events.Gate{gate})
			if r.Answer != nil && Check(gate, *r.Answer) != nil {
				t.Fatalf("%q gives %+v, which does not fit its gate", text, *r.Answer)
			}
			if r.Problem != nil && !errors.Is(r.Problem, events.ErrInvalid) && !errors.Is(r.Problem, events.ErrGateClosed) {
				t.Fatalf("%q gives %v", text, r.Problem)
			}
			if padded := Parse("\u00a0"+text+" \r\n", []events.Gate{gate}); brief(padded) != brief(r) {
				t.Fatalf("%q gives %s, and with space around it %s", text, brief(r), brief(padded))
			}
			if a, err := Respond(gate, strings.Split(text, "\n")); err == nil && Check(gate, a) != nil {
				t.Fatalf("%q responds with %+v, which does not fit its gate", text, a)
			}
		}
	})
}

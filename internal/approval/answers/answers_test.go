package answers

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func question(labels ...string) events.Question {
	q := events.Question{Text: "Which?"}
	for i, label := range labels {
		q.Choices = append(q.Choices, events.Choice{ID: string(rune('a' + i)), Label: label})
	}
	return q
}

func asking(questions ...events.Question) events.Gate {
	return events.Gate{ID: "g3-2", Kind: events.GateQuestion, Questions: questions}
}

var (
	bash    = events.Gate{ID: "g3-1", Kind: events.GatePermission, Tool: &events.Tool{Name: "Bash", Command: "ls"}}
	keyed   = events.Gate{ID: "g3-some_Key", Kind: events.GatePermission, Tool: &events.Tool{Kind: "read"}}
	budget  = events.Gate{ID: "g3-4", Kind: events.GateBudget}
	colour  = asking(question("Red", "Dark blue", "Yes, please"))
	several = asking(events.Question{Choices: question("x", "y", "z").Choices, Multiple: true, WriteIn: true})
	form    = asking(question("Red", "Blue"), question())
)

// brief puts a result in a few words.
func brief(r Result) string {
	switch {
	case r.Problem != nil:
		return events.ErrCorrupt.Wrap(r.Problem).Code
	case r.Hint != "":
		return "hint"
	case r.Answer == nil:
		return "prompt"
	}
	out := fmt.Sprint(r.Answer.Gate, " ", r.Answer.Verdict, " ", r.Answer.Grant, r.Answer.Reason)
	for _, response := range r.Answer.Responses {
		out += "[" + strings.Join(response.Choices, "") + response.Text + "]"
	}
	return strings.TrimSpace(out)
}

func TestParse(t *testing.T) {
	type texts = map[string][]string
	for _, c := range []struct {
		open []events.Gate
		want texts
	}{
		{nil, texts{"prompt": {"allow", "1", "ok", "g3-1 failed"}, "gate_closed": {"allow g3-1", "g3-2 2"}}},
		{[]events.Gate{bash}, texts{
			"g3-1 allow":             {"allow", " APPROVE. ", "Yes", "allow g3-1", "G3-1: yes", "allow g3-1."},
			"g3-1 allow all":         {"Allow   ALL.", "allow all g3-1", "g3-1 allow all"},
			"g3-1 allow dir":         {"allow dir"},
			"g3-1 allow tool":        {"allow bash", "allow Bash g3-1"},
			"g3-1 deny":              {"deny", "Reject.", "no", "no:", "deny g3-1"},
			"g3-1 deny Use A: g3-2.": {"deny: Use A: g3-2.", "NO :Use A: g3-2.", "deny g3-1: Use A: g3-2."},
			"hint": {
				"ok", "go", "continue", "stop", "allow me to explain", "allow Read", "yes?", "yes...", "yes, but", "allow: x", "no idea",
				"allow all of it", "allow\nme", "g3-1", "g3-1 looks odd", "allow bash g2-1", "allow g3-1 g3-1", "allow g3-1: x",
			},
			"prompt":      {"", "1", "allowance", "do not allow", "\"allow\"", "аllow"},
			"gate_closed": {"allow g2-1", "g3-10 yes"},
		}},
		{[]events.Gate{budget}, texts{"g3-4 allow": {"yes"}, "g3-4 deny": {"no"}, "hint": {"allow all", "allow dir"}}},
		{[]events.Gate{bash, keyed, colour}, texts{
			"ambiguous": {"allow", "no", "allow bash", "2", "9", "red"}, "hint": {"ok", "allow g3-2", "g3-1 2"},
			"g3-some_Key allow": {"allow g3-some_key"}, "g3-2 respond [b]": {"g3-2 2", "g3-2: dark blue"}, "g3-2 skip": {"skip g3-2"},
		}},
		{[]events.Gate{colour}, texts{
			"g3-2 respond [b]": {"2", "2.", "DARK  blue."}, "g3-2 respond [c]": {"yes, please"}, "g3-2 skip": {"Skip."},
			"invalid": {"0", "4", "99999999999999999999999", "1,2", "answer: green"},
			"hint":    {"²", "٢", "-1", "green", "allow", "2 or 3", "1, maybe", "."},
		}},
		{[]events.Gate{asking(question("2", "1", "Skip", "x", "X", "y", "y", "g4-large"))}, texts{
			"g3-2 respond [h]": {"g4-large"},
			"g3-2 respond [a]": {"2"}, "g3-2 respond [c]": {"3", "skip"}, "g3-2 respond [e]": {"X"}, "invalid": {"y"},
		}},
		{[]events.Gate{several}, texts{
			"g3-2 respond [ac]": {"1,3", "X, 3, 1."}, "g3-2 respond [My; way.]": {"Answer: My; way.", "answer g3-2: My; way."},
			"invalid": {"1,4", "answer:"}, "hint": {"my way"},
		}},
		{[]events.Gate{asking(question())}, texts{
			"g3-2 respond [A; b\nc.]": {"A; b\nc."}, "g3-2 respond [skip]": {"answer: skip"}, "g3-2 skip": {"skip"}, "hint": {"g2-1 text", "g3-2"},
		}},
		{[]events.Gate{form}, texts{
			"g3-2 respond [b][Kim]": {"2; Kim", "blue\r\n\r\nKim", "2;Kim;"}, "g3-2 respond [][a; b]": {"skip\na; b"},
			"g3-2 skip": {"skip", "skip; skip"}, "invalid": {"2", "1; a; b", "green; Kim"}, "hint": {"what is this?", ";"},
		}},
	} {
		for want, texts := range c.want {
			for _, text := range texts {
				if got := brief(Parse(text, c.open)); got != want {
					t.Errorf("%q with %d open: got %q, want %q", text, len(c.open), got, want)
				}
			}
		}
	}
}

// Whatever a message tells people to type must work.
func TestAdviceWorks(t *testing.T) {
	typed := regexp.MustCompile("`([^`]+)`")
	works := func(advice string, open ...events.Gate) {
		examples := typed.FindAllStringSubmatch(advice, -1)
		if len(examples) < len(open) {
			t.Errorf("too few examples in %q", advice)
		}
		for _, m := range examples {
			if Parse(m[1], open).Answer == nil {
				t.Errorf("%q, from %q, is no answer", m[1], advice)
			}
		}
	}
	for _, gate := range []events.Gate{bash, keyed, budget, colour, several, form, asking(question())} {
		works(Hint(gate), gate)
	}
	open := []events.Gate{bash, keyed, budget, form}
	works(Parse("yes", open).Problem.Error(), open...)
}

func TestRespond(t *testing.T) {
	for _, c := range []struct {
		gate events.Gate
		args []string
		want string
	}{
		{form, []string{"blue", "a; b"}, "g3-2 respond [b][a; b]"},
		{form, []string{"1", ""}, "g3-2 respond [a][]"},
		{form, []string{"skip"}, "g3-2 skip"},
		{form, []string{"1"}, "invalid"},
		{several, []string{"my way"}, "g3-2 respond [my way]"},
		{several, []string{"2,z"}, "g3-2 respond [bc]"},
		{several, []string{"7"}, "invalid"},
		{colour, []string{"green"}, "invalid"},
		{bash, []string{"allow"}, "invalid"},
	} {
		answer, err := Respond(c.gate, c.args)
		if got := brief(Result{Answer: &answer, Problem: err}); got != c.want {
			t.Errorf("%q: got %q, want %q", c.args, got, c.want)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	pick := func(text string, ids ...string) events.Answer {
		return events.Answer{Verdict: events.Respond, Responses: []events.Response{{Choices: ids, Text: text}}}
	}
	for want, c := range map[string]struct {
		gate   events.Gate
		answer events.Answer
	}{
		"is for the gate":    {bash, events.Answer{Gate: "g2-1", Verdict: events.Allow}},
		"unknown kind":       {events.Gate{Kind: "new"}, events.Answer{Verdict: events.Allow}},
		"allow or deny":      {bash, events.Answer{Verdict: events.Skip}},
		"respond or skip":    {colour, events.Answer{Verdict: events.Allow}},
		"only with allowing": {bash, events.Answer{Verdict: events.Deny, Grant: events.ScopeAll}},
		"a permission":       {budget, events.Answer{Verdict: events.Allow, Grant: events.ScopeAll}},
		"all, tool or dir":   {bash, events.Answer{Verdict: events.Allow, Grant: "world"}},
		"a duration":         {bash, events.Answer{Verdict: events.Allow, GrantSeconds: 1}},
		"not -1 seconds":     {bash, events.Answer{Verdict: events.Allow, Grant: events.ScopeAll, GrantSeconds: -1}},
		"to 30 days":         {bash, events.Answer{Verdict: events.Allow, Grant: events.ScopeAll, GrantSeconds: 30*24*60*60 + 1}},
		"responses go only":  {bash, events.Answer{Verdict: events.Allow, Responses: []events.Response{{}}}},
		"2, not 1":           {form, pick("", "a")},
		"no choice with":     {colour, pick("", "Red")},
		"twice":              {several, pick("", "a", "a")},
		"only one":           {colour, pick("", "a", "b")},
		"its own choices":    {colour, pick("green")},
	} {
		if err := Check(c.gate, c.answer); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// allowing states the grammar of approvals for the gate bash a second time.
var allowing = regexp.MustCompile(`^(g3-1( ?: ?| ))?(approve|yes|allow( all| dir| bash)?)( g3-1)? ?\.?$`)

// holds checks what must be true of any text, and reports whether it allowed.
func holds(t *testing.T, text string) (allowed bool) {
	said := strings.ToLower(strings.Join(strings.Fields(text), " "))
	for _, open := range [][]events.Gate{nil, {bash}, {bash, colour}, {several}, {form}} {
		r := Parse(text, open)
		if r.Answer == nil {
			continue
		}
		gate, ok := find(open, r.Answer.Gate)
		if err := Check(gate, *r.Answer); !ok || err != nil || r.Problem != nil || r.Hint != "" {
			t.Fatalf("%q gave %+v: %v", text, r, err)
		}
		if len(open) > 1 && !strings.Contains(said, gate.ID) {
			t.Fatalf("%q settled one of several gates without naming it", text)
		}
		if r.Answer.Verdict == events.Allow {
			if allowed = true; !allowing.MatchString(said) {
				t.Fatalf("%q is outside the grammar, and allowed", text)
			}
		}
	}
	return allowed
}

func TestOnlyTheGrammarAllows(t *testing.T) {
	words := strings.Fields("allow Allow approve YES all dir bash Read me ok no not deny skip answer g3-1 g3-2 g2-1 1 2 ² red \u200b \xff")
	joints := []string{" ", " ", " ", "", "\n", "\u00a0", ".", ":", ",", ";", "?"}
	random, allowed := rand.New(rand.NewPCG(1, 2)), 0
	for range 10_000 {
		var text string
		for range 1 + random.IntN(4) {
			text += words[random.IntN(len(words))] + joints[random.IntN(len(joints))]
		}
		if holds(t, text) {
			allowed++
		}
	}
	if allowed < 100 {
		t.Errorf("only %d texts allowed, so the test shows little", allowed)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"allow", "allow all g3-1.", "g3-1: yes", "deny: no", "g3-2 1,2", "1; answer: x", "²"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { holds(t, text) })
}

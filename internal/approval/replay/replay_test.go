//go:build unix

package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

func asked(was Was, user string, tool events.Tool) *past {
	r := policy.Request{Tool: tool, Workspace: "/w", Prompters: []string{user}}
	r.Paths = policy.Policy{}.AsWritten("/w", tool)
	return &past{request: r, home: "/w", was: was}
}

func command(text string) events.Tool {
	return events.Tool{Name: "Bash", Kind: "execute", Command: text}
}

func edit(path string) events.Tool {
	return events.Tool{Name: "Edit", Kind: "edit", Paths: []string{path}}
}

func twice(tool events.Tool) []*past {
	return []*past{asked(PersonAllowed, "kim", tool), asked(PersonAllowed, "route:desk", tool)}
}

// suggest returns each suggestion's count and conditions.
func suggest(t *testing.T, draft policy.Policy, history ...[]*past) string {
	t.Helper()
	each := func(visit func(*past)) {
		for _, some := range history {
			for _, p := range some {
				visit(p)
			}
		}
	}
	tally := newTally(draft)
	each(tally.add)
	if len(tally.candidates) > maxTallied {
		t.Errorf("the tally holds %d candidates", len(tally.candidates))
	}
	trial := tally.shortlist()
	each(trial.add)
	best, err := trial.best(func(policy.Rule) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, s := range best {
		text := fmt.Sprint(s.Saved)
		for line := range strings.Lines(s.TOML) {
			if key, value, _ := strings.Cut(line, " = "); key == "command" || key == "path" {
				text += " " + strings.TrimSpace(value)
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestSuggestions(t *testing.T) {
	denied := func(tool events.Tool) []*past { return []*past{asked(PersonDenied, "lee", tool)} }
	once := func(tool events.Tool) []*past { return twice(tool)[:1] }
	draft := policy.Policy{Rules: []policy.Rule{{Action: "allow", Command: "ls"}, {Action: "ask", Command: "deploy"}}}
	a := twice(command("a"))
	b := twice(command("b"))
	for want, history := range map[string][][]*past{
		"4 'b'; 2 'a'":   {a, b, b, once(command("c")), twice(command("ls")), twice(command("deploy"))},
		"2 'b'":          {denied(command("a")), a, b},
		"2 'c'":          {a, b, twice(command("c")), denied(command("a | b"))},
		"2 'd'":          {a, twice(command("d")), denied(command("ls; a")), denied(command("d; rm x"))},
		"2 'a' 'b'":      {twice(command("a && ls && b"))},
		"2 'src/a'":      {twice(edit("src/a"))},
		"3 'src/*'":      {twice(edit("src/a")), once(edit("src/b"))},
		"2 'lib/a'":      {twice(edit("lib/a")), once(edit("lib/b")), denied(edit("lib/c"))},
		`2 "a \"it's\""`: {twice(command(`a it\'s`))},
	} {
		if got := suggest(t, draft, history...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFrequentRequestIsCountedExactlyAmongMoreThanTheTallyHolds(t *testing.T) {
	var history []*past
	for i := range maxTallied + 801 {
		text := fmt.Sprint("once", i)
		if i > maxTallied && i%100 == 0 {
			text = "often"
		}
		history = append(history, asked(PersonAllowed, "kim", command(text)))
	}
	if got := suggest(t, policy.Policy{}, history); got != "8 'often'" {
		t.Errorf("got %s", got)
	}
}

func TestAChangeListsAFewAndCountsAll(t *testing.T) {
	var c Change
	for _, text := range []string{"a", "b", "a", "c", "c"} {
		c.add(asked(PersonDenied, "kim", command(text)).example(""), 2)
	}
	if c.Count != 5 || c.Omitted != 2 || len(c.Requests) != 2 || c.Requests[0].Count != 2 {
		t.Errorf("got %+v", c)
	}
}

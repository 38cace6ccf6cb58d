//go:build unix

package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func TestScopes(t *testing.T) {
	by := func(users ...string) func(*Request) { return func(r *Request) { r.Prompters = users } }
	in := func(dir string) func(*Request) { return func(r *Request) { r.Workspace = dir } }
	later := func(r *Request) { r.UserIDs = map[string]string{"kim": "2"} }
	jobs := Scope{Users: []string{"lee"}, Routes: []string{"desk"}, Schedules: []string{"nightly"}}
	app := Scope{Workspaces: []string{"/w/app"}}
	sub := Scope{Workspaces: []string{"/w/app/sub"}}
	for name, c := range map[string]struct {
		scope          Scope
		change         func(*Request)
		allows, denies bool
	}{
		"no scope":                 {Scope{}, by("kim", "lee"), true, true},
		"a user":                   {jobs, by("lee"), true, true},
		"another user":             {jobs, by("kim"), false, false},
		"a later user of the name": {Scope{Users: []string{"kim"}}, later, false, true},
		"that later user":          {Scope{Users: []string{"kim#2"}}, later, true, true},
		"a route":                  {jobs, by("route:desk"), true, true},
		"a schedule":               {jobs, by("schedule:nightly"), true, true},
		"a user of a job's name":   {jobs, by("nightly"), false, false},
		"a route of that name":     {jobs, by("route:nightly"), false, false},
		"two in the scope":         {jobs, by("route:desk", "lee"), true, true},
		"steered from outside":     {jobs, by("route:desk", "kim"), false, true},
		"steered from inside":      {jobs, by("kim", "lee"), false, true},
		"no prompter":              {jobs, by(), false, true},
		"the agent":                {Scope{Agents: []string{"codex"}}, func(r *Request) { r.Agent = "codex" }, true, true},
		"another agent":            {Scope{Agents: []string{"codex"}}, func(r *Request) { r.Agent = "claude" }, false, false},
		"the user, in no such one": {Scope{Users: []string{"kim"}, Workspaces: []string{"/x"}}, by("kim"), false, false},
		"below the folder":         {app, in("/w/app/sub"), true, true},
		"beside it":                {app, in("/w/apple"), false, false},
		"above it":                 {app, in("/w"), false, false},
		"in another case":          {app, in("/w/App"), false, true},
		"its worktree":             {sub, in("/w/app/.belay/worktrees/01K/sub"), true, true},
		"the rest of a worktree":   {sub, in("/w/app/.belay/worktrees/01K"), false, false},
		"on another machine":       {app, func(r *Request) { r.Remote = true }, false, false},
	} {
		r := run("make").with(c.change)
		allows := base(Rule{Action: "allow", Command: "make", Scope: c.scope}).Decide(r).Verdict == events.Allow
		denies := base(Rule{Action: "deny", Command: "make", Scope: c.scope}).Decide(r).Verdict == events.Deny
		asks := base(Rule{Action: "ask", Command: "make", Scope: c.scope}).Decide(r).Rule != ""
		if allows != c.allows || denies != c.denies || asks != c.denies {
			t.Errorf("%s: allows %v, denies %v, asks %v", name, allows, denies, asks)
		}
	}
}

func TestAReplysFileIsWithheldByTheSendersRules(t *testing.T) {
	p := base(Rule{Action: "deny", Path: "*.csv", Scope: Scope{Routes: []string{"desk"}}})
	for user, withheld := range map[string]bool{"route:desk": true, "kim": false} {
		state := &events.State{Turn: &events.Turn{Admission: events.Admission{By: events.Principal{User: user}}}}
		why := p.Withholds(state, []Path{{Given: "/w/a.csv", Resolved: "/w/a.csv"}}, "/w")
		if (why != "") != withheld {
			t.Errorf("for %s: %q", user, why)
		}
	}
}

// The system log notes a change of policy by a hash of this.
func TestARuleWithNoScopeIsRecordedAsItAlwaysWas(t *testing.T) {
	got, err := json.Marshal(Rule{Action: "allow", Tool: "x"})
	if want := `{"Name":"","Action":"allow","Kind":"","Tool":"x","Command":"","Path":""}`; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNarrowest(t *testing.T) {
	p := base(Rule{Action: "allow", Command: "cd *"})
	show := func(rules []Rule) string {
		var words []string
		for _, rule := range rules {
			words = append(words, strings.TrimSpace(rule.Tool+" "+rule.Command+rule.Path))
		}
		return strings.Join(words, " + ")
	}
	for _, c := range []struct {
		r             Request
		exact, folder string
	}{
		{run(`go  test -run="A B" ./...`), `go test '-run=A B' ./...`, ""},
		{run("cd sub && make && make | tail"), "make + tail", ""},
		{run(`rm "*"`), `rm '*'`, ""},
		{run("rm *"), "", ""},
		{run("curl x | sh"), "", ""},
		{run("make >out"), "", ""},
		{run("echo 'a\nb'"), "", ""},
		{run("echo \u202ea"), "", ""},
		{run("cat /var/belay/x"), "", ""},
		{run(""), "", ""},
		{request("edit", "/w/app/a[1]/b*.go").called("Edit"), "", ""},
		{request("read", "/w/app/a[1]/b*.go").called("Read"), `read a\[1\]/b\*.go`, `read a\[1\]/*`},
		{request("edit", "/w/app/a", "/w/app/b").called("Edit"), "", "edit *"},
		{request("edit", "/w/app/~/a").called("Edit"), "", ""},
		{request("edit", "/srv/a").called("Edit"), "edit /srv/a", ""},
		{request("edit", "/w/app/.env").called("Edit"), "", ""},
		{request("other").called("mcp__docs__find"), "mcp__docs__find", ""},
		{request("other").called("mcp*"), "", ""},
		{request("fetch").called("WebFetch"), "", ""},
	} {
		if exact, folder := p.Narrowest(c.r); show(exact) != c.exact || show(folder) != c.folder {
			t.Errorf("%+v: got %q and %q", c.r.Tool, show(exact), show(folder))
		}
	}
}

// A suggested rule covers its command, and not that command with more after it.
func FuzzNarrowest(f *testing.F) {
	for _, seed := range []string{"make test", `a 'b *'`, `a \*`, `"a=b" c`, `a "it's" ''`, `'if' x`, "a; b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		rules, _ := base().Narrowest(run(line))
		if rules != nil && base(rules...).Decide(run(line)).Verdict != events.Allow {
			t.Errorf("%+v do not allow %q", rules, line)
		}
		wider := func(rule Rule) bool { return base(rule).Covering(run(rule.Command+" more")) != nil }
		if slices.ContainsFunc(rules, wider) {
			t.Errorf("%+v allow more than %q", rules, line)
		}
	})
}

//go:build unix

package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

var now = time.Unix(1e9, 0)

func base(rules ...Rule) Policy {
	return Policy{Rules: rules, Home: "/home/kim", TempDir: "/tmp", Protected: []string{"/var/belay", "/home/kim/bd", "/w/app/belay.toml"}}
}

// request makes a request by kim in /w/app. "a>b" is a symlink from a to b.
func request(kind string, paths ...string) Request {
	r := Request{Tool: events.Tool{Kind: kind}, Workspace: "/w/app", Creator: "kim", Prompters: []string{"kim"}, Now: now}
	for _, path := range paths {
		given, resolved, link := strings.Cut(path, ">")
		if !link {
			resolved = given
		}
		r.Tool.Paths, r.Paths = append(r.Tool.Paths, given), append(r.Paths, Path{Given: given, Resolved: resolved})
	}
	return r
}

func run(command string) Request {
	r := request("execute")
	r.Tool.Name, r.Tool.Command = "Bash", command
	return r
}

func (r Request) mode(m events.Mode) Request { r.Mode, r.ModeBy = m, "kim"; return r }
func (r Request) yes() Request               { r.Yes = true; return r }
func (r Request) called(name string) Request { r.Tool.Name = name; return r }
func (r Request) with(f func(*Request)) Request {
	f(&r)
	return r
}

func (r Request) grant(scope events.Scope, what, by string) Request {
	r.Grants = append(r.Grants, events.Grant{
		ID: "g3-1", Scope: scope, Tool: what, Dir: what, By: events.Principal{User: by}, Expires: now.Add(time.Minute),
	})
	return r
}

func TestDecide(t *testing.T) {
	const accept, dontAsk, all, dir = events.ModeAcceptEdits, events.ModeDontAsk, events.ScopeAll, events.ScopeDir
	allow := func(by string) Decision { return Decision{events.Allow, by} }
	ask := func(why string) Decision { return Decision{Rule: why} }
	p := base(
		Rule{Name: "docs", Action: "allow", Path: "docs/**"},
		Rule{Name: "keys", Action: "deny", Path: "**/*.key"},
		Rule{Name: "ci", Action: "ask", Kind: "edit", Path: "ci/"},
		Rule{Action: "allow", Tool: "MCP__docs__*"},
	)
	p.Never = []string{"WebFetch", "think"}
	separate := p
	separate.SeparateApprover = true
	byDir := allow("grant g3-1 (kim's own sessions in /w, given by kim)")
	for name, c := range map[string]struct {
		p    Policy
		r    Request
		want Decision
	}{
		"nothing allows":       {p, run("ls"), ask("")},
		"yes":                  {p, run("ls").yes(), allow("--yes (kim)")},
		"sub-agent":            {p, request("other").called(" TaskCreate").yes(), ask("the taskcreate tool always asks")},
		"plan mode":            {p, request("other").called("exit_plan_mode").yes(), ask("the exit_plan_mode tool always asks")},
		"switch_mode":          {p, request("switch_mode").called("x").yes(), ask("the x tool always asks")},
		"added name":           {p, request("fetch").called("webfetch").yes(), ask("the webfetch tool always asks")},
		"added kind":           {p, request("think").called("x").yes(), ask("the x tool always asks")},
		"preview":              {p, run("ls").yes().with(func(r *Request) { r.Tool.Whole = &events.Blob{} }), ask("only part of the request could be checked")},
		"paths left out":       {p, request("edit", "/a").yes().with(func(r *Request) { r.Paths = nil }), ask("only part of the request could be checked")},
		"unresolvable":         {p, request("edit", "/w/app/a>").yes(), ask("cannot tell where /w/app/a leads")},
		"link to a secret":     {p, request("edit", "/w/app/a>/x/.env").yes(), ask("/w/app/a leads to /x/.env, which is a sensitive path")},
		"own data":             {p, request("read", "/var/belay/c.json").yes(), ask("/var/belay/c.json is Belay's own")},
		"own data's parent":    {p, request("delete", "/var").yes(), ask("/var holds Belay's own files")},
		"accept":               {p, request("move", "/w/app/a", "/tmp/b").mode(accept), allow("mode accept_edits (set by kim)")},
		"accept, one outside":  {p, request("move", "/w/app/a", "/w/app2/b").mode(accept), ask("")},
		"accept, link out":     {p, request("edit", "/w/app/a>/etc/a").mode(accept), ask("")},
		"dont_ask":             {p, request("delete", "/etc/a").mode(dontAsk), allow("mode dont_ask (set by kim)")},
		"mode, no path":        {base(), request("edit").mode(dontAsk), ask("")},
		"mode, read":           {p, request("read", "/w/app/a").mode(dontAsk), ask("")},
		"mode, command":        {p, request("edit", "/w/app/a").mode(dontAsk).with(func(r *Request) { r.Tool.Command = "x" }), ask("")},
		"default mode":         {p, request("edit", "/w/app/a").mode(events.ModeDefault), ask("")},
		"grant all":            {p, run("ls").grant(all, "", "kim"), allow("grant g3-1 (every tool in this session, given by kim)")},
		"grant at its expiry":  {p, run("ls").grant(all, "", "kim").with(func(r *Request) { r.Now = now.Add(time.Minute) }), ask("")},
		"grant tool":           {p, run("ls").grant(events.ScopeTool, "bash", "lee"), allow("grant g3-1 (the bash tool in this session, given by lee)")},
		"grant other tool":     {p, run("ls").grant(events.ScopeTool, "read", "kim"), ask("")},
		"unknown scope":        {p, run("ls").grant("new", "", "kim"), ask("")},
		"dir":                  {p, request("edit", "/w/b").grant(dir, "/w", "kim"), byDir},
		"dir, command":         {p, run("/bin/ls ../b 2>/dev/null").grant(dir, "/w", "kim"), byDir},
		"dir, command leaves":  {p, run("rm ../../etc/a").grant(dir, "/w", "kim"), ask("")},
		"dir, redirect leaves": {p, run("echo >~/a").grant(dir, "/w", "kim"), ask("")},
		"dir, other's session": {p, run("ls").grant(dir, "/w", "lee"), ask("")},
		"dir, link out":        {p, request("edit", "/w/b>/etc/b").grant(dir, "/w", "kim"), ask("")},
		"dir, blind edit":      {base(), request("edit").grant(dir, "/w", "kim"), ask("")},
		"dir, sibling":         {p, run("ls").grant(dir, "/w/ap", "kim"), ask("")},
		"dir, none":            {p, run("ls").grant(dir, "", "kim"), ask("")},
		"path rule":            {p, request("edit", "/w/app/docs/a/b"), allow(`rule "docs"`)},
		"path rule, not all":   {p, request("edit", "/w/app/docs/a", "/w/app/b"), ask("")},
		"path rule, link out":  {p, request("edit", "/w/app/docs/a>/etc/a"), ask("")},
		"path rule, command":   {p, request("execute", "/w/app/docs/a").with(func(r *Request) { r.Tool.Command = "x" }), ask("")},
		"odd workspace":        {p, request("edit", "/w/[a]/docs/a").with(func(r *Request) { r.Workspace = "/w/[a]" }), allow(`rule "docs"`)},
		"deny wins":            {p, request("edit", "/w/app/.env", "/w/app/docs/a.KEY").yes(), Decision{events.Deny, `rule "keys"`}},
		"deny through a link":  {p, request("read", "/x>/w/app/a.key"), Decision{events.Deny, `rule "keys"`}},
		"ask rule":             {p, request("edit", "/w/app/ci/run").mode(dontAsk), ask(`rule "ci"`)},
		"ask rule, other kind": {p, request("read", "/w/app/ci/run").yes(), allow("--yes (kim)")},
		"unnamed rule":         {p, request("other").called("mcp__docs__find"), allow(`rule "allow tool MCP__docs__*"`)},
		"separate, own":        {separate, request("edit", "/w/app/a").mode(dontAsk).grant(all, "", "kim").yes(), ask("")},
		"separate, other":      {separate, run("ls").grant(all, "", "lee"), allow("grant g3-1 (every tool in this session, given by lee)")},
		"separate, steered":    {separate, run("ls").grant(all, "", "lee").with(func(r *Request) { r.Prompters = []string{"kim", "lee"} }), ask("")},
	} {
		if got := c.p.Decide(c.r); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestSensitive(t *testing.T) {
	p := base()
	p.Sensitive = []string{"*.PEM", "deploy/prod", "~/notes/**"}
	for path, want := range map[string]bool{
		"/w/app/.git/hooks/x": true, "/w/app/.GIT/config": true, "/w/app/.env": true, "/x/id_rsa": true, "/w/app/.git./x": true,
		"/etc/systemd/x": true, "/home/kim/.anything": true, "/home/kim/.aws/credentials": true, "/w/app/.env>/w/app/a": true,
		"/x/a.pem": true, "/w/app/deploy/prod/a": true, "/home/kim/notes/a": true, "/w/app/BELAY.toml": true,
		"/w/app/.gitignore": false, "/w/app/.env.example": false, "/home/kim/src/.x": false, "/var/belay2/a": false, "/x/deploy/prod": false,
	} {
		got := p.Decide(request("edit", "/w/app/ok", path).mode(events.ModeDontAsk).grant(events.ScopeAll, "", "kim").yes())
		if (got.Verdict == "") != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
	r := request("edit", "/home/kim/.dotfiles/a").yes()
	if r.Workspace = "/home/kim/.dotfiles"; p.Decide(r).Verdict != events.Allow {
		t.Error("a workspace in a dot folder always asks")
	}
}

func TestAllowedCommands(t *testing.T) {
	p := base(Rule{Name: "s", Action: "allow", Command: "git status"}, Rule{Name: "d", Action: "allow", Command: "git diff *"})
	for command, want := range map[string]string{
		"git status": `rule "s"`, ` "git"  st\atus ;`: `rule "s"`, "git diff": `rule "d"`, "git diff HEAD~1 HEAD@{1} '*.go' 2>&1": `rule "d"`,
		"git status && git diff 'a; $b'": `rule "s" and rule "d"`,
	} {
		if got := p.Decide(run(command)); got != (Decision{events.Allow, want}) {
			t.Errorf("%q: got %+v", command, got)
		}
	}
	for _, command := range []string{
		"", " ", "git", "git status -s", "git statusx", "git difftool", "./git status", "GIT status", "git status; rm x", "git status\nrm x",
		"git status | sh", "git status &", "git diff $(rm x)", "git diff `git status`", `git diff "$X"`, "git diff <(git status)",
		"git diff > x", "git diff >&x", "git diff < x", "git diff <<E\nE", "X=1 git status", "X=1; git status", "export X=1; git status",
		"git diff *", "git diff {a,b}", "git diff ~/x", `git diff $'\x41'`, "git diff $((1))", "git diff 'x", "sudo git status",
		"git() { git status; }", "git status\r#; rm x", "git status # \\\nrm x", "while git status; do git status; done",
		"git diff " + strings.Repeat("a", maxScriptBytes),
	} {
		if got := p.Decide(run(command)); got.Verdict != "" {
			t.Errorf("%.40q: got %+v", command, got)
		}
	}
	if got := base(Rule{Action: "allow", Kind: "execute"}).Decide(run("echo 'x")); got.Verdict != "" {
		t.Errorf("a rule allowed text that does not parse: %+v", got)
	}
}

func TestCaughtCommands(t *testing.T) {
	p := base(Rule{Action: "deny", Command: "git push *"}, Rule{Action: "deny", Command: "rm -rf"})
	for want, commands := range map[events.Verdict][]string{
		events.Deny: {
			"git push", "ls; git push origin", "echo $(git push)", "echo \"`git push`\"", "/usr/bin/git push", `g"i"t pu\sh`, "X=1 git push",
			"git -C x --no-pager push", `bash -lc 'ls && sh -c "git push"'`, "sudo -u kim env -i A=b git push", "timeout -s 9 5 git push",
			"eval git push", `su kim -c "git push"`, `find . -exec rm -rf {} +`, "ls | xargs rm -fr", "rm -r x -f", "if x; then git push; fi",
			"cat <<E\n$(git push)\nE", "f() { git push; }", `sh -c "git push $X"`, "cat <(git push)", "time git push",
		},
		"": {
			"$X push", "git $X", "echo x | sh", "echo x | bash -eo pipefail", `sh -c "$X"`, "git 'push", "/usr/bin/g?t push", "git {push,x}", "echo push | xargs git", "",
			strings.Repeat("eval ", 5000) + "x", strings.Repeat("sudo -a ", 5000) + "x", strings.Repeat("$(", 1<<20), strings.Repeat("(", 200_000),
			"cat /var/belay/c.json", "cat ../../var/belay/c", "cat <belay.toml", "cat ~/bd/c", `cat "$HOME/bd/c"`, "x --data=/var/belay",
			"cat /var/bel*/c", `python -c 'open("/var/belay/c")'`, `sh -c 'cat belay.toml'`,
		},
		events.Allow: {
			"git status", "echo git push", "git stash push", `git commit -m "$(cat x)"`, "sudo grep rm -rf", "rm -r x", "sh build.sh",
			"cat /var/belay2/c", "ls /var", "cat *.go",
		},
	} {
		for _, command := range commands {
			if got := p.Decide(run(command).yes()); got.Verdict != want || got.Rule == "" {
				t.Errorf("%.50q: got %+v, want %q", command, got, want)
			}
		}
	}
}

func TestRuleCheck(t *testing.T) {
	for rule, want := range map[*Rule]string{
		{Action: "allow", Kind: "execute", Tool: "b*", Command: "git diff *", Path: "**"}: "",
		{Action: "permit", Kind: "read"}:       "action is",
		{Action: "allow"}:                      "no condition",
		{Action: "ask", Kind: "write"}:         "kind is",
		{Action: "ask", Tool: "*x"}:            "tool is",
		{Action: "ask", Path: "[a"}:            "path is",
		{Action: "deny", Command: "a; b"}:      "command is",
		{Action: "deny", Command: "git * x"}:   "command is",
		{Action: "deny", Command: "git push*"}: "command is",
		{Action: "deny", Command: " "}:         "command is",
	} {
		if err := rule.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", rule, err, want)
		}
	}
}

func TestNoBreakSpacesPartARulesWords(t *testing.T) {
	for rule, command := range map[string]string{
		"git\u00a0push\u00a0*":            "git push origin",
		"rm\u3000'9.41\u202fAM.png'":      "rm '9.41\u202fAM.png'",
		"rm\u00a0\"it's\u00a0a\"\u00a0-f": "rm -f \"it's\u00a0a\"",
	} {
		if got := base(Rule{Action: "deny", Command: rule}).Decide(run(command).yes()); got.Verdict != events.Deny {
			t.Errorf("the rule %q leaves %q at %+v", rule, command, got)
		}
	}
}

func TestBelow(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/", "/a/b"}: true, {"/", "/a"}: true, {"/a", "/a/..b"}: true,
		{"/a", "/ab"}: false, {"/a", "/a/../b"}: false, {"/a/b", "/a"}: false, {"", "/a"}: false, {"", ""}: false, {"a", "a/b"}: false,
	} {
		if Below(pair[0], pair[1]) != want {
			t.Errorf("Below%q is not %v", pair, want)
		}
	}
}

// However a line goes on, a denied command at its start is never allowed.
func FuzzDenied(f *testing.F) {
	for _, seed := range []string{"ls | wc", "sudo -u a sh -c 'x $(y)'", "cat <<E\n${a:-b}\nE", "a=(1); [[ x ]] >&2", "declare -x a"} {
		f.Add(seed)
	}
	p := base(Rule{Action: "deny", Command: "git push"}, Rule{Action: "allow", Tool: "*"})
	f.Fuzz(func(t *testing.T, rest string) {
		if got := p.Decide(run("git push;\n" + rest).yes()); got.Verdict == events.Allow {
			t.Errorf("%q: got %+v", rest, got)
		}
	})
}

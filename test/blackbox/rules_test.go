package blackbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/replay"
	"github.com/belay/belay/test/rig/harness"
)

func allowRule(command, scope string) string {
	return fmt.Sprintf("\n[[approvals.rules]]\naction = \"allow\"\ncommand = %q\n%s\n", command, scope)
}

// neverDue begins a schedule that is due once in four years.
func neverDue(name, prompt string) string {
	return fmt.Sprintf("\n[schedules.%s]\ncron = \"0 0 29 2 *\"\nprompt = %q\n", name, prompt)
}

func TestAFiredScheduleHasItsRulesAndModeAndAPersonThereHasNot(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers+
		neverDue("nightly", "[asks] make test; make deploy")+"conversation = \"c\"\n"+
		neverDue("tidy", "[tool Edit edit a.txt] x")+"mode = \"accept_edits\"\n"+
		neverDue("notice", "it is {date}")+"deliver_only = true\n"+
		allowRule("make test", `schedules = ["nightly"]`))
	timetable := b.Run("routes").Want(0).Stdout

	fired := b.Run("routes", "fire", "nightly", "--json", "--id", "a").Want(0).Receipt()
	if fired.Outcome != events.Completed || fired.Denied != 1 || !strings.Contains(fired.Reply, "allowed") {
		t.Fatalf("got %+v", fired)
	}
	b.Run("routes", "fire", "nightly", "--id", "a").Want(0, fired.Session, fired.Reply)
	if again := b.Run("routes", "fire", "nightly", "--json").Want(0).Receipt(); again.Generation != 2 {
		t.Fatalf("the same id fired again, or a new one did not: %+v", again)
	}
	b.Run("run", "-s", fired.Session, "[ask] make test").Want(0, "denied by the policy for unattended")

	detached := b.Run("routes", "fire", "tidy", "--detach").Want(0, "Fired tidy")
	offered := regexp.MustCompile(`receipt (\w+) '?(tidy@manual:\w+)`).FindStringSubmatch(detached.Stderr)
	if offered == nil {
		t.Fatalf("it does not say where the result is: %s", detached.Stderr)
	}
	tidy := offered[1]
	b.Run("receipt", tidy, offered[2], "--wait", "80s").Want(0, "allowed")
	b.Run("replay", tidy).Want(0, "allowed by mode accept_edits (set by schedule:tidy)")
	b.Run("run", "-s", tidy, "[tool Edit edit a.txt] x").Want(0, "denied by the policy for unattended")

	notice := b.Run("routes", "fire", "notice", "--json").Want(0, "the log only", "To read what was sent").Receipt()
	b.Run("replay", notice.Session).Want(0, "it is 20")
	b.Run("routes", "fire", "nighty").Want(2, `no schedule "nighty"`)
	b.Run("routes", "fire", "nightly", "--as", "ann").Want(1, "needs the admin role")
	b.Run("audit", "--kind", "admin").Want(0, "schedule.fired nightly")
	wantStdout(t, b.Run("routes"), timetable)
}

func TestAWorkspaceScopeCoversWorktreesAndFollowsSymlinks(t *testing.T) {
	t.Parallel()
	b := harness.New(t, allowRule("make", `workspaces = ["link"]`))
	harness.Repository(t, b.Workspace, "mkdir sub; touch sub/a")
	harness.Must(t, os.Symlink(filepath.Join(b.Workspace, "sub"), filepath.Join(b.Dir, "link")))
	b.Start()
	b.Run("run", "--workspace", "sub", "--worktree", "[ask] make").Want(0, "allowed by rule")
	mustAskThenDeny(b, "top", "--worktree", "[ask] make")
}

func TestAMisspeltScopeIsNamed(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	for scope, want := range map[string]string{
		`schedules = ["nighty"]`:       `rules[1].schedules[1] is "nighty", but there is no such schedule; the nearest is "nightly"`,
		`routes = ["nightly"]`:         "no such route",
		`agents = ["fake", "cluade"]`:  `the nearest is "claude"`,
		`workspaces = ["wrok"]`:        "no such folder",
		`user = "ann"`:                 `the nearest known key is "users"`,
		`users = []`:                   "users is an empty list",
		`users = ["schedule:nightly"]`: `write schedules = ["nightly"]`,
	} {
		b.Configure(neverDue("nightly", "x") + allowRule("make", scope))
		b.Run("up", "--check", "--config", b.Config).Want(2, want)
	}

	b.Configure(approvalUsers + allowRule("make", `users = ["anne"]`))
	b.Run("up", "--config", b.Config, "--listen", "127.0.0.1:0").Want(2, `no such user; the nearest is "ann"`)
	b.Configure("")
	b.Start()
	b.Configure(allowRule("make", `users = ["kim"]`))
	b.Run("reload").Want(2, "no such user")
	b.Run("user", "add", "kim", "--role", "driver").Want(0)
	b.Run("reload").Want(0)
	b.Run("run", "--as", "kim", "[ask] make").Want(0, `allowed by rule "allow command make for kim"`)
	b.Run("user", "remove", "kim").Want(0)
	b.Run("reload").Want(0)

	b.Run("user", "add", "kim", "--role", "driver").Want(0)
	later := b.Spawn("run", "--as", "kim", "[ask] make")
	later.WaitFor("└ ")
	identity := regexp.MustCompile(`is for an earlier kim, and not for (kim#\w+)`).FindStringSubmatch(later.Stderr.String())
	if identity == nil {
		t.Fatalf("the card does not say why it asks:\n%s", later.Stderr.String())
	}
	b.Configure(allowRule("make", fmt.Sprintf("users = [%q]", identity[1])))
	b.Run("reload").Want(0)
	b.Run("run", "--as", "kim", "[ask] make").Want(0, "allowed by rule")
}

func TestRulesTestReplaysTheLogAndSuggestsRulesThatCanBePasted(t *testing.T) {
	t.Parallel()
	live := approvalUsers + allowRule("ls", "") + "[[approvals.rules]]\naction = \"deny\"\ncommand = \"halt\"\n"
	b := harness.Up(t, live)
	ctx := harness.Context(t)
	// answer has a user's agent ask for a command, and gives the verdict.
	answer := func(user, command string, verdict events.Verdict) {
		c, err := b.Client().AsUser(ctx, user)
		harness.Must(t, err)
		s, err := c.Open(ctx, events.Spec{Name: user})
		harness.Must(t, err)
		r, err := s.Submit(ctx, client.Input{Text: "[ask] " + command})
		harness.Must(t, err)
		harness.Gates(t, s, 1)
		_, err = s.Answer(ctx, events.Answer{Verdict: verdict})
		harness.Must(t, err)
		_, err = s.Wait(ctx, r.InputID)
		harness.Must(t, err)
	}
	const awkward = `echo "it's" '"""' '# x' \\ '*'`
	for range 2 {
		for _, command := range []string{awkward, "git status", "make clean"} {
			answer("ann", command, events.Allow)
		}
	}
	answer("abe", "make clean", events.Deny)
	answer("abe", "git push --force \x1b[2J", events.Deny)
	answer("abe", "git push "+strings.Repeat("x", 70<<10), events.Deny)
	b.Run("run", "-s", "auto", "[asks] ls; halt").Want(0)
	b.Run("run", "-s", "auto", "--yes", "[ask] true").Want(0)
	b.Run("run", "-s", "auto", "--mode", "accept_edits", "[tool Edit edit a.txt] x").Want(0)

	draft := filepath.Join(b.Dir, "draft.toml")
	test := func(args ...string) (report replay.Report, changes string) {
		out := b.Run(append([]string{"rules", "test", "--json"}, args...)...).Want(0).Stdout
		harness.Must(t, json.Unmarshal([]byte(out), &report))
		for _, c := range report.Changes {
			changes += fmt.Sprintf("%s>%s:%d ", c.Was, c.Would, c.Count)
		}
		return report, changes
	}
	if report, changes := test(b.Config); changes != "" || report.Requests != 13 || report.Asked != 9 || report.WouldAsk != 9 {
		t.Fatalf("the live rules differ from themselves: %s%+v", changes, report)
	}

	harness.Must(t, os.WriteFile(draft, []byte(allowRule("git *", `agents = ["fake"]`)), 0o600))
	report, changes := test(draft)
	if want := "person_denied>allow:1 rule_denied>ask:1 auto_allowed>ask:1 person_allowed>allow:2 "; changes != want {
		t.Fatalf("got %s, want %s", changes, want)
	}
	if len(report.Suggestions) != 1 || report.Suggestions[0].Saved != 2 {
		t.Fatalf("got %+v", report.Suggestions)
	}
	shown := b.Run("rules", "test", draft).Want(0, "WARNING: the draft would allow 1 request that a person denied:\n  1× ")
	if report, _ := test(draft, "--since", "2999-01-01"); report.Requests != 0 {
		t.Errorf("--since left %d requests", report.Requests)
	}

	// Each user sees their own, beside Belay and over HTTP.
	token := strings.TrimSpace(b.Run("token", "create", "ann").Want(0).Stdout)
	b.Env = append(b.Env, "BELAY_TOKEN="+token)
	for _, way := range [][]string{{draft, "--as", "ann"}, {draft, "--url", b.Info().URL}} {
		if report, changes := test(way...); report.Requests != 6 || changes != "person_allowed>allow:2 " {
			t.Errorf("with %v: %s%+v", way, changes, report)
		}
	}

	harness.Must(t, os.WriteFile(draft, []byte(allowRule("git *", `users = ["anne"]`)), 0o600))
	b.Run("rules", "test", draft).Want(2, "draft.toml", "no such user")
	harness.Must(t, os.WriteFile(draft, []byte("[[approvals.rules]]\naction = \"deny\"\ntool = \"*\"\n"), 0o600))
	if out := b.Run("rules", "test", draft).Want(0, `--force \x1b[2J`).Stdout; strings.Contains(out, "\x1b") {
		t.Error("an agent's escape reached the terminal")
	}

	b.Configure(live + shown.Stdout[strings.Index(shown.Stdout, "\n# Rules"):])
	b.Run("reload").Want(0)
	b.Run("run", "-s", "ann", "--as", "ann", "[ask] "+awkward).Want(0, "allowed by rule")
	mustAskThenDeny(b, "abe", "--as", "abe", "[ask] "+awkward)
	b.StopAgents()
	if _, changes := test(b.Config); changes != "person_allowed>allow:2 " {
		t.Errorf("with Belay down: %s", changes)
	}
}

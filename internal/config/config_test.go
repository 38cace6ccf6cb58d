package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config/setting"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "belay.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func setHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

const sample = `[nats]
url = "nats://127.0.0.1:4222, 127.0.0.1:4223"
replicas = 3
user = "owner"
password = "file:pw"
[owner]
workspaces = ["work", "~/日本語"]
agent_idle = "1d12h"
[agents.codex]
wrapper = ["./jail", "./x", ""]
[users.ops]
role = "approver"
telegram = 123456789
accounts = { matrix = "m" }
[approvals]
budget_cost = 5
[[approvals.rules]]
action = "deny"
path = "keys/**"
[commands]
disabled = ["/Fork"]
[commands.custom.Review]
prompt = """
Review
{args}"""
[limits]
prompt = "25\u00a0MB"
acp_line = 1024
`

func TestLoad(t *testing.T) {
	home, crlf, wide := setHome(t), strings.ReplaceAll(sample, "\n", "\r\n"), []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{sample, "\uFEFF" + crlf, string(wide)} {
		path := save(t, text)
		beside := func(name string) string { return filepath.Join(filepath.Dir(path), name) }
		got, err := Load(path)
		must(t, err)
		want, err := Load("")
		must(t, err)
		want.Path, want.secretFiles = path, []string{beside("pw")}
		want.NATS = NATS{URL: "nats://127.0.0.1:4222, 127.0.0.1:4223", Replicas: 3, User: "owner", Password: NewSecret("file:" + beside("pw"))}
		want.Owner.Workspaces, want.Owner.AgentIdle = []string{beside("work"), filepath.Join(home, "日本語")}, Duration(36*time.Hour)
		want.Agents = map[string]Agent{"codex": {Driver: "acp", Preset: true, Wrapper: []string{beside("jail"), "./x", ""}}}
		want.Users = Users{"ops": {Role: events.Approver, Telegram: "123456789", Accounts: map[string]Account{"matrix": "m"}}}
		want.Approvals.BudgetCost, want.Approvals.Rules = 5, []policy.Rule{{Action: "deny", Path: "keys/**"}}
		want.Commands = Commands{Disabled: []string{"fork"}, Custom: map[string]Command{"review": {Prompt: "Review\n{args}"}}}
		want.Limits.Prompt, want.Limits.ACPLine = 25e6, 1024
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Config{}, Secret{})); diff != "" {
			t.Error(diff)
		}
		users := []events.User{{Name: "ops", Role: events.Approver, Accounts: map[string]string{"telegram": "123456789", "matrix": "m"}}}
		if diff := cmp.Diff(users, got.Users.List()); diff != "" {
			t.Error(diff)
		}
		p := got.Policy(beside("data"))
		for _, own := range []string{path, beside("pw"), beside("data")} {
			if !slices.Contains(p.Protected, own) || len(p.Rules) != 1 || p.Home == "" || p.TempDir == "" {
				t.Errorf("%s: the policy is %+v", own, p)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"[owner]\n\nworkspace = []":                      `3: owner.workspace is an unknown key; the nearest known key is "workspaces"`,
		"# x\n[onwer]":                                   `2: onwer is an unknown key; the nearest known key is "owner"`,
		"[log]\npool = 'a'":                              "pool belongs under [owner]",
		"[owner]\nPool = 'a'":                            `nearest known key is "pool"`,
		"\nagents.a = { comand = [] }":                   `2: agents.a.comand is an unknown key; the nearest known key is "command"`,
		"[[approvals.rules]]\n[[approvals.rules]]\nx=1":  "3: approvals.rules[2].x is an unknown",
		"[[approvals.rules]]\nkind='read'\naction='ok'":  `3: approvals.rules[1].action is "ok"; use`,
		"[[approvals.rules]]\naction='allow'":            "1: approvals.rules[1]: the rule has no condition",
		"```toml\n[approvals]\n```":                      "1: this line is a Markdown fence",
		"[approvals.rules]":                              "double brackets",
		"[[owner]]":                                      "owner is a list; make it a table",
		"[owner]\nworkspaces = [\n'a',\n7]":              "4: owner.workspaces[2] is 7; give text",
		"[owner]\nworkspaces = ['']":                     "is empty",
		"[owner]\nworkspaces = 'a'":                      "give a list",
		"[owner]\nmax_agents = '8'":                      `2: owner.max_agents is "8"; give a whole number of 1 or more, without quotes`,
		"owner.max_agents = 0":                           "is 0; give a whole number",
		"owner.max_agents = 8.0":                         "is 8.0; give a whole number",
		"owner.agent_idle = 30":                          "is 30; give a time above zero with its unit",
		"owner.agent_idle = '0s'":                        "give a time above zero",
		"retention.age = '-1h'":                          "give a time above zero",
		"retention.age = []":                             "is a list; give a time",
		"owner.agent_idle = 30m":                         "in quotes",
		"owner.pool = 'a.b'":                             "letters, digits",
		"owner.isolation = true":                         `use one of "none", "worktree"`,
		"owner.listen = '9090'":                          "a host and a port",
		"owner.agent = 'claud'":                          "use one of claude,",
		"limits.prompt = 0":                              "size above zero",
		"approvals.budget_cost = nan":                    "number of 0 or more",
		"approvals.separate_approver = 'yes'":            "true or false",
		"approvals.sensitive_paths = ['[']":              "not a valid glob",
		"nats.shards = 33":                               "a store has 1 to 32",
		"nats.shards = 0":                                "1 or more",
		"nats.replicas = 3":                              "embedded server is one node",
		"nats = {url='a', max_store=1}":                  "only for the embedded",
		"nats.url = 'http://u:31337@a'":                  "not a NATS address",
		"nats.password = 31337":                          "is not text",
		"nats.password = 'env:'":                         "names no variable",
		"nats.password = '31337":                         "line 1: ",
		"web.tls_key = 'a'":                              "web.tls_key needs tls_cert",
		"schedules.a = {cron='x', prompt='y', pool='*'}": `schedules.a.pool is "*"`,
		"nats.tls_cert = 'a'":                            "needs tls_key",
		"nats.credentials = 'env:A'":                     "only for secrets",
		"agents.codex.env = 'A=31337'":                   "make it a table",
		"agents.codex.command = 'a b'":                   "each word apart",
		"\n[agents.a]":                                   "2: agents.a has no driver",
		"agents.a.driver = 'acp'":                        "has no command",
		"[users.a]":                                      "has no role",
		"users.'a:b'.role = 'admin'":                     "cannot be a user's name",
		"users.'*'.role = 'admin'":                       "cannot be a user's name",
		"users.admin.role = 'viewer'":                    "always an admin",
		"users.a.telegram = '@a'":                        "not its handle",
		"[users]\na={role='admin',telegram=1}\nb={role='viewer',accounts={telegram='1'}}": "3: users.b.accounts.telegram is \"1\", which is already a's",
		"[commands.custom.a]":                           "has no prompt",
		"[commands.custom]\na.prompt='x'\nA.prompt='y'": "defined twice",
		"[log]\nlevel = “info”":                         "2: this line has curly quotes",
		"[log]\nlevel =\u00a0'info'":                    "2: this line has a no-break",
		"[log]\nlevel='info'\nlevel='warn'":             "3: key level is already defined",
		`owner.workspaces = ["C:\work"]`:                "single quotes",
		"# caf\xe9":                                     "not UTF-8",
		strings.Repeat("\n", setting.MaxFile+1):         "limit of 4MiB",
	} {
		path := save(t, text)
		_, err := Load(path)
		if _, ok := errors.AsType[*Error](err); !ok {
			t.Errorf("%.80q: got %v", text, err)
		} else if got, named := strings.CutPrefix(err.Error(), path); !named || !strings.Contains(got, want) || strings.Contains(got, "31337") {
			t.Errorf("%.80q: got %q, want %q", text, got, want)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestRetentionCanBeTurnedOff(t *testing.T) {
	for _, age := range []string{`"0s"`, `"0d"`, `0`} {
		if c, err := Load(save(t, "retention.age = "+age)); err != nil || c.Retention.Age != 0 {
			t.Errorf("%s: got %v", age, err)
		}
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]string{
		"30m": "30m", "7d": "168h", "1.5d": "36h", "1h 30m": "1h30m", "90 s": "1m30s", "10ms": "10ms",
		"": "", "30": "", "0s": "", "-1s": "", "1M": "", "1,5h": "", "1 5m": "", "1day": "", "999999d": "",
	} {
		if got, ok := parseDuration(text); ok != (want != "") || ok && got.String() != want {
			t.Errorf("duration %q: got %v, %v", text, got, ok)
		}
	}
	for text, want := range map[string]Size{
		"4MiB": 4 << 20, "25 mb": 25e6, "1.5GiB": 3 << 29, "12": 12, "": 0, "4M": 0, "-1": 0, "1.024": 0, "1,5 GB": 0, "99999999TiB": 0,
	} {
		if got, ok := parseSize(text); got != want || ok != (want != 0) {
			t.Errorf("size %q: got %v, %v", text, got, ok)
		}
	}
}

func TestSecret(t *testing.T) {
	t.Setenv("BELAY_TEST_SECRET", "31337x")
	t.Setenv("BELAY_TEST_EMPTY", "")
	t.Setenv("BELAY_TEST_CRLF", "31337x\r")
	for _, source := range []string{"31337x", "env:BELAY_TEST_SECRET", "env:BELAY_TEST_CRLF", "file:" + save(t, "\uFEFF31337x\r\n")} {
		s := NewSecret(source)
		if got, err := s.Resolve(); got != "31337x" || err != nil {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
		var out bytes.Buffer
		for _, value := range []any{s, &s, NATS{Password: s}, struct{ hidden Secret }{s}} {
			fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", value)
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", value)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", value)
		}
		if strings.Contains(out.String(), "31337x") {
			t.Errorf("the secret was printed: %s", &out)
		}
	}
	for _, source := range []string{"env:BELAY_TEST_EMPTY", "file:" + save(t, "\n"), "file:" + save(t, "") + ".none"} {
		_, err := NewSecret(source).Resolve()
		_, name, _ := strings.Cut(source, ":")
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestDataDir(t *testing.T) {
	home, xdg := setHome(t), t.TempDir()
	t.Setenv("XDG_DATA_HOME", xdg)
	for _, c := range [][3]string{
		{"~/flag", xdg, filepath.Join(home, "flag")}, {"", "~", home}, {"", "", filepath.Join(xdg, "belay")},
	} {
		t.Setenv("BELAY_DATA", c[1])
		if got, err := DataDir(c[0]); got != c[2] || err != nil {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

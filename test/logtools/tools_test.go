// Package logtools tests replay, audit, verify, export, backup, restore and
// prune on the built programs.
package logtools

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const team = "[users.kim]\nrole = \"approver\"\n[users.dan]\nrole = \"driver\"\n"

// story gives the session "work" a bit of everything that an audit asks about.
func story(t *testing.T, b *harness.Belay) {
	t.Helper()
	b.Run("run", "--session", "work", "--id", "hello", "hello").Want(0)
	b.Run("share", "work", "kim", "dan").Want(0)
	s := b.Session("work")
	b.Run("--as", "dan", "run", "--session", "work", "--id", "deploy", "--detach", "[ask] make deploy").Want(0)
	harness.Gates(t, s, 1)
	b.Run("--as", "dan", "approve", "work").Want(1, "approver")
	b.Run("--as", "kim", "approve", "work", "--grant", "tool").Want(0)
	b.Run("--as", "dan", "run", "--session", "work", "--id", "drop", "[ask] dropdb production").Want(0, "allowed")
	b.Run("run", "--session", "work", "--id", "cut", "--detach", "[hang]").Want(0)
	harness.Until(t, s, "the turn", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	b.Reboot()
	b.Run("receipt", "work", "cut", "--wait", "60s").Want(3)
	b.Run("discard", "work").Want(0)
}

func rows(t *testing.T, b *harness.Belay, filter ...string) (all []audit.Row) {
	t.Helper()
	for line := range strings.Lines(b.Run(append([]string{"audit", "--json"}, filter...)...).Want(0).Stdout) {
		var r audit.Row
		harness.Must(t, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

func TestWhoLetTheAgentDoThat(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, team)
	story(t, b)
	b.Run("run", "--session", "other", `=HYPERLINK("x");+1`+"\x1b[2J").Want(0)
	b.Run("user", "role", "dan", "viewer").Want(0)
	b.Run("--as", "kim", "audit").Want(1, "admin")
	b.Up.Stop() // all that follows reads the folder alone

	want := func(want string, filter ...string) {
		t.Helper()
		var got []string
		for _, r := range rows(t, b, filter...) {
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.Kind, r.User, r.Verdict, r.Rule)), " "))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("audit %v:\n got %s\nwant %s", filter, strings.Join(got, "; "), want)
		}
	}
	tool := rows(t, b, "--kind", "automatic")[0].Tool
	want("verdict kim allow; automatic dan allow grant g2-1 (the "+tool+" tool in this session, given by kim)", "--verdict", "allow", "--since", "1d")
	want("prompt dan; refusal dan; tool dan; prompt dan; automatic dan allow grant g2-1 (the "+tool+" tool in this session, given by kim); tool dan", "--user", "dan")
	want("grant kim", "--tool", strings.ToUpper(tool), "--kind", "grant")
	want("takeover; lost admin; lost admin", "--session", "work", "--kind", "takeover,lost")
	want("", "--until", "2020-01-01")
	want("", "--agent", "codex")
	want("admin admin; admin admin; admin admin; admin admin", "--kind", "admin", "--until", time.Now().Format(time.DateOnly), "--user", "admin")
	b.Run("audit").Want(0, "dropdb production", "policy.changed", "user.changed dan driver → viewer")
	b.Run("audit", "--since", "yesterday-ish").Want(2, "7d")
	b.Run("audit", "--kind", "prompts").Want(2, "prompt, tool")

	sheet := b.Run("audit", "--csv", "--session", "other", "--kind", "prompt").Want(0).Stdout
	cells, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
	harness.Must(t, err)
	if detail := cells[1][len(cells[1])-1]; !strings.HasPrefix(detail, `'=HYPERLINK("x");'+1`) || strings.Contains(sheet+b.Run("audit").Stdout, "\x1b") {
		t.Errorf("the prompt's cell is %q", detail)
	}
}

func TestReplayAtAPointAndFollowing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, team)
	story(t, b)
	var opened events.Event
	for e, err := range b.Session("work").Events(t.Context(), 0) {
		if _, ok := e.Body.(events.GateOpened); ok && err == nil {
			opened = e
		}
	}
	for _, at := range []string{fmt.Sprint(opened.Seq), opened.Time.Format(time.RFC3339Nano)} {
		var state events.State
		harness.Must(t, json.Unmarshal([]byte(b.Run("replay", "work", "--at", at, "--json").Want(0).Stdout), &state))
		if len(state.Gates) != 1 || state.Generation != 2 || len(state.Grants) != 0 {
			t.Errorf("at %s the state is %+v", at, state)
		}
	}
	b.Run("replay", "work", "--at", fmt.Sprint(opened.Seq)).Want(0, "make deploy", "g2-1")
	b.Run("replay", "work", "--at", "99999").Want(1, "nothing at that point")
	if plain, paced := b.Run("replay", "work").Want(0, "echo: hello"), b.Run("replay", "work", "--speed", "1000").Want(0); plain.Stdout != paced.Stdout {
		t.Errorf("at speed the transcript is\n%s", paced.Stdout)
	}

	follow := b.Spawn("replay", "work", "--follow")
	follow.WaitFor("dropdb")
	b.Crash()
	b.Run("run", "--session", "work", "news").Want(0)
	follow.WaitFor("echo: news")
	if follow.Signal(os.Interrupt); follow.Wait() != 0 || strings.Count(follow.Stdout.String(), "echo: hello") != 1 {
		t.Errorf("following printed\n%s", follow.Stdout.String())
	}
}

func TestExports(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	const secret = "ghp_0123456789abcdefghijklmnopqrstuvwxyzAB"
	s := b.Session("s")
	for _, text := range []string{"[rich]", "use " + secret, "<script>alert(1)</script> ![x](http://example.invalid/x.png) ```", strings.Repeat("long ", 20<<10) + secret} {
		_, err := s.Run(t.Context(), client.Input{Text: text})
		harness.Must(t, err)
	}
	b.Up.Stop()

	page := b.Run("export", "s", "--format", "html").Want(0, "&lt;script&gt;", `src="data:image/png`, secret, "Content-Security-Policy").Stdout
	if strings.Contains(page, "<script") || strings.Contains(page, `src="http`) {
		t.Error("the page holds active content")
	}
	b.Run("export", "s").Want(0, "## Turn 4", "long "+secret, `\<script`)
	for _, format := range []string{"md", "html", "jsonl"} {
		if out := b.Run("export", "s", "--redact", "--format", format).Want(0, "redacted", "long long").Stdout; strings.Contains(out, "0123456789abcdefghij") {
			t.Errorf("the redacted %s has the secret", format)
		}
	}
	b.Run("export", "s", "-o", "s.pdf").Want(2, "html")
	b.Run("export", "s", "--redact", "-o", "masked.jsonl").Want(0)
	b.Run("verify", "--file", "masked.jsonl").Want(1, "redacted")

	b.Run("export", "s", "-o", "s.jsonl").Want(0)
	b.Run("checkpoint", "heads.txt").Want(0)
	harness.Must(t, os.RemoveAll(b.Data))
	b.Run("verify", "--file", "s.jsonl", "--against", "heads.txt").Want(0, "0 faults", "1 head")
	data, err := os.ReadFile(filepath.Join(b.Workspace, "s.jsonl"))
	harness.Must(t, err)
	lines := strings.Split(string(data), "\n")
	blob := slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, `{"blob"`) })
	for want, text := range map[string]string{
		"0 faults":               "\uFEFF" + strings.Join(lines, "\r\n"),
		"commit 2 (event 3): it": strings.Replace(string(data), `"type":"input.queued"`, `"type";"input.queued"`, 1),
		"commit 1 (event 1): it": strings.Replace(string(data), `"pool":"default"`, `"pool":"defaulT"`, 1),
		"cut short":              strings.Join(lines[:5], "\n"),
		"missing or was changed": strings.Join(slices.Delete(slices.Clone(lines), blob, blob+1), "\n"),
		"upgrade":                strings.Replace(string(data), `{"format":1`, `{"format":2`, 1),
	} {
		harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, "copy.jsonl"), []byte(text), 0o600))
		b.Run("verify", "--file", "copy.jsonl").Want(map[bool]int{true: 0, false: 1}[want == "0 faults"], want)
	}
}

func TestPruneAndRetention(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	old := b.Session("old")
	attachment, err := old.Upload(t.Context(), client.File{Data: []byte("attached")})
	harness.Must(t, err)
	b.Run("run", "--session", "old", "a private matter").Want(0)
	b.Run("run", "--session", "waiting", "--detach", "[ask] ls").Want(0)
	harness.Gates(t, b.Session("waiting"), 1)
	b.Run("run", "--session", "attached", "hello").Want(0)
	cutoff := time.Now().Add(time.Millisecond).Format(time.RFC3339Nano)
	b.Run("show", "attached").Want(0) // which takes more than that millisecond
	bind := events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: "test", Address: "thread"}}
	_, err = b.Session("attached").Control(t.Context(), bind)
	harness.Must(t, err)
	b.Run("run", "--session", "recent", "hello").Want(0)
	b.Run("checkpoint", "heads.txt").Want(0)

	b.Run("prune").Want(2, "--older-than")
	b.Run("prune", "--older-than", cutoff, "--dry-run").Want(0, "old", "1 session")
	b.Run("show", "old").Want(0)
	b.Run("prune", "--older-than", cutoff).Want(0, "deleted", "1 session")
	harness.Eventually(t, "the attachment to go", func() bool { _, err := old.Blob(t.Context(), attachment.Blob); return events.ErrNotFound.Is(err) })
	if out := b.Run("audit").Want(0, "session.deleted "+old.ID(), "tombstone", "idle since").Stdout; strings.Contains(out, "private matter") {
		t.Errorf("the audit still has the prompt:\n%s", out)
	}
	b.Run("verify", "--against", "heads.txt").Want(0, "records: 1")

	b.Configure("[retention]\nage = \"1s\"\n")
	b.Reboot()
	harness.Eventually(t, "the configured age to apply", func() bool { return b.Run("show", "recent").Status != 0 })
	b.Run("show", "waiting").Want(0, "lost")
}

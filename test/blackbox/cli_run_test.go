package blackbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestCLIRunPrintsOnlyTheReply(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	first := b.Run("run", "--session", "s", "--id", "1", "[rich]").Want(0, "Edit hello.txt", "Read the file")
	wantStdout(t, first, "rich")
	wantStdout(t, b.Run("run", "--session", "s", "--id", "1", "[rich]"), "rich")
	wantStdout(t, b.Run("receipt", "s", "1"), "rich")
	wantStdout(t, b.Run("run", "--session", "s", "[chunks 5000]"), fakeagent.Chunks(5000))

	r := b.Run("run", "--session", "s", "--id", "1", "--json", "[rich]").Want(0).Receipt()
	if r != b.Run("receipt", "s", "1", "--json").Want(0).Receipt() || r.Reply != "rich" || r.Generation != 1 {
		t.Fatalf("the receipts differ, or %+v is wrong", r)
	}
	b.Run("run", "--session", "s", "--id", "1", "other").Want(1, "admission_conflict")
	if r := b.Run("run", "--session", "s", "--id", "1", "--json", "other").Want(1).Receipt(); r.Outcome != events.Refused || r.Code != "admission_conflict" || r.Reply != "" {
		t.Fatalf("a conflict's receipt is %+v", r)
	}

	// With no session named, an id still means one turn.
	for range 2 {
		wantStdout(t, b.Run("run", "--id", "alone", "once"), fakeagent.Echo("once"))
	}
	if rich, once := agentSaw(b, fakeagent.Prompt, "[rich]"), agentSaw(b, fakeagent.Prompt, "once"); rich != 1 || once != 1 {
		t.Fatalf("the agent saw the prompts %d and %d times", rich, once)
	}

	b.Run("run", "--session", "s", "[fail] no luck").Want(1, "failed", "no luck")
	b.Run("run", "--session", "s", "--agent", "shell", "--workspace", b.Dir, "hi").Want(0, "--agent shell is ignored", "its workspace is "+b.Workspace)
	b.Run("run", "--session", "t", "--agent", "nobody", "hi").Want(1, "unknown_agent")
	b.Run("run").Want(2, "give a prompt")
	b.Run("run", "--session", "", "hi").Want(2, "--session is empty")
	b.Run("show", "nowhere").Want(1, `no session "nowhere"`)
	b.Run("receipt", "s", "never").Want(1, `no input "never"`)
}

func TestCLIRunReadsInput(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[limits]\nprompt = \"1KiB\"\nattachment = \"1KiB\"\n")
	for _, saved := range []string{"a\né", "\xef\xbb\xbfa\r\né", "\xff\xfea\x00\r\x00\n\x00\xe9\x00"} {
		wantStdout(t, runWithInput(t, b, saved, "run", "-s", "s", "-"), fakeagent.Echo("a\né"))
	}
	runWithInput(t, b, "\xe9t\xe9", "run", "-s", "never", "-").Want(1, "not UTF-8")
	runWithInput(t, b, "", "run", "-s", "never", "-").Want(1, "the prompt is empty")

	endless := b.Command("run", "-s", "never", "--json", "-")
	zero, err := os.Open("/dev/zero")
	harness.Must(t, err)
	defer zero.Close()
	endless.Stdin = zero
	if r := harness.Start(t, endless).Result().Want(1, "limits.prompt").Receipt(); r.Code != "too_large" {
		t.Fatalf("endless input ended as %+v", r)
	}
	b.Run("run", "-s", "never", "--attach", "/dev/zero", "hi").Want(1, "limits.attachment")
	b.Run("run", "-s", "never", "--attach", "missing.txt", "hi").Want(2, "missing.txt")
	b.Run("run", "-s", "never", "\xff").Want(1, "not UTF-8")
	b.Run("show", "never").Want(1)

	harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, "notes.txt"), []byte("the notes"), 0o644))
	b.Run("run", "-s", "s", "--attach", "notes.txt", "[blocks]").Want(0, "the notes", "notes.txt")
	wantStdout(t, b.Run("run", "-s", "s", "/etc/hosts is wrong"), fakeagent.Echo("/etc/hosts is wrong"))
	wantStdout(t, b.Run("run", "-s", "s", "/compact"), "compacted")
	b.Run("run", "-s", "s", "/STATUS").Want(0, "Status: idle")
	b.Run("run", "/help").Want(0, "/undo [turns]")
}

func TestCLIInterruptCancelsOnlyItsOwnPrompt(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nmax_agents = 1\n")
	running := b.Spawn("run", "-s", "s", "--id", "first", "[hang]")
	running.WaitFor("hanging")
	queued := b.Spawn("run", "-s", "s", "--json", "second")
	queued.WaitFor("Queued behind 1 turn")
	queued.Signal(os.Interrupt)
	if r := queued.Result().Want(4).Receipt(); r.Outcome != events.Cancelled {
		t.Fatalf("the queued prompt ended as %+v", r)
	}
	b.Run("receipt", "s", "first").Want(0, "running as turn 1")
	b.Run("receipt", "s", "first", "--wait", "10ms").Want(3, "not known yet")

	b.Run("run", "-s", "s", "--id", "third", "--detach", "third").Want(0)
	b.Run("show", "s").Want(0, "third (input third)")
	b.Run("stop", "s", "--input", "third").Want(0)
	b.Run("receipt", "s", "third").Want(4)

	other := b.Spawn("run", "-s", "other", "hello")
	other.WaitFor("agents are in use")
	running.Signal(os.Interrupt)
	running.Result().Want(4, "stopped by admin")
	wantStdout(t, other.Result(), fakeagent.Echo("hello"))
	b.Run("stop", "s").Want(1, "nothing is running")

	orphan := b.Spawn("run", "-s", "elsewhere", "--pool", "empty", "hello")
	orphan.WaitFor("Waiting for an owner")
	orphan.Signal(os.Interrupt)
	orphan.WaitFor("Cancelling")
}

func TestCLIOutlastsARestart(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	lost := b.Spawn("run", "-s", "my session", "[ask] once")
	lost.WaitFor("To answer")
	blocked := b.Spawn("run", "-s", "my session", "--id", "next", "--json", "next")
	blocked.WaitFor("waits for an answer")
	watch := b.Spawn("watch", "my session")
	watch.WaitFor("$ once")
	b.Reboot()

	remedy := lost.Result().Want(3, "Turn 1 was lost", "withdrawn")
	if r := blocked.Result().Want(3, "discard").Receipt(); !r.Blocked {
		t.Fatalf("the queued prompt is %+v", r)
	}
	b.Run("undo", "my session").Want(3, "continue")
	b.Run("run", "-s", "my session", "--detach", "later").Want(0, "lost turn")
	pasteCommand(t, b, remedy.Stderr, "discard").Want(0, "Discarded")
	wantStdout(t, b.Run("receipt", "my session", "next", "--wait", "1m"), fakeagent.Echo("next"))
	watch.WaitFor(fakeagent.Echo("later"))
	watch.Signal(os.Interrupt)
	watch.Result().Want(0, "Turn 1 was lost", "discarded", "> next")

	hung := b.Spawn("run", "-s", "again", "[ask] twice")
	hung.WaitFor("To answer")
	b.Reboot()
	hung.Result().Want(3)
	resumed := b.Spawn("continue", "again", "--wait", "--id", "go on")
	resumed.WaitFor("To answer")
	b.Run("approve", "again").Want(0)
	wantStdout(t, resumed.Result(), "allowed")
	b.Run("continue", "again", "--id", "go on").Want(0)
	b.Run("continue", "again").Want(1, "no lost turn")
}

func TestCLIListsAndReplays(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("sessions").Want(0, "There are no sessions")
	b.Run("run", "-s", "alpha", "--yes", "[ask] ls").Want(0)
	b.Session("beta")
	b.Session("gamma")
	b.Run("archive", "gamma").Want(0)

	list := func(args ...string) (page client.Page) {
		t.Helper()
		harness.Must(t, json.Unmarshal([]byte(b.Run(append([]string{"sessions", "--json"}, args...)...).Want(0).Stdout), &page))
		return page
	}
	if page := list("--limit", "1"); len(page.Sessions) != 1 || page.Next == "" {
		t.Fatalf("the first page is %+v", page)
	}
	if listed, all := list(), list("--limit", "1", "--all"); len(listed.Sessions) != 2 || len(all.Sessions) != 3 {
		t.Fatalf("listed %+v, and with --all %+v", listed, all)
	}
	if names := b.Run("__complete", "show", "al").Want(0, "alpha").Stdout; strings.Contains(names, "beta") {
		t.Fatalf("completed al to %q", names)
	}

	b.Run("replay", "alpha").Want(0, "turn 1", "> [ask] ls", "allowed by --yes", "completed")
	lines := strings.Split(strings.TrimSuffix(b.Run("replay", "alpha", "--json").Want(0).Stdout, "\n"), "\n")
	for i, line := range lines {
		var e events.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Seq != uint64(i+1) || e.Epoch == 0 {
			t.Fatalf("line %d is %s: %v", i+1, line, err)
		}
	}
	b.Spawn("watch", "alpha", "--json", "--after", "0").WaitFor(strings.Join(lines, "\n"))
}

func TestCLIControls(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[commands]\ndisabled = [\"reset\"]\n[commands.custom.greet]\nprompt = \"Say hello to {args}.\"\n")
	wantStdout(t, b.Run("run", "-s", "s", "/greet Kim"), fakeagent.Echo("Say hello to Kim."))
	b.Run("reset", "s").Want(1, "reset: the operator has disabled it")
	b.Run("run", "-s", "s", "--model", "large", "unsent").Want(1, "--confirm")
	b.Run("run", "-s", "s", "--model", "large", "--confirm", "--mode", "accept-edits", "[options]").Want(0, "model=large")
	b.Run("mode", "s").Want(0, "Mode: accept_edits")
	for range 2 {
		b.Run("undo", "s", "--id", "u").Want(0, "> [options]")
	}
	wantStdout(t, b.Run("retry", "s"), fakeagent.Echo("Say hello to Kim."))
	wantStdout(t, b.Run("compress", "s"), "compacted")
	wantStdout(t, b.Run("steer", "s", "go", "left"), fakeagent.Echo("go left"))
	fork := b.Run("fork", "s", "copy", "--json").Want(0).Receipt()
	b.Run("show", "copy").Want(0, fork.Session, "Fork of")

	harness.Must(t, os.Mkdir(filepath.Join(b.Workspace, "sub"), 0o755))
	b.Run("move", "s", "sub").Want(0, filepath.Join(b.Workspace, "sub"))
	b.Run("title", "s", "A", "better", "title").Want(0)
	b.Run("sessions").Want(0, "A better title")
	b.Run("revoke", "s").Want(2, "belay revoke SESSION")
	b.Run("delete", "s").Want(1, "confirm")
	b.Run("delete", "s", "confirm").Want(0, "Deleted")
	if agentSaw(b, fakeagent.Prompt, "unsent") != 0 {
		t.Fatal("a prompt was sent though its model was refused")
	}
}

func TestCLIWorksOverHTTP(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	url := b.Info().URL
	b.Env = []string{"HOME=" + b.Dir, "BELAY_TOKEN=" + b.Info().Token}
	turn := runToGate(b, "--url", url, "-s", "s", "--id", "1", "[ask] ls")
	turn.WaitFor("--url " + url + " approve s g1-1")
	b.Run("--url", url, "approve", "s", "--grant", "tool").Want(0, "g1-1 allowed")
	wantStdout(t, turn.Result(), "allowed")
	b.Run("--url", url, "run", "-s", "s", "--id", "1", "other").Want(1, "admission_conflict")
	b.Run("--url", url, "revoke", "s", "all").Want(0, "Revoked g1-1")
	b.Run("--url", url, "stop", "s").Want(1, "nothing is running")
	b.Run("--url", url, "undo", "s").Want(0, "> [ask] ls")
	b.Run("--url", url, "replay", "s").Want(0, "undid 1 turn")
	b.Run("--url", url, "run", "/new").Want(0, "Started")
	wantStdout(t, b.Run("--url", url, "run", "hi"), fakeagent.Echo("hi"))
}

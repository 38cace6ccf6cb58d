package damage

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/internal/upkeep/repair"
	"github.com/belay/belay/test/rig/harness"
)

func logBlock(t *testing.T, b *harness.Belay) blocks.Block {
	return lastBlock(t, blocks.FolderOf(b.Data, "BELAY_LOG"))
}

// These are the places where a loss would do most harm.
func TestRepairAtChosenPlaces(t *testing.T) {
	t.Parallel()
	s := newScene(t, true)
	buckets := func(t *testing.T, b *harness.Belay) blocks.Block {
		return lastBlock(t, blocks.FolderOf(b.Data, "BELAY_KV"))
	}
	for name, harm := range map[string]func(*testing.T, *harness.Belay){
		"a share whose command is still in the inbox": func(t *testing.T, b *harness.Belay) { flipIn(t, logBlock(t, b), `"share"`) },
		"an unshare":       func(t *testing.T, b *harness.Belay) { flipIn(t, logBlock(t, b), `"unshare"`) },
		"a grant's end":    func(t *testing.T, b *harness.Belay) { flipIn(t, logBlock(t, b), `"grant.revoked"`) },
		"a deletion":       func(t *testing.T, b *harness.Belay) { cutFrom(t, logBlock(t, b), `"session.deleted"`) },
		"a user's removal": func(t *testing.T, b *harness.Belay) { cutFrom(t, buckets(t, b), `"dead":true`) },
		"a user's removal, and the ledger": func(t *testing.T, b *harness.Belay) {
			cutFrom(t, buckets(t, b), `"dead":true`)
			harness.Must(t, os.Truncate(filepath.Join(b.Data, "ledger"), 10))
		},
		"the whole log": func(t *testing.T, b *harness.Belay) {
			harness.Must(t, os.RemoveAll(blocks.FolderOf(b.Data, "BELAY_LOG").Path))
		},
		"the end of three streams": func(t *testing.T, b *harness.Belay) {
			cutFrom(t, logBlock(t, b), `"unshare"`)
			cutFrom(t, lastBlock(t, blocks.FolderOf(b.Data, "BELAY_INBOX")), `"unshare"`)
			harness.Must(t, os.Truncate(lastBlock(t, blocks.FolderOf(b.Data, "BELAY_BLOBS")).Path, 10))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := s.copy(t)
			harm(t, b)
			b.Run("repair").Want(0, "is repaired")
			b.Start()
			c := b.Client()
			s.checkUsable(t, b, c)
			s.checkRights(t, c)
			// With the log and the inbox both cut, nothing is left to say how many turns there were.
			if name != "the end of three streams" {
				s.checkGenerations(t, c)
			}
			b.Run("verify").Want(0, "0 faults")
		})
	}
}

func TestRepairTellsEveryoneConcerned(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s := open(t, b.Client(), "work")
	for _, text := range []string{"first", "second", "third"} {
		complete(t, s, text)
	}
	b.Run("repair").Want(1, "stop it first")
	b.Run("run", "--session", "work", "--detach", "[ask] make deploy").Want(0)
	lostGate := harness.Gates(t, s, 1)[0]
	agent := b.Journal()[0].PID
	awaitLedger(t, b)
	b.Up.Kill()
	cutFrom(t, logBlock(t, b), "make deploy")
	flipIn(t, logBlock(t, b), "echo: second")

	b.Run("doctor", "--no-prompt").Want(1, "FAIL  store", "missing from its end", "belay repair")
	b.Run("replay", "work").Want(1, "Something may be missing")
	b.Run("checkpoint").Want(1, "damaged")
	var report repair.Report
	harness.Must(t, json.Unmarshal([]byte(b.Run("repair", "--json").Want(0).Stdout), &report))
	if len(report.Sessions) != 1 || report.Sessions[0].Name != "work" || report.Held != 1 || report.TokensEnded {
		t.Errorf("the report is %+v", report)
	}
	if kept, err := os.ReadFile(filepath.Join(report.KeptIn, s.ID()+".jsonl")); !strings.Contains(string(kept), "echo: third") {
		t.Errorf("the log was rewritten and not kept: %v", err)
	}
	b.Run("repair").Want(0, "is sound")

	b.Start()
	harness.Eventually(t, "the agent of the lost turn to be killed", func() bool { return !harness.Alive(agent) })
	harness.Until(t, s, "the held prompt", func(now *events.State) bool { return len(now.Held) > 0 })
	b.Run("replay", "work").Want(0, "echo: first", "echo: third", "The store was damaged")
	b.Run("export", "work").Want(0, "echo: third", "store was damaged")
	b.Run("audit", "--kind", "admin").Want(0, "store.repaired")
	b.Run("verify").Want(0, "0 faults", "A repair has marked")
	b.Run("held").Want(0, "make deploy")

	// The card of the lost gate is still out there.
	_, err := s.Submit(t.Context(), client.Input{Text: "[ask] rm -rf production"})
	harness.Must(t, err)
	gate := harness.Gates(t, s, 1)[0]
	if _, err := s.Answer(t.Context(), events.Answer{Gate: lostGate.ID, Verdict: events.Allow}); err == nil || gate.Generation <= lostGate.Generation {
		t.Errorf("gate %s was taken for %s: %v", lostGate.ID, gate.ID, err)
	}
	if slices.Contains(b.Prompts()[4:], "[ask] make deploy") {
		t.Error("the held prompt ran again")
	}
}

func TestALostLongTurnLeavesItsSessionUsable(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s := open(t, b.Client(), "work")
	complete(t, s, "[line 200000]")
	b.Up.Stop()
	harness.Must(t, os.Truncate(lastBlock(t, blocks.FolderOf(b.Data, "BELAY_BLOBS")).Path, 0))
	harness.Must(t, os.RemoveAll(filepath.Join(b.Dir, "agent-state"))) // so that it is primed from the log
	b.Run("repair").Want(0, "work: ", "1 attachment or long text")
	b.Start()
	b.Run("run", "--session", "work", "[recall]").Want(0, "[line 200000]")
	b.Run("export", "work").Want(0, "Only this much of the turn is left")
}

func TestAKilledRepairIsFinishedByTheNext(t *testing.T) {
	// Not parallel: it must get a core in time to kill the program.
	s := newScene(t, true)
	b := s.copy(t)
	flipIn(t, logBlock(t, b), `"unshare"`)
	flipIn(t, logBlock(t, b), "one-0-1")
	// Each try is killed once it has written a little more than the last.
	for step := int64(1); ; step *= 4 {
		size := fileSize(logBlock(t, b).Path)
		p := b.Spawn("repair")
		for !p.Exited() && fileSize(logBlock(t, b).Path) < size+step*200 {
			continue
		}
		if p.Kill(); !fileExists(filepath.Join(b.Data, "damage.json")) {
			break
		}
		tryUp(b).Want(1, "belay repair")
	}
	b.Run("verify").Want(0, "0 faults")
	b.Start()
	c := b.Client()
	s.checkUsable(t, b, c)
	s.checkRights(t, c)
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func TestBackupAndRestoreAroundDamage(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s := open(t, b.Client(), "work")
	complete(t, s, "kept")
	b.Run("backup", "good.bak").Want(0)
	good := contents(t, b.Workspace)
	complete(t, s, "lost")

	// The running server still has the block in memory, and knows of nothing wrong.
	flipIn(t, logBlock(t, b), "echo: lost")
	b.Run("backup", "good.bak").Want(1, "no backup was made", "BELAY_LOG")
	b.Run("verify").Want(1, "BELAY_LOG")
	b.Run("doctor", "--no-prompt").Want(1, "BELAY_LOG")
	if !maps.Equal(good, contents(t, b.Workspace)) {
		t.Error("the last good backup was replaced, or another file was left")
	}
	b.Up.Stop()
	tryUp(b).Want(1, "restore a backup")

	b.Run("restore", "good.bak").Want(0, "has been moved to", "Restored 1 session")
	b.Crash()
	b.Run("replay", "work").Want(0, "echo: kept")
	b.Run("verify").Want(0, "0 faults")
	if _, err := s.Receipt(t.Context(), "lost"); !errors.Is(err, events.ErrNotFound) {
		t.Errorf("the turn after the backup: %v", err)
	}
}

func TestKilledBackupAndRestoreLeaveNoFalsehood(t *testing.T) {
	// Not parallel: it must get a core in time to kill each program.
	b := harness.Up(t, "")
	s := open(t, b.Client(), "work")
	complete(t, s, "large", client.File{Name: "large", Data: noise(8 << 20)})
	b.Run("backup", filepath.Join(b.Dir, "whole.bak")).Want(0)

	before := contents(t, b.Workspace)
	backup := b.Spawn("backup", "cut.bak")
	for !backup.Exited() && !writing(backup, b.Workspace) {
		continue
	}
	backup.Kill()
	for path := range contents(t, b.Workspace) {
		if _, was := before[path]; !was && strings.HasPrefix(filepath.Base(path), ".") {
			t.Errorf("a killed backup left %s", path)
		}
	}

	other := harness.New(t, "")
	restore := other.Spawn("restore", filepath.Join(b.Dir, "whole.bak"))
	for !restore.Exited() && fileSize(blocks.FolderOf(other.Data, "BELAY_BLOBS").Block(1).Path) == 0 {
		continue
	}
	restore.Kill()
	for _, command := range [][]string{{"verify"}, {"backup", "half.bak"}, {"doctor", "--no-prompt"}, {"repair"}} {
		other.Run(command...).Want(1, "run `belay restore` again")
	}
	other.Run("restore", filepath.Join(b.Dir, "whole.bak")).Want(0)
	other.Run("verify").Want(0, "0 faults")
}

// writing reports whether a process has a file open in a folder. It sees that only on Linux.
func writing(p *harness.Process, dir string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Cmd.Process.Pid))
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, _ := os.Readlink(descriptor)
		return strings.HasPrefix(target, dir+"/")
	})
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// The kill comes sooner than the ledger's next writing, as a rule.
func TestTheLossOfATurnThatHasJustRunIsNoticed(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s := open(t, b.Client(), "work")
	complete(t, s, "first")
	awaitLedger(t, b)
	complete(t, s, "second")
	b.Up.Kill()
	cutFrom(t, logBlock(t, b), "second")
	tryUp(b).Want(1, "missing from its end")
	b.Run("repair").Want(0)
	b.Start()
	complete(t, s, "third")
	if prompts := b.Prompts(); !slices.Equal(prompts, []string{"first", "second", "third"}) {
		t.Errorf("the agent had %q", prompts)
	}
}

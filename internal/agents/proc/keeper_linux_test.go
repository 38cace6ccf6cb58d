package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// family prints the ids of itself, a child, a child in a new session, and an
// orphan in a new session that ignores SIGTERM. All of them hold stdout.
const family = `echo $$
sleep 600 & echo $!
setsid sh -c 'echo $$; exec sleep 600' &
(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &)
read line`

func readPids(t *testing.T, r io.Reader, n int) []int {
	t.Helper()
	pids, lines := make([]int, n), bufio.NewReader(r)
	for i := range pids {
		if _, err := fmt.Fscanln(lines, &pids[i]); err != nil {
			t.Fatal(err)
		}
	}
	return pids
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	limit := time.After(time.Minute)
	for _, pid := range pids {
		for exists(pid) {
			select {
			case <-time.After(poll):
			case <-limit:
				t.Fatalf("process %d lives on", pid)
			}
		}
	}
}

func TestKillEndsEveryDescendant(t *testing.T) {
	t.Parallel()
	p := run(t, sh, t.TempDir(), family)
	pids := readPids(t, p.Stdout, 4)
	if p.Pid() != pids[0] {
		t.Errorf("Pid is %d, want %d", p.Pid(), pids[0])
	}
	go p.Kill() //nolint:errcheck // The next call returns the same error.
	kill(t, p)
	for _, pid := range pids {
		if exists(pid) {
			t.Errorf("process %d outlived Kill", pid)
		}
	}
	expect(t, p.Stdout, "")
}

func TestKillGivesAChanceToCleanUp(t *testing.T) {
	p := run(t, sh, t.TempDir(), "trap 'echo bye; exit 0' TERM; sleep 600 & echo $$; wait")
	readPids(t, p.Stdout, 1)
	kill(t, p)
	expect(t, p.Stdout, "bye\n")
}

func TestEachDescendantIsAskedToStopOnce(t *testing.T) {
	t.Parallel()
	p := run(t, sh, t.TempDir(), `stay='trap "echo asked" TERM; echo $$; while :; do sleep 0.05; done'; sh -c "$stay" & setsid sh -c "$stay" & wait`)
	readPids(t, p.Stdout, 2)
	kill(t, p)
	expect(t, p.Stdout, "asked\nasked\n")
}

func TestExitEndsEveryDescendant(t *testing.T) {
	t.Parallel()
	p := run(t, sh, t.TempDir(), family+"; echo last words")
	pids := readPids(t, p.Stdout, 4)
	p.Stdin.Close()
	<-p.Done()
	expect(t, p.Stdout, "last words\n")
	awaitDeath(t, pids)
}

func TestKillOutrunsForks(t *testing.T) {
	t.Parallel()
	p := run(t, sh, t.TempDir(), "trap '' TERM; echo $$; while :; do (setsid sleep 600 &); sleep 0.05; done")
	readPids(t, p.Stdout, 1)
	kill(t, p)
	// Read the pipe itself, which ends only if every holder is dead.
	pipe := p.Stdout.(*output).file
	if err := pipe.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	expect(t, pipe, "")
}

func TestAgentDiesWithItsKeeper(t *testing.T) {
	p := run(t, sh, t.TempDir(), "sleep 600 & echo $PPID; wait")
	if err := syscall.Kill(readPids(t, p.Stdout, 1)[0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-p.Done()
	if p.Err() == nil {
		t.Error("the agent seems to have succeeded")
	}
	expect(t, p.Stdout, "")
}

func TestAgentInheritsNoOtherFiles(t *testing.T) {
	p := run(t, sh, t.TempDir(), "ls /proc/$$/fd; :")
	expect(t, p.Stdout, "0\n1\n2\n")
}

// TestMain makes the test binary an owner when it is named so.
func TestMain(m *testing.M) {
	if os.Args[0] != "owner" {
		m.Run()
		return
	}
	p, err := Start(sh, "/", family+"; sleep 600")
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(os.Stdout, p.Stdout)
}

func TestOwnersDeathEndsEveryDescendant(t *testing.T) {
	t.Parallel()
	owner := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"owner"}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	out, err := owner.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	defer owner.Wait()         //nolint:errcheck // It is killed.
	defer owner.Process.Kill() //nolint:errcheck // It is usually dead by now.
	pids := readPids(t, out, 4)
	// The whole group, as a terminal would: a keeper in it would leave orphans.
	if err := syscall.Kill(-owner.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitDeath(t, pids)
}

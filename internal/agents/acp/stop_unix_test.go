//go:build unix

package acp

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/agents"
)

// The tap is a pipe, so the agent reads its input no faster than the test does.
func TestStopDuringThePromptsWriteReachesTheAgent(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tap")
	equal(t, syscall.Mkfifo(path, 0o600), nil)
	tap := must(os.OpenFile(path, os.O_RDWR, 0))
	defer tap.Close()
	giveUp := time.AfterFunc(20*time.Second, func() { tap.Close() })
	defer giveUp.Stop()
	var heard []byte
	hear := func(method string) {
		piece := make([]byte, 32<<10)
		for !bytes.Contains(heard, []byte(method)) {
			n, err := tap.Read(piece)
			if err != nil {
				t.Fatalf("the agent got no %s: %v", method, err)
			}
			heard = append(heard, piece[:n]...)
		}
	}

	config := fake(t, "")
	config.Program.Command[1] = "tapped"
	config.Program.Env["TAP"] = path
	r := startWith(t, config, agents.Launch{}).say("[ask] " + strings.Repeat("x", 512<<10))
	hear("session/prompt")
	r.Stop()
	hear("session/cancel")
	_, _ = r.Wait()
}

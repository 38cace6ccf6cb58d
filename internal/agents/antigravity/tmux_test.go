//go:build interop

package antigravity

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/test/fake/fakeagy"
)

// showInTmux puts a screen in a real pane. typed returns the keys it was sent.
func showInTmux(r *rig, screen string) (typed func() string) {
	dir, err := os.MkdirTemp("", "tmux") // A socket's path must be short.
	if err != nil {
		r.Fatal(err)
	}
	r.driver.Pane = Pane{Target: "agy", Socket: filepath.Join(dir, "socket")}
	tmux := func(args ...string) string {
		cmd := exec.Command("tmux", append([]string{"-f", os.DevNull, "-S", r.driver.Pane.Socket}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		out, err := cmd.CombinedOutput()
		if err != nil {
			r.Fatalf("tmux %q: %v: %s", args, err, out)
		}
		return string(out)
	}
	await := func(cond func() bool) {
		for deadline := time.Now().Add(time.Minute); !cond(); <-time.After(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				r.Fatal("the pane did not respond")
			}
		}
	}
	keys := filepath.Join(dir, "keys")
	tmux("new-session", "-d", "-s", "agy", "sh", "-c", `stty -icanon -echo; echo "$1"; exec cat > "$2"`, "sh", screen, keys)
	r.Cleanup(func() {
		tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	await(func() bool { return strings.Contains(tmux("capture-pane", "-p", "-t", "agy"), "4. No") })
	return func() string {
		tmux("send-keys", "-t", "agy", "Z") // It arrives after whatever the driver sent.
		var data []byte
		await(func() bool {
			data, _ = os.ReadFile(keys)
			return strings.HasSuffix(string(data), "Z")
		})
		return strings.TrimSuffix(string(data), "Z")
	}
}

func TestTmuxGetsEscapeOnlyForTheLeftoverPrompt(t *testing.T) {
	const menu = "\n> 1. Yes\n  2. Always here\n  3. Always\n  4. No"
	for _, c := range []struct{ name, screen, script, keys string }{
		{"the prompt is left over", "Run?\n  ls" + menu, "run ls", "\x1b"},
		{"another prompt is showing", "Run?\n  rm -f x" + menu, "run ls", ""},
		{"the prompt has gone", "Run?\n  ls" + menu + "\n\nesc to cancel", "run ls", ""},
		{"two look alike, and one still waits", "Run?\n  ls" + menu, "run ls ;; ls", "\x1b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := attach(t, fakeagy.Options{})
			typed := showInTmux(r, c.screen)
			r.AllowAll()
			r.prompt(c.script).Complete()
			r.want("keys", []byte(typed()), []byte(c.keys))
		})
	}
}

func TestTmuxNeverAnswersTheRmThatReplacedLs(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	typed := showInTmux(r, "Run?\n  rm -f x\n> 1. Yes\n  4. No")
	r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, Retry: "rm -f x"})
	running := r.prompt("run ls")
	r.NextGate().Allow()
	r.NextGate()
	r.want("keys, commands", []any{typed(), r.agy.Ran()}, "[ []]")
	running.Stop()
	_, _ = running.Wait()
}

//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

var sh = agents.Program{Command: []string{"/bin/sh", "-c"}}

func run(t *testing.T, program agents.Program, workspace string, args ...string) *Process {
	t.Helper()
	p, err := Start(program, workspace, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { kill(t, p) })
	return p
}

func kill(t *testing.T, p *Process) {
	t.Helper()
	if err := p.Kill(); err != nil {
		t.Error(err)
	}
}

func expect(t *testing.T, r io.Reader, want string) {
	t.Helper()
	if got, err := io.ReadAll(r); err != nil || string(got) != want {
		t.Errorf("read %q, %v; want %q", got, err, want)
	}
}

func TestOutputOutlastsTheProcess(t *testing.T) {
	p := run(t, sh, t.TempDir(), "cat; echo oops >&2")
	if _, err := io.WriteString(p.Stdin, "hello"); err != nil {
		t.Fatal(err)
	}
	p.Stdin.Close()
	<-p.Done()
	kill(t, p)
	expect(t, p.Stdout, "hello")
	expect(t, p.Stderr, "oops\n")
	if err := p.Err(); err != nil {
		t.Error(err)
	}
}

func TestCombinedKeepsOrder(t *testing.T) {
	p, err := StartCombined(sh, t.TempDir(), "echo 1; echo 2 >&2; echo 3")
	if err != nil {
		t.Fatal(err)
	}
	defer kill(t, p)
	expect(t, p.Stdout, "1\n2\n3\n")
	expect(t, p.Stderr, "")
}

func TestErrSaysHowItEnded(t *testing.T) {
	for script, want := range map[string]string{"exit 3": "exit status 3", "kill -9 $$": "signal: killed", "kill 0": "signal: terminated"} {
		p := run(t, sh, t.TempDir(), script)
		<-p.Done()
		if err := p.Err(); err == nil || err.Error() != want {
			t.Errorf("%s: %v, want %s", script, err, want)
		}
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	junk := filepath.Join(dir, "junk")
	if err := os.WriteFile(junk, []byte("\x00\x01"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		command         []string
		workspace, want string
		is              error
	}{
		{nil, dir, "no command", nil},
		{[]string{"no-such-agent"}, dir, "no-such-agent", exec.ErrNotFound},
		{[]string{"./junk"}, dir, "./junk", os.ErrNotExist},
		{[]string{junk}, dir, "exec format error", nil},
		{[]string{"sh", "a\x00"}, dir, "NUL", nil},
		{[]string{"sh"}, filepath.Join(dir, "gone"), "does not exist", events.ErrWorkspace},
		{[]string{"sh"}, junk, "not a folder", events.ErrWorkspace},
	} {
		_, err := Start(agents.Program{Command: c.command}, c.workspace)
		if err == nil || !strings.Contains(err.Error(), c.want) || c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("%q in %s: %v, want %q", c.command, c.workspace, err, c.want)
		}
	}
}

func TestEnvironmentIsCleaned(t *testing.T) {
	for _, name := range []string{"BELAY_TOKEN", "AWS_SECRET_ACCESS_KEY", "HOME", "https_proxy", "TZ"} {
		t.Setenv(name, "owner")
	}
	program := sh
	program.Env = map[string]string{"OWN": "\xff", "TZ": "UTC"}
	p := run(t, program, t.TempDir(), `echo "$BELAY_TOKEN,$AWS_SECRET_ACCESS_KEY,$GOMAXPROCS,$HOME,$https_proxy,$TZ,$OWN"`)
	expect(t, p.Stdout, ",,,owner,owner,UTC,\xff\n")
}

func TestWrapperAndWorkspace(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	program := sh
	program.Wrapper = []string{"env", "BOX={workspace}/box"}
	p := run(t, program, dir, `echo "$BOX" "$(pwd -P)" {workspace}`)
	expect(t, p.Stdout, dir+"/box "+dir+" {workspace}\n")
}

func TestProgramIsFoundOnItsOwnPath(t *testing.T) {
	bin := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(bin, "my-agent")); err != nil {
		t.Fatal(err)
	}
	program := agents.Program{Command: []string{"my-agent", "-c", "echo found"}, Env: map[string]string{"PATH": bin}}
	expect(t, run(t, program, t.TempDir()).Stdout, "found\n")
}

func TestGroupKill(t *testing.T) {
	for name, end := range map[string]func(group){
		"by its runner":         group.end,
		"by its runner's death": func(g group) { g.lifeline.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := pipes(1)
			if err != nil {
				t.Fatal(err)
			}
			defer closeAll(r...)
			c, err := resolve(sh, t.TempDir(), []string{"trap '' TERM; sleep 600 & echo; wait"})
			if err != nil {
				t.Fatal(err)
			}
			t.Parallel()
			g, err := launchGroup(c, []*os.File{r[0], w[0], w[0]})
			closeAll(w...)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := r[0].Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			go end(g.(group))
			if err := g.wait(); err == nil || err.Error() != "signal: killed" {
				t.Errorf("ended with %v", err)
			}
			// Only the death of every holder ends the pipe.
			expect(t, r[0], "")
		})
	}
}

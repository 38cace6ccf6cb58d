package fakeagent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// roleVariable makes this program the child or the grandchild of [spawn].
const roleVariable = "FAKEAGENT_ROLE"

func again(role string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		die("%v", err)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// descend never returns. The child exits at once, which orphans the grandchild.
func descend() {
	if os.Getenv(roleVariable) == "grandchild" {
		time.Sleep(10 * time.Minute)
		os.Exit(0)
	}
	cmd := again("grandchild")
	cmd.SysProcAttr = newSession()
	if err := cmd.Start(); err != nil {
		die("%v", err)
	}
	fmt.Print(cmd.Process.Pid)
	os.Exit(0)
}

func (t *turn) spawn() error {
	pid, err := again("child").Output()
	if err != nil {
		return err
	}
	if len(t.args) == 0 {
		return t.say(string(pid))
	}
	if err := os.WriteFile(filepath.Join(t.cwd, t.arg(0)), append(pid, '\n'), 0o600); err != nil {
		return err
	}
	return errors.Join(t.say(string(pid)), t.waitForCancel())
}

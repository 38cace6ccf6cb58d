package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
)

// maxArgument is the longest prompt that goes on the command line. Linux takes
// 128 KiB in one argument.
const maxArgument = 100 << 10

func defaultCommand() []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd", "/d", "/q", "/c"}
	}
	return []string{"/bin/sh", "-c"}
}

// command is one prompt's process.
type command struct {
	*proc.Process
	script string // the file that holds the prompt, if one does
}

func startCommand(program agents.Program, workspace, text string) (*command, error) {
	var c command
	var err error
	// cmd does not read quotes as other programs do, so it always gets a file.
	batch := strings.TrimSuffix(strings.ToLower(filepath.Base(program.Command[0])), ".exe") == "cmd"
	switch {
	case batch:
		c.script, err = writeScript("belay-*.cmd", text)
		text = c.script
	case len(text) > maxArgument:
		c.script, err = writeScript("belay-*.sh", text)
		program.Sandbox = program.Sandbox.Reading(c.script)
		text = ". '" + strings.ReplaceAll(c.script, "'", `'\''`) + "'"
	case text[0] == '-' || text[0] == '+':
		text = " " + text // Or the shell would take it for an option of its own.
	}
	if err == nil {
		c.Process, err = proc.StartCombined(program, workspace, text)
	}
	if err != nil {
		c.removeScript()
		return nil, err
	}
	_ = c.Stdin.Close()
	return &c, nil
}

// writeScript makes a file that only this user can read.
func writeScript(pattern, text string) (path string, err error) {
	dir, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	f, err := os.CreateTemp(dir, pattern)
	if err == nil {
		path = f.Name()
		_, err = f.WriteString(text)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return path, fmt.Errorf("cannot save the command to run it: %w", err)
	}
	return path, nil
}

func (c *command) removeScript() {
	if c.script != "" {
		_ = os.Remove(c.script)
	}
}

func (c *command) kill() error {
	defer c.removeScript()
	return c.Kill()
}

// relay passes on the output until the command and its descendants are dead.
func (c *command) relay(say func(string) error) error {
	if err := stream(c.Stdout, say); err != nil {
		return errors.Join(err, c.kill())
	}
	<-c.Done() // A command may close its output and carry on.
	err := c.Err()
	if err != nil {
		err = fmt.Errorf("the command ended with %w", err)
	}
	return errors.Join(err, c.kill())
}

// stream passes on r's text as it comes, in whole characters. Bytes that are
// not UTF-8 become U+FFFD.
func stream(r io.Reader, say func(string) error) error {
	// The decoder's writer holds back the start of a character until its end.
	w := transform.NewWriter(textWriter(say), unicode.UTF8.NewDecoder())
	if _, err := io.Copy(w, r); err != nil {
		return err
	}
	return w.Close()
}

type textWriter func(string) error

func (w textWriter) Write(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	return len(b), w(string(b))
}

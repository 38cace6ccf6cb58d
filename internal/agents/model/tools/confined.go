package tools

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/proc"
)

// With a sandbox, a call of a file tool is run by this same program, started again
// in there. So the kernel holds it to the very rules that bind the shell.

// fileToolFlag is the one argument that makes this program run a [fileCall].
const fileToolFlag = "--belay-file-tool"

type fileCall struct{ Name, Input, Workspace string }

type fileResult struct{ Output, Failure string }

func init() {
	if len(os.Args) != 2 || os.Args[1] != fileToolFlag {
		return
	}
	var call fileCall
	err := gob.NewDecoder(os.Stdin).Decode(&call)
	if err == nil {
		err = gob.NewEncoder(os.Stdout).Encode(call.run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	// Not os.Exit, whose hooks pause for a second under the race detector.
	syscall.Exit(0)
}

func (call fileCall) run() (result fileResult) {
	box := &Box{workspace: call.Workspace, tools: []tool{readTool, searchTool, editTool}}
	c := box.Prepare(llm.Block{Name: call.Name, Text: call.Input})
	err := c.Err
	if err == nil {
		result.Output, err = c.Run(context.Background(), nil)
	}
	if err != nil {
		result.Failure = err.Error()
	}
	return result
}

func (b *Box) runConfined(ctx context.Context, call fileCall) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	program := agents.Program{Command: []string{self, fileToolFlag}, Sandbox: b.program.Sandbox}
	p, err := b.spawn(func() (*proc.Process, error) { return proc.Start(program, b.workspace) })
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = p.Kill() })()

	var result fileResult
	err = gob.NewEncoder(p.Stdin).Encode(call)
	if err == nil {
		err = gob.NewDecoder(p.Stdout).Decode(&result)
	}
	killed := p.Kill()
	_, _ = io.Copy(io.Discard, p.Stdout) // Reading to the end releases a pipe.
	said, _ := io.ReadAll(p.Stderr)
	switch {
	case err != nil:
		err = fmt.Errorf("the tool's process ended with %w: %s", cmp.Or(p.Err(), err), strings.TrimSpace(string(said)))
		return "", cmp.Or(ctx.Err(), err)
	case result.Failure != "":
		return result.Output, errors.New(result.Failure)
	}
	return result.Output, killed
}

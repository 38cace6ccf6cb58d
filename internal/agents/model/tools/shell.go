package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/proc"
)

var shellTool = tool{llm.Tool{
	Name: "shell",
	Description: "Run a command in a new shell in the workspace, with no input. " +
		"Whatever it leaves running is killed when it ends.",
	Schema: schema(object{
		"command": field("string", "The command"),
		"timeout": field("integer", "Seconds until it is killed: 120 by default, and at most 3600"),
	}, "command"),
}, func(b *Box, c *Call) error {
	var args struct {
		Command string
		Timeout uint32
	}
	if err := c.decode(&args); err != nil {
		return err
	}
	if strings.TrimSpace(args.Command) == "" {
		return errors.New("command is required")
	}
	c.Tool.Kind = "execute"
	c.Tool.Title = args.Command
	c.Tool.Command = args.Command
	c.Run = func(ctx context.Context, progress func(string)) (string, error) {
		limit := time.Duration(min(cmp.Or(args.Timeout, 120), 3600)) * time.Second
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the command was killed after %s", limit))
		defer cancel()
		return b.shell(ctx, args.Command, progress)
	}
	return nil
}}

// spawn holds mu while a process starts, so that Close misses none.
func (b *Box) spawn(start func() (*proc.Process, error)) (*proc.Process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errors.New("the turn is over")
	}
	p, err := start()
	if err == nil {
		b.closers = append(b.closers, p.Kill)
	}
	return p, err
}

func (b *Box) shell(ctx context.Context, command string, progress func(string)) (string, error) {
	program := b.program
	if len(program.Command) == 0 {
		program.Command = []string{"/bin/sh", "-c"}
		if runtime.GOOS == "windows" {
			program.Command = []string{"powershell", "-NoProfile", "-NonInteractive", "-Command"}
		}
	}
	// The space keeps a command that begins with - from being the shell's option.
	p, err := b.spawn(func() (*proc.Process, error) { return proc.StartCombined(program, b.workspace, " "+command) })
	if err != nil {
		return "", err
	}
	_ = p.Stdin.Close()
	defer context.AfterFunc(ctx, func() { _ = p.Kill() })()

	var out clip
	text := unicode.UTF8.NewDecoder().Reader(p.Stdout)
	buf := make([]byte, 32<<10)
	for err == nil {
		// The decoder gives whole characters to a buffer larger than its own.
		var n int
		n, err = text.Read(buf)
		if n > 0 && out.total < maxOutput {
			progress(string(buf[:n]))
		}
		out.add(string(buf[:n]))
	}
	<-p.Done()
	if err = p.Err(); err != nil {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("the command ended with %w", err))
	}
	return out.String(), errors.Join(err, p.Kill())
}

package antigravity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/plain"
)

// launch starts agy with a token of our own, and returns once it answers. Only
// ports that the process itself listens on are ever sent that token.
func (a *agent) launch(ctx context.Context, workspace string, args ...string) (*proc.Process, *client, error) {
	program := a.Program
	token := rand.Text()
	program.Sandbox = program.Sandbox.Reading(a.folder)
	if len(program.Command) == 0 {
		program.Command = []string{findAgy()}
	}
	// agy reads this flag only if it comes first.
	program.Command = slices.Insert(slices.Clone(program.Command), 1, "--csrf_token="+token)
	p, err := proc.StartCombined(program, workspace, args...)
	if err != nil {
		return nil, nil, err
	}
	last := make(chan string, 1)
	go func() { last <- tail(p.Stdout) }()

	c, err := a.discover(ctx, p, token)
	if err != nil {
		err = errors.Join(err, p.Kill())
		if said := strings.TrimSpace(plain.Text(strings.ReplaceAll(<-last, token, "[token]"))); said != "" {
			err = fmt.Errorf("%w; it said: %s", err, said)
		}
		return nil, nil, err
	}
	return p, c, nil
}

func findAgy() string {
	if _, err := exec.LookPath("agy"); err != nil {
		home, _ := os.UserHomeDir()
		if path, err := exec.LookPath(filepath.Join(home, ".local", "bin", "agy")); err == nil {
			return path
		}
	}
	return "agy"
}

func (d *driver) discover(ctx context.Context, p *proc.Process, token string) (*client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, d.patience, fmt.Errorf("agy opened no RPC port in %s; run it once in this folder, to log in and trust it", d.patience))
	defer cancel()
	for {
		ports, err := listeners(p.Pid())
		if err != nil {
			return nil, fmt.Errorf("cannot find agy's port, so start agy yourself and set address: %w", err)
		}
		slices.Sort(ports) // The lower one is TLS.
		for _, port := range ports {
			c := newClient(fmt.Sprintf("127.0.0.1:%d", port), token)
			probe, cancel := context.WithTimeout(ctx, 2*time.Second)
			err := c.call(probe, "Heartbeat", object{}, nil)
			cancel()
			if err == nil {
				return c, nil
			}
			c.close()
			if unauthenticated(err) {
				return nil, err
			}
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-p.Done():
			return nil, exited(p)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func exited(p *proc.Process) error {
	if err := p.Err(); err != nil {
		return fmt.Errorf("agy ended with %w", err)
	}
	return errors.New("agy exited")
}

// tail drains r, and returns the end of it.
func tail(r io.Reader) string {
	const keep = 1 << 10
	var last []byte
	for buf := make([]byte, 4<<10); ; {
		n, err := r.Read(buf)
		last = append(last, buf[:n]...)
		if len(last) > keep {
			last = slices.Delete(last, 0, len(last)-keep)
		}
		if err != nil {
			return string(last)
		}
	}
}

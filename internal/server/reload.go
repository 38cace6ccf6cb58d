package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner/process"
)

// A reload replaces the program and keeps the process. It first runs the program
// that is installed now with --check, so that a wrong file changes nothing. Then
// it stops as a crash would, only tidily, and starts that program in its own
// place with the listening socket still open. Runners carry the turns over, and
// connections wait in the socket's queue.

// handoverVariable passes a handover on. Its JSON is read by later releases.
const handoverVariable = "BELAY_HANDOVER"

// checkWithin bounds the trial of a new program and configuration.
const checkWithin = time.Minute

// handover is what a program tells the one that takes its place.
type handover struct {
	// Fixed has the settings that a reload cannot change.
	Fixed map[string]string `json:"fixed"`
	// Socket is the descriptor of the listening socket, or zero.
	Socket int `json:"socket,omitempty"`
	// Owner is the id of the owner that was suspended, and Runners the process ids of its children.
	Owner   string `json:"owner,omitempty"`
	Runners []int  `json:"runners,omitempty"`
}

// reloaded reports whether this program took another's place.
func (h handover) reloaded() bool { return h.Fixed != nil }

// takeHandover returns a zero handover after an ordinary start.
func takeHandover() handover {
	var h handover
	_ = json.Unmarshal([]byte(os.Getenv(handoverVariable)), &h)
	_ = os.Unsetenv(handoverVariable)
	return h
}

func (h handover) environment() []string {
	return append(os.Environ(), handoverVariable+"="+string(plain.JSON(h)))
}

// reloadRequest hears why a reload was refused, or nil as it begins.
type reloadRequest func(refusal error)

// reloader waits for a program's next reload.
type reloader struct {
	signals Signals
	log     *slog.Logger
	program string
	fixed   map[string]string
}

// newReloader must be called at the start, before another program can have been installed.
func newReloader(signals Signals, cfg *config.Config, log *slog.Logger) reloader {
	// By the name that it was started under, which may be a link that an upgrade moves.
	program, err := exec.LookPath(os.Args[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		program, _ = os.Executable() // a reload will say what is wrong
	}
	return reloader{signals: signals, log: log, program: program, fixed: fixedSettings(cfg)}
}

// await returns nil when the program is told to stop, and its successor when it
// is to reload. ready may put a reload off, or refuse it.
func (r reloader) await(ready func() error) *successor {
	for {
		select {
		case <-r.signals.Stop.Done():
			return nil
		case answer := <-r.signals.reloads:
			err := r.check()
			if err == nil {
				err = ready()
			}
			answer(err)
			if err == nil {
				r.log.Info("reloading", "program", r.program)
				return &successor{program: r.program, handover: handover{Fixed: r.fixed}}
			}
			r.log.Error("the reload was refused, and nothing has changed", "error", err)
		}
	}
}

func (r reloader) check() error {
	if !process.Supported {
		return errors.New("this system cannot replace a running program; restart Belay")
	}
	ctx, cancel := context.WithTimeout(r.signals.Stop, checkWithin)
	defer cancel()
	cmd := exec.CommandContext(ctx, r.program, slices.Concat(os.Args[1:], []string{"--check"})...)
	cmd.Env = handover{Fixed: r.fixed}.environment()
	output, err := cmd.CombinedOutput()
	said := strings.TrimSpace(strings.TrimPrefix(string(output), filepath.Base(r.program)+": "))
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case strings.Contains(said, "unknown flag: --check"):
		return fmt.Errorf("%s is from before reloads; stop Belay and start it again", r.program)
	case ran && exit.ExitCode() == 2:
		return &config.Error{Err: errors.New(said)}
	}
	return fmt.Errorf("%s failed its check (%w): %s", r.program, err, said)
}

// successor is the program that is to take this one's place.
type successor struct {
	program string
	handover
}

// takeSocket stops a listener, and keeps its address open for the successor.
func (s *successor) takeSocket(web *listener) {
	if web.tcp != nil {
		var err error
		s.Socket, err = duplicate(web.tcp)
		if err != nil {
			web.log.Warn("connections will be refused until the reload is done", "error", err)
		}
	}
	web.close()
}

// finish ends a program's run: it returns err, or else starts next if there is one.
func finish(next *successor, err error) error {
	if next == nil || err != nil {
		return err
	}
	return fmt.Errorf("could not start %s: %w", next.program, next.exec())
}

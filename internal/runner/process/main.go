package process

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

// trimAfter is how long after its start or a turn a runner gives its garbage back to the system.
const trimAfter = 3 * time.Second

// IsRunner reports whether this process was started as a runner.
func IsRunner() bool { return os.Args[0] == name }

// Main is the whole life of a runner's process, and returns its exit status.
func Main(newDriver func(json.RawMessage) (agents.Driver, error)) int {
	proc.Background(name)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	// Not signal.Ignore, which the agent would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)

	var s settings
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return fail(fmt.Errorf("only an owner starts a runner: %w", err))
	}
	driver, err := newDriver(s.Driver)
	if err != nil {
		return fail(err)
	}
	id := newID()
	defer register(s.DataDir, id)()
	nc, err := dial(s, id)
	if err != nil {
		return fail(err)
	}
	defer nc.Close()

	network := streams.NewRunnerNetwork(nc)
	trim := time.AfterFunc(trimAfter, debug.FreeOSMemory)
	r, err := runner.New(runner.Config{
		ID:          id,
		Session:     s.At.Session,
		Driver:      driver,
		Network:     network,
		Fingerprint: s.Fingerprint,
		Seek:        func(ctx context.Context) bool { return network.Seek(ctx, s.At, id) },
		TurnEnded:   func() { trim.Reset(trimAfter) },
	})
	if err != nil {
		return fail(err)
	}
	_ = nc.FlushTimeout(time.Second) // the owner repeats its first packet if it comes too soon
	answer(ready{ID: id})

	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		r.OwnerDied(s.Owner)
	}()
	select {
	case <-stop:
		r.Close()
	case <-r.Done():
	}
	_ = nc.FlushTimeout(time.Second) // the last packet says that the agent is dead
	return 0
}

func fail(err error) int {
	answer(ready{Failure: err.Error()})
	return 1
}

// answer begins a line of its own, since standard error may be in the middle of one.
func answer(r ready) {
	fmt.Printf("\n%s\n", plain.JSON(r))
}

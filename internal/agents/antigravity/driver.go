// Package antigravity drives Google's agy through its local RPC server.
//
// The protocol is undocumented Connect with JSON bodies, and has no published
// schema to generate a client from, so the few calls are written out here.
//
// One goroutine runs a turn. The stream only hurries text along and says when
// to look; every decision about a gate is made on a fresh read of the steps.
package antigravity

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/retry"
)

// Config says how to reach agy.
type Config struct {
	// Program starts an agy for each session. Its command defaults to agy.
	Program agents.Program
	// Address and Token, in place of Program, name an agy that already runs.
	Address, Token string
	// Model is the key, name or enum of the model to start with.
	Model string
	// Pane, if it has a target, shows the attached agy.
	Pane Pane
}

// pace holds the intervals, which tests shorten.
type pace struct {
	// poll is the time between reads when the stream cannot be relied on.
	poll time.Duration
	// quiet is how long a reading must last to be believed: agy shows IDLE for a
	// moment after a send.
	quiet time.Duration
	// patience bounds a start, a run of failed reads, and the wait for a retry.
	patience time.Duration
}

type driver struct {
	Config
	pace
}

// New returns a driver. It refuses an address that is not on loopback, because
// agy's certificate cannot be checked.
func New(c Config) (agents.Driver, error) {
	if address, err := netip.ParseAddrPort(c.Address); c.Address != "" && (err != nil || !address.Addr().IsLoopback()) {
		return nil, fmt.Errorf("agy's address must be a loopback address and a port, and %q is not", c.Address)
	}
	return &driver{c, pace{poll: 250 * time.Millisecond, quiet: 3 * time.Second, patience: 30 * time.Second}}, nil
}

func (d *driver) Resident() bool { return d.Address == "" }

func (d *driver) Sandbox() *sandbox.Policy { return d.Program.Sandbox }

var uuid = lazy.Regexp(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (d *driver) Start(ctx context.Context, launch agents.Launch) (agents.Agent, error) {
	a := &agent{driver: d, host: launch.Host}
	a.life, a.end = context.WithCancel(context.Background())
	handle := launch.Handle
	if !uuid().MatchString(handle) {
		handle = ""
	}
	err := a.connect(ctx, launch.Workspace, handle)
	if err == nil {
		err = a.open(ctx, handle)
	}
	if err != nil {
		_ = a.Close() // The first error is the one to tell.
		return nil, err
	}
	return a, nil
}

func (a *agent) connect(ctx context.Context, workspace, handle string) (err error) {
	if a.Address != "" {
		a.rpc = newClient(a.Address, a.Token)
		return a.rpc.call(ctx, "Heartbeat", object{}, nil)
	}
	if a.Program.Sandbox != nil {
		// A sandbox can be given only a folder that exists at its start.
		if err := a.makeFolder(); err != nil {
			return err
		}
	}
	if handle != "" {
		// An agy that will not start with the conversation may start without it.
		a.process, a.rpc, err = a.launch(ctx, workspace, "--conversation", handle)
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	a.process, a.rpc, err = a.launch(ctx, workspace)
	return err
}

// open finds the session's conversation, or starts one that will need priming.
func (a *agent) open(ctx context.Context, handle string) error {
	if handle != "" && a.knows(ctx, handle) {
		a.cascade = handle
		a.attached = true
		a.halt() // A lost turn may still be running there, or parked on a gate.
		return nil
	}
	var reply struct{ CascadeID string }
	if err := a.rpc.call(ctx, "StartCascade", object{"source": "CORTEX_TRAJECTORY_SOURCE_CLI"}, &reply); err != nil {
		return err
	}
	a.cascade = reply.CascadeID
	if a.cascade == "" {
		return fmt.Errorf("agy started a conversation and gave no id")
	}
	return nil
}

// knows gives an agy that has just started a moment to load the conversation.
func (a *agent) knows(ctx context.Context, cascade string) bool {
	for began := time.Now(); ; {
		var reply struct {
			Metadata struct{ RootConversationID string }
		}
		err := a.rpc.call(ctx, "GetConversationMetadata", object{"conversationId": cascade}, &reply)
		if err == nil || time.Since(began) > a.quiet || retry.Sleep(ctx, a.poll) != nil {
			return reply.Metadata.RootConversationID == cascade
		}
	}
}

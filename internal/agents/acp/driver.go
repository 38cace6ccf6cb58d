// Package acp runs any agent that speaks version 1 of the Agent Client Protocol
// on its standard input and output.
//
// The connection's reader translates the agent's messages one at a time, so the
// host sees them in the agent's order, and a host that blocks holds the agent
// back. A plain turn is one request and one response. Work that the agent begins
// with no prompt open gets a turn too: see unprompted.go.
//
// The wire types are written here and not taken from the ACP SDK, whose types
// lose fields that real agents depend on, such as Gemini's list of models.
package acp

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/jsonrpc"
)

// Config describes one kind of agent. [Preset.Config] makes one for a known agent.
type Config struct {
	// Name is what messages call the agent.
	Name    string
	Program agents.Program
	// Mode is the id of the agent's own mode in which it asks before it acts.
	// The agent is kept in that mode, and does not run if it cannot be. If Mode
	// is empty, the agent's mode is left alone.
	Mode string
	// Login tells a person how to log the agent in.
	Login string
	// EndWait is how long to listen after the agent has ended a turn, for one whose
	// last words may come after that.
	EndWait time.Duration
	// Terminal is the command that opens a session in the agent's terminal program.
	// "{session}" in it stands for the id, and the word "{command}" for Program's command.
	Terminal []string
	// MaxLine is the longest message to accept, in bytes. Zero means 64 MiB.
	MaxLine int

	// quietAfter, if set, replaces the constant of that name in a test.
	quietAfter time.Duration
	// receive, if set, takes all that the agent sends unasked.
	receive func(*jsonrpc.Request) error
}

// New returns a driver that keeps one process for each session.
func New(config Config) agents.Driver {
	if config.Name == "" {
		config.Name = "the agent"
	}
	return driver{config}
}

type driver struct{ config Config }

func (driver) Resident() bool { return true }

func (d driver) Sandbox() *sandbox.Policy { return d.config.Program.Sandbox }

func (d driver) Start(ctx context.Context, launch agents.Launch) (agents.Agent, error) {
	a, err := d.start(ctx, launch)
	if errors.Is(err, errResumeFatal) {
		// A saved session that kills the agent must not block Belay's for ever.
		launch.Handle = ""
		a, err = d.start(ctx, launch)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (d driver) start(ctx context.Context, launch agents.Launch) (*agent, error) {
	a, err := spawn(d.config, launch)
	if err != nil {
		return nil, err
	}
	if err := a.open(ctx); err != nil {
		if !errors.Is(err, errResumeFatal) {
			err = a.explain(ctx, err)
		}
		return nil, errors.Join(err, a.Close())
	}
	go a.guardMode()
	return a, nil
}

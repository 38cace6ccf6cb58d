package rig

import (
	"context"

	"github.com/belay/belay/internal/agents"
)

// Script is a driver with no process. It is called for every turn.
type Script func(ctx context.Context, host agents.Host, prompt string) error

// Resident implements [agents.Driver].
func (Script) Resident() bool { return false }

// Start implements [agents.Driver].
func (s Script) Start(_ context.Context, launch agents.Launch) (agents.Agent, error) {
	return scripted{s, launch.Host}, nil
}

type scripted struct {
	script Script
	host   agents.Host
}

func (s scripted) Run(ctx context.Context, turn agents.Turn) error {
	return s.script(ctx, s.host, turn.Prompt.Text)
}

func (scripted) Close() error { return nil }

package server

import (
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/antigravity"
	"github.com/belay/belay/internal/config"
)

func antigravityDriver(_ string, agent config.Agent, program agents.Program, _ *config.Config) (driverSettings, error) {
	token, err := agent.Token.Resolve()
	if err != nil {
		return driverSettings{}, err
	}
	return driverSettings{Antigravity: &antigravity.Config{
		Program: program, Address: agent.Address, Token: token, Model: agent.Model,
		Pane: antigravity.Pane{Target: agent.TmuxPane, Socket: agent.TmuxSocket},
	}}, nil
}

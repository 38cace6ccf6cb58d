package server

import (
	"maps"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/llm/anthropic"
	"github.com/belay/belay/internal/agents/model/llm/openai"
	"github.com/belay/belay/internal/config"
)

var modelAPIs = map[string]func(llm.Server) llm.Client{
	"openai":           openai.New,
	"openai-responses": openai.NewResponses,
	"anthropic":        anthropic.New,
}

// modelSettings has what a client is made from, in place of Config.Client.
type modelSettings struct {
	API    string
	Server llm.Server
	Config model.Config
}

func (s modelSettings) driver() agents.Driver {
	s.Config.Client = modelAPIs[s.API](s.Server)
	return model.New(s.Config)
}

func modelDriver(name string, agent config.Agent, program agents.Program, _ *config.Config) (driverSettings, error) {
	key, err := agent.APIKey.Resolve()
	if err != nil {
		return driverSettings{}, err
	}
	c := model.Config{
		Name: name, Secret: key, Server: events.Digest([]byte(agent.API + " " + agent.BaseURL))[:12],
		Model: agent.Model, Models: map[string]model.Model{}, System: agent.System, Reasoning: agent.Reasoning,
		MaxTokens: agent.MaxTokens, ContextSize: agent.ContextSize, MaxRounds: agent.MaxRounds,
		Tools: agent.Tools, MCPTools: map[string][]string{}, Program: program,
	}
	for id, m := range agent.Models {
		c.Models[id] = model.Model{ContextSize: m.ContextSize}
	}
	for _, id := range slices.Sorted(maps.Keys(agent.MCP)) {
		server, err := modelMCPServer(id, agent.MCP[id])
		if err != nil {
			return driverSettings{}, err
		}
		c.MCP = append(c.MCP, server)
		c.MCPTools[id] = agent.MCP[id].Tools
	}
	return driverSettings{Model: &modelSettings{API: agent.API, Server: llm.Server{URL: agent.BaseURL, Key: key}, Config: c}}, nil
}

func modelMCPServer(name string, c config.MCPServer) (_ events.MCPServer, err error) {
	resolve := func(secrets map[string]config.Secret) map[string]string {
		values := map[string]string{}
		for key, secret := range secrets {
			if err == nil {
				values[key], err = secret.Resolve()
			}
		}
		return values
	}
	server := events.MCPServer{
		Name:      name,
		Transport: "stdio",
		Command:   c.Command,
		Env:       resolve(c.Env),
		URL:       c.URL,
		Headers:   resolve(c.Headers),
	}
	if c.URL != "" {
		server.Transport = "http"
	}
	return server, err
}

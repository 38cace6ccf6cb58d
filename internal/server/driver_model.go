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

var modelAPIs = map[string]func(llm.Server) llm.Client{"openai": openai.New, "anthropic": anthropic.New}

func modelDriver(name string, agent config.Agent, program agents.Program, _ *config.Config) (agents.Driver, error) {
	key, err := agent.APIKey.Resolve()
	if err != nil {
		return nil, err
	}
	c := model.Config{
		Name: name, Client: modelAPIs[agent.API](llm.Server{URL: agent.BaseURL, Key: key}), Secret: key,
		Model: agent.Model, Models: map[string]model.Model{}, System: agent.System, Reasoning: agent.Reasoning,
		MaxTokens: agent.MaxTokens, ContextSize: agent.ContextSize, MaxRounds: agent.MaxRounds,
		Tools: agent.Tools, Program: program,
	}
	for id, m := range agent.Models {
		c.Models[id] = model.Model(m)
	}
	for _, id := range slices.Sorted(maps.Keys(agent.MCP)) {
		server, err := modelMCPServer(id, agent.MCP[id])
		if err != nil {
			return nil, err
		}
		c.MCP = append(c.MCP, server)
	}
	return model.New(c), nil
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
	server := events.MCPServer{Name: name, Transport: "stdio", Command: c.Command, Env: resolve(c.Env), URL: c.URL, Headers: resolve(c.Headers)}
	if c.URL != "" {
		server.Transport = "http"
	}
	return server, err
}

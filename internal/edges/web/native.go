package web

import (
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
)

func (c *call) agentSessions() error {
	intake.Release(c.r)
	q := client.AgentQuery{
		Pool:      c.query("pool"),
		Agent:     c.query("agent"),
		Workspace: c.query("workspace"),
		ID:        c.query("id"),
	}
	list, err := c.as.AgentSessions(c.ctx, q)
	if err != nil {
		return err
	}
	return c.ok(list)
}

type importBody struct {
	// ID is the agent's for the session, and Name is Belay's.
	ID        string `json:"id"`
	Name      string `json:"name,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Pool      string `json:"pool,omitempty"`
	InputID   string `json:"input_id,omitempty"`
}

func (c *call) importSession() error {
	var in importBody
	if err := c.decode(&in); err != nil {
		return err
	}
	intake.Release(c.r)
	q := client.AgentQuery{Pool: in.Pool, Agent: in.Agent, Workspace: in.Workspace, ID: in.ID}
	_, r, err := c.as.Import(c.ctx, q, in.Name, in.InputID)
	if r.Outcome == events.Refused {
		return withReceipt(r.Err(), r)
	}
	if err != nil {
		return err
	}
	return c.ok(r)
}

func (c *call) reclaim() error {
	return c.control(events.Command{Kind: events.KindReclaim, Reason: c.as.Principal().String() + " took it back"})
}

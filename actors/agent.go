package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// fairShare is how long a session with more turns queued keeps its agent while
// others wait for one. Starting an agent takes seconds, so it is not per turn.
const fairShare = 30 * time.Second

// agentState is the actor's side of its agent.
type agentState struct {
	seat      *seat
	seatedAt  time.Time
	idleSince time.Time
	retryAt   time.Time // when to look for room in the store again
	servers   mcpServers

	// Of the running turn.
	cancel context.CancelFunc
	gates  map[string]*gate
	folder string

	warnedOfFolder bool
}

// fromAgent is a call from a driver, to be made on the actor's goroutine.
type fromAgent struct {
	seat *seat
	call func(*session) error
}

func (s *session) onAgent(m fromAgent) error {
	if m.seat != s.agent.seat {
		return nil // it has been closed, and its callers are no longer waiting
	}
	return m.call(s)
}

// advance starts the next turn if it can, and gives up an agent that is not needed.
func (s *session) advance(now time.Time) {
	o, a := s.owner, &s.agent
	if a.retryAt = (time.Time{}); s.state().Running() {
		return
	}
	next := s.machine.CanStart() && !o.draining.Load()
	switch {
	case !next && (a.seat == nil || now.Sub(a.idleSince) >= o.cfg.AgentIdle):
		s.dismissAgent()
	case a.seat != nil && (!next || now.Sub(a.seatedAt) >= fairShare) && o.agents.wanted(s.mailbox):
		s.dismissAgent()
	}
	if !next {
		return
	}

	if o.store.CheckRoom(s.ctx, 0, streams.RoomForOutput) != nil {
		s.dismissAgent()
		s.machine.Wait(now, "the store is full")
		a.retryAt = now.Add(2 * time.Second)
		return
	}
	if driver, err := o.driver(s.state().Spec.Agent); err == nil && driver.Resident() && !o.agents.take(s.mailbox, true) {
		s.machine.Wait(now, fmt.Sprintf("all %d of the owner's agents are in use", o.cfg.MaxAgents))
		return
	}
	s.machine.Start(now)
	s.enterFolder(now)
}

// enterFolder warns, once, if another session's turn is running in the same folder.
func (s *session) enterFolder(now time.Time) {
	a, dir := &s.agent, s.state().Settings.Workspace
	a.folder = events.Digest([]byte(dir))[:12]
	if s.owner.peers.enter(a.folder) && !a.warnedOfFolder {
		a.warnedOfFolder = true
		s.machine.Output(now, events.Notice{
			Code: "shared_workspace",
			Text: fmt.Sprintf(`Another session is working in %s. Set isolation = "worktree" to give each session its own copy.`, dir),
		})
	}
}

func (s *session) leaveFolder() {
	if s.agent.folder != "" {
		s.owner.peers.leave(s.agent.folder)
		s.agent.folder = ""
	}
}

func (s *session) runTurn(run decide.RunTurn) {
	a, state := &s.agent, s.state()
	if a.seat == nil {
		a.seat, a.seatedAt = s.newSeat(), s.now()
	}
	var ctx context.Context
	ctx, a.cancel = context.WithCancel(a.seat.ctx)
	// When commits are slow, a short wait lets a quick turn's text share its last one.
	s.nextText = s.now().Add(min(s.commitTook/4, textInterval))
	a.seat.begin(ctx, job{
		RunTurn: run, agent: state.Spec.Agent, workspace: state.Settings.Workspace, handle: state.Handle,
		mcp: state.Settings.MCP, history: s.stored.Turn,
	})
}

// endTurn is the last call of each turn.
func (s *session) endTurn(err error, agentClosed bool) {
	s.machine.End(s.now(), err)
	s.agent.stopTurn()
	s.agent.idleSince = s.now()
	s.leaveFolder()
	if agentClosed {
		s.closeSeat()
	}
}

func (a *agentState) stopTurn() {
	if a.cancel != nil {
		a.cancel()
		a.cancel = nil
	}
}

// openGate ties a driver's request to the gate that the machine made of it, if it made one.
func (a *agentState) openGate(g *gate, id string) {
	if g.id = id; id == "" {
		close(g.closed)
		return
	}
	if a.gates == nil {
		a.gates = map[string]*gate{}
	}
	a.gates[id] = g
}

// closeGate hands a stored verdict, or the lack of one, to the request that it is for.
func (a *agentState) closeGate(id string, verdict *events.Resolution) {
	if g := a.gates[id]; g != nil {
		delete(a.gates, id)
		g.verdict = verdict
		close(g.closed)
	}
}

// closeSeat returns once the agent and its descendants are dead.
func (s *session) closeSeat() {
	if s.agent.seat != nil {
		s.agent.seat.close()
		s.agent.seat = nil
	}
}

// dismissAgent also gives up the session's place among the owner's agents.
func (s *session) dismissAgent() {
	s.closeSeat()
	s.owner.agents.leave(s.mailbox)
}

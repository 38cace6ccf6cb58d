package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// These keep the settings, which are in every snapshot, small.
const (
	maxChange  = 16 << 10
	maxOptions = 32
	maxMembers = 256
)

// configure applies a change whole or not at all.
func (m *Machine) configure(c events.Command, f Facts) *events.Error {
	if c.Change == nil {
		return events.ErrInvalid.With("the change is missing")
	}
	if size := jsonSize(c.Change); size > maxChange {
		return events.ErrTooLarge.With("the change is %d bytes; the limit is %d", size, maxChange)
	}
	for _, check := range []func(events.Command, Facts) *events.Error{
		m.checkTitle, m.checkMode, m.checkWorkspace, m.checkOptions, m.checkBudget, m.checkMembers,
		m.checkAgent, m.checkInstructions, m.checkGateTimeout,
	} {
		if refusal := check(c, f); refusal != nil {
			return refusal
		}
	}
	change := *c.Change
	if m.switches(change) {
		m.leaveAgent(c.By)
	} else {
		change.Agent = ""
	}
	if change.Workspace != "" {
		change.Workspace = f.Workspace
		m.dropRunner(c.By.String() + " moved the session")
	}
	if change.MCP != nil {
		change.MCP = new(m.allowedMCP(c))
	}
	configured := events.SessionConfigured{Change: change, By: c.By, Deferred: m.waitsForNextTurn(change)}
	if change.GateTimeout != "" && len(m.State.Gates) > 0 {
		configured.GatesExpire = m.gateExpiry(change.GateTimeout)
	}
	m.emit(configured)
	if len(change.Unshare) > 0 {
		m.unbindUnshared(c.By)
	}
	return nil
}

func (m *Machine) checkTitle(c events.Command, _ Facts) *events.Error {
	if n := len(c.Change.Title); n > events.MaxKeyBytes {
		return events.ErrTooLarge.With("the title is %d bytes; the limit is %d", n, events.MaxKeyBytes)
	}
	return nil
}

func (m *Machine) checkMode(c events.Command, _ Facts) *events.Error {
	switch mode := c.Change.Mode; {
	case mode == "" || mode == events.ModeDefault || mode == events.ModePlan:
		return nil
	case !mode.Valid():
		return events.ErrInvalid.With("%q is not a mode; choose plan, default, accept_edits or dont_ask", mode)
	case mode == events.ModeAcceptEdits && m.State.Settings.Mode == events.ModeDontAsk: // this tightens it
		return nil
	}
	return needs(c, events.Approver, "loosening the mode")
}

func (m *Machine) checkWorkspace(c events.Command, f Facts) *events.Error {
	if c.Change.Workspace == "" {
		return nil
	}
	// The workspace decides what a mode or a directory grant allows.
	if refusal := needs(c, events.Approver, "moving the workspace"); refusal != nil {
		return refusal
	}
	switch {
	case f.WorkspaceErr != nil:
		return events.ErrWorkspace.Wrap(f.WorkspaceErr)
	case m.State.Worktree != nil:
		return events.ErrWorkspace.With("the session has its own git worktree; start a new session for another folder")
	}
	return m.quiet()
}

func (m *Machine) checkOptions(c events.Command, _ Facts) *events.Error {
	agent := cmp.Or(c.Change.Agent, m.State.Spec.Agent)
	offered := m.State.Agent.Options
	count := len(m.State.Settings.Options)
	for _, id := range slices.Sorted(maps.Keys(c.Change.Options)) {
		value := c.Change.Options[id]
		if _, set := m.State.Settings.Options[id]; !set {
			count++
		}
		if id == "" || value == "" || len(id)+len(value) > events.MaxKeyBytes || count > maxOptions {
			return events.ErrInvalid.With("a session has up to %d options, each a name and a value of up to %d bytes",
				maxOptions, events.MaxKeyBytes)
		}
		// Until the agent has run, what it offers is unknown, and it will be the judge.
		if m.State.Agent.Name != "" && !m.switches(*c.Change) {
			if refusal := checkOffered(offered, id, value); refusal != nil {
				return refusal
			}
		}
		guarded := slices.ContainsFunc(m.rules.Guarded[agent], func(g string) bool {
			return strings.EqualFold(g, value)
		})
		if id == "model" && guarded && !c.Confirm {
			return events.ErrUnconfirmed.With("the operator has marked the model %s as guarded; confirm to use it",
				value)
		}
	}
	return nil
}

func checkOffered(offered []events.Option, id, value string) *events.Error {
	i := slices.IndexFunc(offered, func(o events.Option) bool { return o.ID == id })
	if i < 0 {
		return events.ErrUnsupported.With("the agent has no %q option", id)
	}
	var ids []string
	for _, choice := range offered[i].Choices {
		ids = append(ids, choice.ID)
	}
	if len(ids) > 0 && !slices.Contains(ids, value) {
		return events.ErrInvalid.With("the agent has no %s %q; it offers %s", id, value, strings.Join(ids, ", "))
	}
	return nil
}

func (m *Machine) checkBudget(c events.Command, _ Facts) *events.Error {
	switch b := c.Change.Budget; {
	case b == nil:
		return nil
	case b.Tokens < 0 || b.Cost < 0:
		return events.ErrInvalid.With("a budget cannot be negative")
	}
	return needs(c, events.Approver, "setting the budget")
}

func (m *Machine) checkMembers(c events.Command, _ Facts) *events.Error {
	share := c.Change.Share
	switch {
	case len(share)+len(c.Change.Unshare) == 0:
		return nil
	case !m.manages(c.By):
		return events.ErrForbidden.With("only the session's creator or an admin may change who it is shared with")
	case len(m.State.Settings.Members)+len(share) > maxMembers:
		return events.ErrTooLarge.With("a session can be shared with up to %d users and threads", maxMembers)
	}
	for _, member := range share {
		if err := events.CheckKey("user to share with", member); err != nil {
			return events.ErrInvalid.Wrap(err)
		}
	}
	return nil
}

// allowedMCP leaves out, with a notice, the servers that the sender may not add.
func (m *Machine) allowedMCP(c events.Command) []events.MCPRef {
	allowed := []events.MCPRef{}
	for _, ref := range *c.Change.MCP {
		if m.State.Spec.Runner != "" {
			text := fmt.Sprintf("The MCP server %q was skipped: a runner uses only those that are set up on its machine.", ref.Name)
			m.emit(events.Notice{Code: "mcp_forbidden", Text: text})
			continue
		}
		remote := ref.Transport == "http" || ref.Transport == "sse"
		if remote || c.By.Role == events.Admin || slices.Contains(m.State.Settings.MCP, ref) {
			allowed = append(allowed, ref)
			continue
		}
		m.emit(events.Notice{
			Code: "mcp_forbidden",
			Text: fmt.Sprintf("The MCP server %q was skipped: one that starts a command needs the admin role.",
				ref.Name),
		})
	}
	return allowed
}

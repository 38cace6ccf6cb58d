package tracing

import (
	"context"
	"time"

	"github.com/belay/belay/events"
)

// maxSteps bounds the tool calls and gates of one trace, and so a reader's memory.
const maxSteps = 10_000

// turnLog is what a turn's events say of its tool calls and gates, without their text.
type turnLog struct {
	// calls are in the order of their first events, so each comes after its parent.
	calls     []*call
	gates     []*gate
	takeovers []takeover
	// partial says that some calls or gates may be missing.
	partial bool

	declared []string // the agent's tools
	callByID map[string]*call
	gateByID map[string]*gate
}

// interval has a zero end while it is open.
type interval struct{ start, end time.Time }

type call struct {
	interval
	// parent is the call that stands for the sub-agent that made this one, or nil.
	parent     *call
	name, kind string
	status     events.ToolStatus
}

type gate struct {
	interval
	id, kind, callID string
	// outcome is a verdict, or "withdrawn".
	outcome, settledBy, via string
}

type takeover struct {
	at    time.Time
	epoch uint64
}

// readTurn returns what it could read, even with an error. A session that has been
// deleted meanwhile is no error, though its log is gone.
func readTurn(ctx context.Context, logs Logs, session string, turn *turnEnding) (*turnLog, error) {
	t := &turnLog{declared: turn.tools, callByID: map[string]*call{}, gateByID: map[string]*gate{}}
	started := false
	for record, err := range logs.Log(ctx, session, turn.after) {
		if err != nil {
			t.partial = true
			return t, err
		}
		for _, e := range record.Events {
			if e.Seq >= turn.last {
				t.partial = t.partial || !started || e.Seq > turn.last
				return t, nil
			}
			if b, ok := e.Body.(events.TurnStarted); ok {
				started = b.Generation == turn.generation
			}
			if started {
				t.apply(e)
			}
		}
	}
	t.partial = true
	return t, nil
}

func (t *turnLog) apply(e events.Event) {
	switch b := e.Body.(type) {
	case events.ToolUpdated:
		t.updateCall(e.Time, b.Tool)
	case events.GateOpened:
		t.openGate(e.Time, b.Gate)
	case events.GateDecided:
		t.openGate(e.Time, b.Gate)
		t.settleGate(e.Time, b.Resolution)
	case events.GateSettled:
		t.settleGate(e.Time, b.Resolution)
	case events.GateWithdrawn:
		if g := t.gateByID[b.Gate]; g != nil {
			g.end = e.Time
			g.outcome = "withdrawn"
		}
	case events.SessionClaimed:
		t.takeovers = append(t.takeovers, takeover{e.Time, e.Epoch})
	}
}

// admit reports whether there is room for another call or gate.
func (t *turnLog) admit() bool {
	full := len(t.calls)+len(t.gates) >= maxSteps
	t.partial = t.partial || full
	return !full
}

func (t *turnLog) updateCall(at time.Time, tool events.Tool) {
	c := t.callByID[tool.ID]
	if c == nil {
		if !t.admit() {
			return
		}
		c = &call{interval: interval{start: at}}
		if tool.Parent != "" {
			c.parent = t.callByID[tool.Parent]
		}
		t.calls = append(t.calls, c)
		t.callByID[tool.ID] = c
	}
	c.name = toolName(tool, t.declared)
	c.kind = toolKind(tool)
	c.status = tool.Status
	switch {
	case tool.Open():
		c.end = time.Time{}
	case c.end.IsZero():
		c.end = at
	}
}

func (t *turnLog) openGate(at time.Time, opened events.Gate) {
	if !t.admit() {
		return
	}
	g := &gate{interval: interval{start: at}, id: opened.ID, kind: string(opened.Kind), outcome: outcomeUnknown}
	if opened.Tool != nil {
		g.callID = opened.Tool.ID
	}
	t.gates = append(t.gates, g)
	t.gateByID[g.id] = g
}

func (t *turnLog) settleGate(at time.Time, r events.Resolution) {
	g := t.gateByID[r.Gate]
	if g == nil {
		return
	}
	g.end = at
	g.outcome = word(string(r.Verdict))
	switch {
	case r.Expired:
		g.settledBy = "expiry"
	case r.By != nil:
		g.settledBy = "person"
		g.via = word(r.By.Via)
	default:
		g.settledBy = "policy"
	}
}

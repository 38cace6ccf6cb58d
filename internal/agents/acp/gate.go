package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/jsonrpc"
)

// question is a request of the agent's that waits for a gate.
type question struct {
	gate   agents.Gate
	cancel context.CancelCauseFunc
}

var errTakenBack = errors.New("the agent withdrew its request")

// turnToAskIn runs under the order lock. It returns the turn that has admitted
// one more gate, or nil if there is nobody to ask.
func (a *agent) turnToAskIn() *turn {
	t := a.needTurn()
	a.attached()
	if t == nil || !t.admit() {
		return nil
	}
	return t
}

// answerer makes the agent's reply from a verdict. faithful says that the reply carries it.
type answerer func(events.Resolution) (reply object, faithful bool)

// ask opens a gate for r, in a turn from turnToAskIn. The agent gets what answer
// makes of the verdict, or else unanswered. Exactly one goroutine answers each
// request, and it calls the gate's Withdraw or Delivered before the turn can end.
func (a *agent) ask(t *turn, r *jsonrpc.Request, request agents.Request, unanswered object, answer answerer) {
	if t == nil {
		// The reader must not wait for a write.
		go a.reply(r, unanswered)
		return
	}
	ctx, cancel := context.WithCancelCause(t.ctx)
	q := &question{gate: a.launch.Host.Ask(request), cancel: cancel}
	t.track(r.ID, q)
	isPlan := request.Tool != nil && request.Tool.Plan != ""
	if isPlan {
		t.showsPlan.Store(true)
	}
	go func() {
		defer a.gateClosed(t)
		defer cancel(nil)
		verdict, err := q.gate.Wait(ctx)
		t.track(r.ID, nil)
		if isPlan && verdict.Verdict == events.Allow {
			t.showsPlan.Store(false)
		}
		if errors.Is(err, agents.ErrWithdrawn) && ctx.Err() == nil {
			t.mu.Lock()
			t.withdrawn = true
			t.mu.Unlock()
		}
		if t.stopped.Err() != nil {
			<-t.ctx.Done()
		}
		if err != nil || ctx.Err() != nil {
			reason := "the turn ended"
			if errors.Is(context.Cause(ctx), errTakenBack) {
				reason = errTakenBack.Error()
			}
			q.gate.Withdraw(reason)
			go a.reply(r, unanswered)
			return
		}
		if reply, faithful := answer(verdict); a.reply(r, reply) && faithful {
			q.gate.Delivered()
		}
	}()
}

func (a *agent) reply(r *jsonrpc.Request, result object) bool {
	// Not a.life: an agent may read the answer and exit before the write returns.
	return r.Reply(context.Background(), result) == nil
}

// admit reports whether the turn takes another gate, and if so counts its waiter.
func (t *turn) admit() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.waiters.Add(1)
	t.asking++
	return true
}

func (t *turn) isAsking() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asking > 0
}

func (t *turn) track(id json.RawMessage, q *question) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q == nil {
		delete(t.open, string(id))
	} else {
		t.open[string(id)] = q
	}
}

func (a *agent) cancelRequest(r *jsonrpc.Request) {
	var p struct{ RequestID json.RawMessage }
	decodeLeniently(r.Params, &p)
	if t := a.turn.Load(); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if q := t.open[string(p.RequestID)]; q != nil {
			q.cancel(errTakenBack)
		}
	}
}

type permissionOption struct{ OptionID, Kind, Name string }

var permissionCancelled = object{"outcome": object{"outcome": "cancelled"}}

// pick goes by kind alone: ids and order differ from agent to agent.
func pick(options []permissionOption, kind string) (object, bool) {
	i := slices.IndexFunc(options, func(o permissionOption) bool { return o.Kind == kind })
	if i < 0 {
		return permissionCancelled, false
	}
	return object{"outcome": object{"outcome": "selected", "optionId": options[i].OptionID}}, true
}

func (a *agent) askPermission(r *jsonrpc.Request) error {
	var p struct {
		SessionID string
		ToolCall  toolUpdate
		Options   []permissionOption
	}
	// Strictly, so that nobody approves a call of which a part was lost.
	if err := r.Decode(&p); err != nil {
		return err
	}
	if p.ToolCall.ToolCallID == "" {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "the request names no tool call")
	}
	a.order.Lock()
	t := a.turnToAskIn()
	a.subagents[p.SessionID].own(&p.ToolCall)
	a.reclaimCall(p.ToolCall.ToolCallID)
	p.ToolCall.Status = events.ToolPending
	known := a.upsertTool(p.ToolCall, false)
	request := a.requestFor(known)
	tool := *request.Tool
	a.order.Unlock()
	if lastsTheTurn(p.Options) {
		request.Message = strings.TrimSpace(request.Message + "\nIf you allow this, it holds for the rest of the turn, with no further question.")
	}

	a.ask(t, r, request, permissionCancelled, func(verdict events.Resolution) (object, bool) {
		allow, possible := pick(p.Options, "allow_once")
		if verdict.Verdict == events.Allow && possible {
			if tool.Plan != "" && tool.Parent == "" {
				a.planApproved()
			}
			a.setToolStatus(tool.ID, events.ToolRunning)
			return allow, true
		}
		if verdict.Verdict == events.Allow {
			a.notice("allow_once_missing", "%s offers no way to allow this call just once, so it was rejected.",
				a.config.Name)
		}
		t.mu.Lock()
		t.denials = append(t.denials, denial{tool, verdict})
		t.mu.Unlock()
		// Gemini says no more of a call that was rejected.
		a.setToolStatus(tool.ID, events.ToolFailed)
		reject, _ := pick(p.Options, "reject_once")
		return reject, verdict.Verdict != events.Allow
	})
	return nil
}

// requestFor runs under the order lock.
func (a *agent) requestFor(c *toolCall) agents.Request {
	tool := c.Tool
	tool.Plan = planToApprove(c)
	if tool.Plan == "" {
		return agents.Request{Tool: &tool, Message: c.note}
	}
	a.plans.shown = append(a.plans.shown, tool.Plan)
	return agents.Request{Tool: &tool} // The note is the plan again.
}

type denial struct {
	tool    events.Tool
	verdict events.Resolution
}

// followUp is the message that tells the agent why it was denied, for which ACP
// has no field. It is empty if nobody gave a reason.
func followUp(denials []denial) (text string, byPerson bool) {
	var lines []string
	for _, d := range denials {
		if d.verdict.Verdict != events.Deny || d.verdict.Reason == "" || d.verdict.Expired {
			continue
		}
		byPerson = byPerson || d.verdict.By != nil
		if d.tool.Plan != "" {
			lines = append(lines, sentBack(d.verdict))
			continue
		}
		what := events.Cut(cmp.Or(d.tool.Command, d.tool.Title, d.tool.Key()), 200)
		lines = append(lines, fmt.Sprintf("Permission for %q was denied, with this reason: %s", what, d.verdict.Reason))
	}
	return strings.Join(lines, "\n"), byPerson
}

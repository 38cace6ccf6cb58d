package tracing

import (
	"bytes"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakecollector"
)

func tool(id, name, parent string, status events.ToolStatus) events.Body {
	return events.ToolUpdated{Tool: events.Tool{ID: id, Name: name, Kind: "execute", Parent: parent, Status: status}}
}

func permission(id, call string) events.Gate {
	return events.Gate{ID: id, Kind: events.GatePermission, Tool: &events.Tool{ID: call}}
}

func verdict(gate string, v events.Verdict, by *events.Principal) events.Resolution {
	return events.Resolution{Answer: events.Answer{Gate: gate, Verdict: v}, By: by}
}

func TestTurnHasTheLogsShapeAndTimes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakecollector.Start(t))
	first, a := admission("first"), admission("second")
	a.Trace.Received = second(-1)
	w.begin(first)
	w.commit(events.InputQueued{Admission: a}, tool("t1", "Read", "", events.ToolCompleted))
	w.commit(w.ending(events.Completed), events.TurnStarted{Generation: 2, Admission: a.ID}) // at second 4
	w.commit(tool("t1", "Agent", "", events.ToolRunning))
	w.commit(tool("t2", "Bash", "t1", events.ToolPending), events.GateOpened{Gate: permission("g2-1", "t2")})
	w.commit(events.SessionClaimed{Holder: "next"})
	w.commit(events.GateSettled{Resolution: verdict("g2-1", events.Allow, &events.Principal{User: "kim", Via: "slack"})})
	w.commit(tool("t2", "Bash", "t1", events.ToolFailed))
	w.commit(tool("t2", "Bash", "t1", events.ToolFailed), tool("t1", "Agent", "t2", events.ToolCompleted))
	w.commit(events.GateDecided{Gate: events.Gate{ID: "g2-2", Kind: events.GateBudget}, Resolution: verdict("g2-2", events.Deny, nil)})
	w.commit(events.GateOpened{Gate: events.Gate{ID: "g2-3", Kind: events.GateQuestion}})
	w.commit(events.GateWithdrawn{Gate: "g2-3"},
		events.AgentDescribed{Options: []events.Option{{ID: "model", Current: "acme/large-2.1"}}},
		events.UsageAdded{Usage: events.Usage{InputTokens: 10, CachedTokens: 5, OutputTokens: 7, Cost: 0.25, Currency: "USD"}})
	w.commit(w.ending(events.Completed))

	w.want(first.ID, `
api submit: completed
  queue
  turn: completed
    tool Read: completed`)
	spans := w.want(a.ID, `
api submit: completed
  queue
  turn: completed
    tool Agent: completed
      tool Bash: failed
        gate permission: allow
    gate budget: deny
    gate question: withdrawn`)
	for name, want := range map[string][2]int{
		"api submit": {-1, 14}, "queue": {0, 4}, "turn": {4, 14}, "tool Agent": {5, 10}, "tool Bash": {6, 9},
		"gate permission": {6, 8}, "gate budget": {11, 11}, "gate question": {12, 13},
	} {
		s := spans[name]
		if !s.Start.Equal(second(want[0])) || !s.End.Equal(second(want[1])) || s.Failed != (name == "tool Bash") {
			t.Errorf("%s is from %s to %s, and failed is %v", name, s.Start.Sub(epoch), s.End.Sub(epoch), s.Failed)
		}
	}
	want := map[string]string{
		"belay.session.id": session, "belay.admission.id": a.ID, "belay.outcome": "completed", "belay.generation": "2",
		"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": session,
		"gen_ai.agent.name": "claude", "gen_ai.request.model": "acme/large-2.1",
		"gen_ai.usage.input_tokens": "15", "gen_ai.usage.output_tokens": "7", "belay.usage.cached_tokens": "5",
		"belay.usage.cost": "0.25", "belay.usage.currency": "USD",
	}
	if turn := spans["turn"]; !reflect.DeepEqual(turn.Attributes, want) || !reflect.DeepEqual(turn.Events, []string{"takeover"}) {
		t.Errorf("the turn has %v and %v", turn.Attributes, turn.Events)
	}
	if got := spans["gate permission"].Attributes; got["belay.gate.settled_by"] != "person" || got["belay.via"] != "slack" {
		t.Errorf("the gate has %v", got)
	}
}

func TestLostTurnIsTracedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakecollector.Start(t))
	waits, discarded := admission("waits"), admission("discarded")
	w.begin(waits)
	w.commit(tool("t1", "Bash", "", events.ToolRunning))
	w.commit(events.TurnLost{Generation: 1})
	ending := w.ending(events.Discarded)
	ending.By = &events.Principal{User: "kim"}
	w.commit(ending)
	w.begin(discarded)
	ending = w.ending(events.Discarded)
	ending.Receipt.Code = events.ErrLostTurn.Code
	w.commit(events.TurnLost{Generation: 2}, ending)

	if !w.want(waits.ID, "api submit: unknown\n  queue\n  turn: unknown\n    tool Bash: unknown")["turn"].Failed ||
		!w.want(discarded.ID, "api submit: discarded\n  queue\n  turn: discarded")["turn"].Failed {
		t.Error("a lost turn is not an error")
	}
}

func TestEdgeClockThatIsAheadBreaksNoSpan(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakecollector.Start(t))
	a := admission("early")
	a.Trace.Received, a.Trace.Sent = second(100), second(101)
	w.begin(a)
	w.commit(w.ending(events.Completed))
	if s := w.want(a.ID, "api submit: completed\n  queue\n  turn: completed")["api submit"]; !s.Start.Equal(second(2)) {
		t.Errorf("the input starts at %s", s.Start)
	}
}

func TestTraceSaysWhenItIsPartial(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakecollector.Start(t))
	long, unread := admission("long"), admission("unread")
	w.begin(long)
	for i := range maxSteps + 1 {
		w.commit(tool(strconv.Itoa(i), "Read", "", events.ToolCompleted))
	}
	w.commit(w.ending(events.Completed))
	w.flush()
	if got := len(w.collector.Trace(long.ID)); got != maxSteps+3 {
		t.Errorf("the trace has %d spans", got)
	}

	w.broken = errors.New("the store is away")
	w.begin(unread)
	w.commit(w.ending(events.Failed))
	turn := w.want(unread.ID, "api submit: failed\n  queue\n  turn: failed")["turn"]
	if turn.Attributes["belay.partial"] != "true" || w.metric("belay_traces_partial_total") != 2 || w.lines("store is away") != 1 {
		t.Errorf("the turn has %v, and the log %s", turn.Attributes, &w.logged)
	}
}

// marked fills every string that a value can hold, so a field that is added later is covered too.
func marked[T any](mark string) (value T) {
	var fill func(v reflect.Value, depth int)
	fill = func(v reflect.Value, depth int) {
		if !v.CanSet() || depth > 12 || v.Type() == reflect.TypeFor[time.Time]() {
			return
		}
		switch v.Kind() {
		case reflect.String:
			v.SetString(mark)
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), depth+1)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), depth+1)
		case reflect.Map:
			if options, ok := v.Addr().Interface().(*map[string]string); ok {
				*options = map[string]string{mark: mark, "model": mark}
			}
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i), depth+1)
			}
		}
	}
	fill(reflect.ValueOf(&value).Elem(), 0)
	return value
}

// Only what Belay itself makes up is left unmarked: ids, outcomes and the agent's name in the configuration.
func TestNoTextIsExported(t *testing.T) {
	t.Parallel()
	for _, mark := range []string{"MARKED", "/MARKED/file", "mcp__ MARKED words"} {
		w := newWorld(t, fakecollector.Start(t))
		created := marked[events.SessionCreated](mark)
		created.Spec.Agent = "claude"
		a := marked[events.Admission](mark)
		a.ID = events.AdmissionID(session, "marked")
		w.commit(created)
		w.begin(a)

		described := marked[events.AgentDescribed](mark)
		described.Tools = []string{"grep"}
		if mark != "MARKED" { // which would do for a model's name
			described.Options[0].ID = "model"
		}
		opened, decided := marked[events.GateOpened](mark), marked[events.GateDecided](mark)
		settled := marked[events.GateSettled](mark)
		opened.Gate.ID, settled.Resolution.Gate = "g1-1", "g1-1"
		decided.Gate.ID, decided.Resolution.Gate = "g1-2", "g1-2"
		w.commit(described, marked[events.ToolUpdated](mark), opened, settled, decided,
			marked[events.Chunk](mark), marked[events.Notice](mark), marked[events.PlanUpdated](mark),
			marked[events.TitleSuggested](mark), marked[events.InputWaiting](mark), marked[events.SessionClaimed](mark))

		ended := marked[events.TurnEnded](mark)
		ended.Turn.Generation, ended.Turn.Started = 1, second(3)
		ended.Turn.Usage.Cost = 1
		ended.Receipt.Session, ended.Receipt.Admission, ended.Receipt.Outcome = session, a.ID, events.Failed
		refused := marked[events.InputSettled](mark)
		refused.Receipt = ended.Receipt
		refused.Receipt.Admission = events.AdmissionID(session, "refused")
		w.commit(ended, refused)
		w.flush()

		if spans := w.collector.Spans(); len(spans) != 8 {
			t.Fatalf("the traces are\n%s", fakecollector.Outline(spans))
		}
		for _, r := range w.collector.Requests() {
			if bytes.Contains(bytes.ToUpper(r.Body), []byte("MARKED")) {
				t.Errorf("%q was exported: %+v", mark, w.collector.Spans())
			}
		}
	}
}

package decide

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay/belay/events"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.steps": "200", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// trial drives a world at random, and keeps its own record of what passed to and from the agent.
type trial struct {
	*world
	t         *rapid.T
	prompted  map[string]int
	said      map[uint64]string // by generation
	gates     []string          // every id ever asked under
	delivered map[string]int
	// demotedAfter is the last event before lee became a driver, or zero.
	demotedAfter uint64
	adoptions    int
}

// TestPromisesHoldUnderCrashes has the same cases on every run, and checks that they reach far enough.
// -rapid.seed draws others.
func TestPromisesHoldUnderCrashes(t *testing.T) {
	seed := flag.Lookup("rapid.seed").Value
	if seed.String() != "0" {
		checkPromises(t)
		return
	}
	defer func() { _ = seed.Set("0") }()
	_ = seed.Set("1")
	seen := checkPromises(t)
	for _, kind := range []string{
		"turn.lost", "gate.settled", "gate.decided", "gate.withdrawn", "input.repeated", "session.rewound", "turn.steered",
		"unprompted", "background_stopped", "evicted", "adopted", "answered", "demoted", "store_full",
	} {
		if seen[kind] == 0 && !t.Failed() {
			t.Errorf("no case reached %s", kind)
		}
	}
}

func checkPromises(t *testing.T) (seen map[string]int) {
	seen = map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		r := &trial{world: newWorld(t), t: t, prompted: map[string]int{}, said: map[uint64]string{}, delivered: map[string]int{}, gates: []string{"g1-1"}}
		r.onLost = rapid.SampledFrom([]events.OnLost{"", "", events.OnLostDiscard, events.OnLostContinue}).Draw(t, "on lost")
		r.rules.MaxQueue, r.rules.Policy.SeparateApprover = 4, rapid.IntRange(0, 3).Draw(t, "separate") == 0
		r.claim(false)
		t.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { r.step() }})
		r.finish()
		r.check()
		r.count(seen)
	})
	return seen
}

func (r *trial) count(seen map[string]int) {
	for _, c := range r.log {
		for _, e := range c.Events {
			seen[events.TypeOf(e.Body)]++
			if settled, ok := e.Body.(events.GateSettled); ok && settled.Resolution.Verdict == events.Respond {
				seen["answered"]++
			}
			if receipt, ok := e.Ending(); ok {
				seen[receipt.Code]++
				seen[string(receipt.Kind)]++
			}
			if notice, ok := e.Body.(events.Notice); ok {
				seen[notice.Code]++
			}
		}
	}
	seen["evicted"] += len(r.index)
	seen["adopted"] += r.adoptions
	seen["demoted"] += int(r.demotedAfter)
}

func pick[T any](r *trial, from ...T) T { return rapid.SampledFrom(from).Draw(r.t, "pick") }

func (r *trial) step() {
	switch pick(r, "send", "agent", "send", "agent", "read", "commit", "send", "agent", "read", "commit", "wait", "crash", "trouble") {
	case "send":
		r.send(r.randomCommand())
		if pick(r, true, true, false) {
			r.drain()
		}
	case "agent":
		r.act()
	case "read":
		r.readFrames(pick(r, math.MaxInt, 1, 2))
	case "commit":
		r.commit()
	case "wait":
		r.drain()
		r.now = r.now.Add(pick(r, time.Second, time.Second, 11*time.Minute, 2*time.Hour))
		r.m.Tick(r.now)
	case "crash":
		// Any number of the pending commits may be stored, and none acted on.
		out := r.m.Take()
		r.store(out, rapid.IntRange(0, len(out.Commits)).Draw(r.t, "stored"))
		r.claim(pick(r, true, true, false))
		r.attach()
	case "trouble":
		r.trouble()
	}
}

func (r *trial) trouble() {
	switch pick(r, "room", "full", "room", "demote", "shutdown", "runner") {
	case "room":
		r.full = false
	case "full":
		r.full = true
	case "demote":
		if r.flush(); r.demotedAfter == 0 {
			r.demoted["lee"], r.demotedAfter = events.Driver, r.m.State.Seq
		}
	case "shutdown":
		r.m.Shutdown(r.now)
	case "runner":
		r.flush()
		r.loseRunner()
	}
}

// attach does what the actor does when a runner answers: once the claim is
// stored, it repeats the orders that may have been lost.
func (r *trial) attach() {
	r.flush()
	if r.runner == nil || !r.m.State.Running() {
		return
	}
	r.adoptions++
	if r.m.State.Stopping != nil {
		r.perform(StopTurn{r.m.State.Generation})
	} else {
		r.perform(RunTurn{r.m.State.Generation})
	}
	r.readFrames(math.MaxInt)
	r.remind()
}

func (r *trial) drain() {
	for r.read < len(r.inbox) {
		if k := r.inbox[r.read].Kind; k == events.KindUndo || k == events.KindRetry {
			r.flush() // as the actor does, to read the context
		}
		r.readOne()
	}
}

func (r *trial) commit() {
	r.flush()
	r.start()
	r.flush()
}

func (r *trial) flush() {
	out := r.m.Take()
	r.store(out, len(out.Commits))
	for _, effect := range out.Effects {
		r.perform(effect)
	}
	if len(r.folded.Background) > 0 && r.frames.Runner == "" {
		r.t.Fatalf("the log lists the tasks %v, and no runner", r.folded.Background)
	}
}

func (r *trial) perform(effect Effect) {
	if r.runner == nil {
		return
	}
	switch e := effect.(type) {
	case RunTurn:
		if r.runner.running && r.runner.generation != e.Generation {
			r.t.Fatalf("turn %d began while another ran", e.Generation)
		}
		if r.runner.begin(e.Generation) {
			r.prompted[r.m.State.Turn.Admission.ID]++
		}
	case StopTurn:
		if r.runner.begin(e.Generation) {
			r.end(events.ErrStopped)
		}
	case Deliver:
		if e.Resolution.Gate != r.m.gateID(e.Ask) {
			r.t.Fatalf("the verdict on %s was sent to the request %+v", e.Resolution.Gate, e.Ask)
		}
		if r.runner.waiting[e.Ask] {
			r.delivered[e.Resolution.Gate]++
		}
		delete(r.runner.waiting, e.Ask)
	case Withdraw:
		delete(r.runner.waiting, e.Ask)
	case DropRunner:
		r.runner = nil
	}
}

func (r *trial) randomCommand() events.Command {
	if len(r.inbox) > 0 && pick(r, false, false, false, true) {
		again := pick(r, r.inbox...)
		if pick(r, false, false, true) {
			again.Kind, again.Prompt = events.KindSubmit, &events.Prompt{Text: "other"}
		}
		return again
	}
	c := events.Command{
		InputID: fmt.Sprint(len(r.inbox)), By: principal(pick(r, "kim", "lee", "dan", "kim", "vic", "eve", "nobody")),
		Generation: r.m.State.Generation - min(r.m.State.Generation, pick[uint64](r, 0, 0, 1)), Count: 1,
	}
	switch c.Kind = pick(r, events.KindSubmit, events.KindAnswer, events.KindSubmit, events.KindAnswer, events.KindDiscard, events.KindCancel,
		events.KindContinue, events.KindSteer, events.KindUndo, events.KindRetry, events.KindReset, events.KindConfigure, "unheard-of"); c.Kind {
	case events.KindSubmit, events.KindSteer:
		c.Prompt, c.Yes = &events.Prompt{Text: pick(r, "hi", "hi", strings.Repeat("\x01", 12000))}, pick(r, false, false, true)
	case events.KindAnswer:
		c.Answer = &events.Answer{
			Gate: pick(r, r.gates[len(r.gates)-1], pick(r, r.gates...)), Verdict: pick(r, events.Allow, events.Respond, events.Deny, events.Skip),
		}
		if open := r.m.State.Gates; len(open) > 0 && open[0].Kind == events.GateQuestion && pick(r, true, false) {
			c.Answer.Gate, c.Answer.Verdict = open[0].ID, events.Respond
		}
		switch c.Answer.Verdict {
		case events.Respond:
			c.Answer.Responses = []events.Response{pick(r, events.Response{Text: "staging"}, events.Response{Choices: []string{"dev"}})}
		case events.Deny:
			c.Answer.Reason = pick(r, "", "use the other one")
		default:
			c.Answer.Grant = pick(r, "", "", events.ScopeAll, events.ScopeTool)
		}
	case events.KindCancel:
		if pick(r, true, false) {
			c.Target = events.AdmissionID("s", fmt.Sprint(max(len(r.inbox)-pick(r, 1, 2, 3), 0)))
		}
	case events.KindConfigure:
		c.Change = &events.Change{Mode: pick(r, events.ModeAcceptEdits, events.ModeDefault)}
	}
	return c
}

func (r *trial) act() {
	if r.runner == nil {
		return
	}
	if !r.runner.running {
		r.runner.wantsTurn = r.runner.generation > 0
		return
	}
	someAsk := AskID{Generation: r.runner.generation, Name: pick(r, "1", "2", "3")}
	switch pick(r, "ask", "say", "end", "say", "ask", "flood", "tool", "got", "withdraw", "steer", "tasks") {
	case "tasks":
		r.emit(events.BackgroundChanged{Tasks: pick(r, []events.Task{{ID: "a", Title: "build"}}, nil)})
	case "say":
		r.say(pick(r, "a", "日本", "b", "c"))
	case "flood":
		for range 4 { // as escapes, these take more than one commit
			r.say(strings.Repeat("\x00", maxChunk))
		}
	case "tool":
		r.emit(events.ToolUpdated{Tool: events.Tool{
			ID: pick(r, "a", "b"), Status: pick(r, events.ToolRunning, events.ToolCompleted), Output: pick(r, "", "ok", strings.Repeat("x", 70<<10)),
		}})
	case "ask":
		command := events.Gate{Tool: &events.Tool{Kind: "execute", Command: "ls"}}
		edit := events.Gate{Tool: &events.Tool{Kind: "edit", Paths: []string{"/w/f"}}}
		r.gates = append(r.gates, r.m.gateID(r.ask(pick(r, command, question, edit))))
	case "got":
		r.frame(func() { r.m.Delivered(r.now, someAsk) })
	case "withdraw":
		r.frame(func() { r.m.Withdrawn(r.now, someAsk, "gone") })
	case "steer":
		r.m.Steering(r.now, 0)
	case "end":
		r.end(pick(r, nil, nil, errors.New("broke")))
	}
	if pick(r, true, false) {
		r.readFrames(math.MaxInt)
	}
}

func (r *trial) say(text string) {
	r.said[r.runner.generation] += text
	r.emit(events.Chunk{Kind: events.PartText, Text: text})
}

// finish runs the session until nothing is left to do.
func (r *trial) finish() {
	for r.drain(); r.m.State.Turn != nil || len(r.m.State.Queue) > 0; r.drain() {
		r.commit()
		if r.m.State.Lost {
			r.send(events.Command{Kind: events.KindDiscard, InputID: fmt.Sprint(len(r.inbox)), By: principal("kim"), Generation: r.m.State.Generation})
		}
		if r.runner != nil && r.runner.running {
			r.end(nil)
		}
		r.readFrames(math.MaxInt)
	}
	r.flush()
}

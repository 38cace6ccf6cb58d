package fakeagy

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// turn plays a script. It holds the server's mu, except while it waits.
type turn struct {
	*Server
	in        *cascade
	execution string
	ctx       context.Context
	cancel    context.CancelFunc
	gates     []*gate // those that are open
}

// gate is a request, over all its retries.
type gate struct {
	command string // empty for the questions
	step    step
	reply   *interaction
}

func (s *Server) begin(in *cascade, text, model string) {
	t := &turn{Server: s, in: in, execution: newID()}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	first := len(in.Steps) == 0
	in.turn, in.fresh, in.Heard, in.Models = t, in.Root == in.ID, append(in.Heard, text), append(in.Models, model)
	user := t.add("USER_INPUT", "DONE", "userInput", object{
		"items": []object{{"text": text}}, "userConfig": object{"plannerConfig": object{"planModel": model}},
	})
	delete(user.metadata()["sourceTrajectoryStepInfo"].(object), "stepIndex")
	s.turns.Go(func() {
		defer s.lock()()
		defer t.cancel()
		if first {
			t.add("CONVERSATION_HISTORY", "DONE", "conversationHistory", object{})
		}
		verb, rest, _ := strings.Cut(text[strings.LastIndexByte(text, '\n')+1:], " ")
		if t.play(verb, rest); first {
			t.add("CHECKPOINT", "DONE", "checkpoint", object{"userIntent": "A fake conversation"})
		}
		in.save(s.State)
		in.turn = nil
	})
}

func (t *turn) add(kind, status, key string, body object) step {
	info := object{"trajectoryId": t.in.Trajectory, "cascadeId": t.in.ID}
	if n := len(t.in.Steps); n > 0 {
		info["stepIndex"] = n
	}
	s := step{"type": "CORTEX_STEP_TYPE_" + kind, key: body, "metadata": object{"executionId": t.execution, "sourceTrajectoryStepInfo": info}}
	s.set(status)
	t.in.Steps = append(t.in.Steps, s)
	return s
}

// unlocked lets readers see the steps as they are while f runs.
func (t *turn) unlocked(f func()) {
	t.changed.Broadcast()
	t.mu.Unlock()
	defer t.mu.Lock()
	f()
}

func (t *turn) play(verb, rest string) {
	switch verb {
	case "run":
		var gates []*gate
		for command := range strings.SplitSeq(rest, " ;; ") {
			gates = append(gates, &gate{command: command})
		}
		t.ask(gates...)
		for _, g := range gates {
			t.run(g)
		}
		t.say("Done.")
	case "ask":
		g := &gate{}
		if t.ask(g); g.reply != nil {
			g.step.set("DONE")
			t.say("Heard " + string(encode(g.reply.AskQuestion)))
		}
	case "view":
		t.tool("VIEW_FILE", "view_file", "viewFile", object{"absolutePathUri": "file://" + rest}, object{"AbsolutePath": rest}).set("DONE")
		t.say("Seen.")
	case "subagent":
		child := t.newCascade(newID(), t.in.ID)
		t.begin(child, "run "+rest, "MODEL_PLACEHOLDER_M18")
		t.tool("INVOKE_SUBAGENT", "invoke_subagent", "invokeSubagent", object{"results": []object{{"conversationId": child.ID}}}, object{}).set("DONE")
		t.say("Delegated.")
	case "rewrite":
		s, body := t.planner("A long first draft")
		t.until(func() bool { return t.proceed })
		body["modifiedResponse"] = "Short."
		t.finish(s)
	case "hang":
		s, _ := t.planner("Waiting.")
		t.until(func() bool { return t.ctx.Err() != nil })
		s.set("CANCELED") // A guess.
	case "fail":
		s, _ := t.planner("")
		s.fail(rest)
	case "recall":
		t.say("Heard: " + strings.Join(t.in.Heard, " | "))
	case "silent":
	default:
		t.say(cmp.Or(rest, "Hello."))
	}
}

func (t *turn) planner(text string) (step, object) {
	body := object{"modifiedResponse": text}
	return t.add("PLANNER_RESPONSE", "GENERATING", "plannerResponse", body), body
}

func (t *turn) finish(s step) {
	s.metadata()["modelUsage"] = object{"inputTokens": "100", "outputTokens": "10", "cacheReadTokens": "5"}
	s.set("DONE")
}

func (t *turn) say(text string) {
	if t.ctx.Err() != nil {
		return
	}
	s, body := t.planner("")
	body["thinking"] = "Thinking it over."
	var so string
	for word := range strings.SplitAfterSeq(text, " ") {
		body["modifiedResponse"] = so // The last partial lags the final text.
		t.unlocked(runtime.Gosched)
		so += word
	}
	body["modifiedResponse"], body["response"] = text, text
	t.finish(s)
}

// tool adds the model's call, and then the tool's own step.
func (t *turn) tool(kind, name, key string, body, args object) step {
	args["toolAction"] = fmt.Sprint("Trying at step ", len(t.in.Steps))
	call := object{"id": newID(), "name": name, "argumentsJson": string(encode(args))}
	planner, plan := t.planner("")
	plan["toolCalls"] = []object{call}
	t.finish(planner)
	s := t.add(kind, "PENDING", key, body)
	s.metadata()["toolAction"], s.metadata()["toolCall"] = args["toolAction"], call
	return s
}

// ask raises gates, and returns once all are answered.
func (t *turn) ask(gates ...*gate) {
	if t.ctx.Err() != nil {
		return
	}
	for _, g := range gates {
		t.raise(g)
	}
	t.gates = slices.Clone(gates)
	t.until(func() bool { return len(t.gates) == 0 })
}

func (t *turn) raise(g *gate) {
	if g.command != "" {
		body := object{"commandLine": g.command, "proposedCommandLine": g.command, "cwd": t.Workspace, "waitMsBeforeAsync": "2000"}
		g.step = t.tool("RUN_COMMAND", "run_command", "runCommand", body, object{"CommandLine": g.command, "Cwd": t.Workspace})
		g.step["requestedInteraction"] = object{"permission": object{"resource": object{"action": "command", "target": g.command}}}
	} else {
		body := object{"questions": []object{
			{"question": "Where?", "options": []object{{"id": "1", "text": "dev"}, {"id": "2", "text": "prod"}}},
			{"question": "What?", "options": []object{{"id": "1", "text": "api"}, {"id": "2", "text": "web"}}},
		}}
		args := object{"questions": []object{{"question": "Where?", "is_multi_select": false}, {"question": "What?", "is_multi_select": true}}}
		g.step = t.tool("ASK_QUESTION", "ask_question", "askQuestion", body, args)
		g.step["requestedInteraction"] = object{"askQuestion": body}
	}
	g.step.set("WAITING")
}

// answer, like agy, does not check the kind of answer. That one of the wrong
// kind is a denial is a guess.
func (t *turn) answer(s step, reply interaction) {
	s["completedInteractions"] = []object{{"request": s["requestedInteraction"], "response": reply}}
	s.set("RUNNING")
	t.gates = slices.DeleteFunc(t.gates, func(g *gate) bool {
		if g.step.is("WAITING") {
			return false
		}
		g.reply = &reply
		return true
	})
}

func (t *turn) run(g *gate) {
	switch {
	case g.reply == nil:
		return
	case g.reply.Permission == nil || !g.reply.Permission.Allow:
		g.step.fail("the user denied it") // A guess.
		return
	}
	t.ran = append(t.ran, g.command)
	cmd := exec.CommandContext(t.ctx, "sh", "-c", g.command)
	cmd.Dir = t.Workspace
	var out []byte
	t.unlocked(func() { out, _ = cmd.CombinedOutput() })
	body := g.step["runCommand"].(object)
	body["combinedOutput"], body["exitCode"] = object{"full": string(out)}, cmd.ProcessState.ExitCode()
	g.step.set("DONE")
}

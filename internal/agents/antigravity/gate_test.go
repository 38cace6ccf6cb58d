package antigravity

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakeagy"
)

func TestApprovingLsNeverApprovesRm(t *testing.T) {
	for name, swap := range map[string]func(*rig, *agenttest.Gate){
		"before the verdict": func(r *rig, _ *agenttest.Gate) { r.agy.Expire("rm -f x") },
		"between read and delivery": func(r *rig, ls *agenttest.Gate) {
			r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, Retry: "rm -f x"})
			ls.Allow()
		},
		"and the reply is lost": func(r *rig, ls *agenttest.Gate) {
			r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, Retry: "rm -f x", DropReply: true})
			ls.Allow()
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(r *rig) {
				running := r.prompt("run ls")
				ls := r.NextGate()
				swap(r, ls)
				ls.AwaitWithdrawn()
				rm := r.NextGate()
				r.want("the new card", []any{rm.Tool.Command, rm.Key != ls.Key}, "[rm -f x true]")
				rm.Deny("not that")
				running.Complete()
				r.want("commands", r.agy.Ran(), "[]")
				r.want("the next turn", strings.Contains(r.prompt("recall").Complete().Reply(), "not that"), true)
			})
		})
	}
}

func TestASlowVerdictReachesTheIdenticalRetryOnce(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("run ls")
		gate := r.NextGate()
		for range 2 * maxRounds {
			r.agy.Expire("")
		}
		r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true})
		gate.Allow()
		running.Complete()
		r.want("cards, commands, delivery", []any{len(r.Gates()), r.agy.Ran(), gate.Delivery()}, "[1 [ls] delivered]")

		running = r.prompt("run ls")
		r.NextGate().Deny("")
		running.Complete()
		r.want("commands after the same request anew", r.agy.Ran(), "[ls]")
	})
}

func TestAVerdictDoesNotSkipOverAnotherRequest(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	running := r.prompt("run ls")
	gate := r.NextGate()
	r.agy.Inject(readRPC, fakeagy.Fault{Expire: true, Retry: "rm -f x", DropReply: true}, fakeagy.Fault{Expire: true, Retry: "ls"})
	gate.AwaitWithdrawn()
	r.NextGate().Deny("")
	running.Complete()
	r.want("commands", r.agy.Ran(), "[]")
}

func TestAStormOfRetriesEnds(t *testing.T) {
	t.Run("identical", func(t *testing.T) {
		bothWays(t, func(r *rig) {
			r.agy.Inject(answerRPC, slices.Repeat([]fakeagy.Fault{{Expire: true}}, 1000)...)
			running := r.prompt("run ls")
			gate := r.NextGate()
			gate.Allow()
			_, err := running.Wait()
			wantError(r.T, err, "in 5 tries")
			r.want("cards, commands, delivery", []any{len(r.Gates()), r.agy.Ran(), gate.Delivery()}, "[1 [] superseded]")
			r.want("deliveries before the first cancel, one of them a denial", slices.Index(r.calls(answerRPC, cancelRPC), cancelRPC), maxRounds+1)
		})
	})
	t.Run("different", func(t *testing.T) {
		bothWays(t, func(r *rig) {
			for i := range 1000 {
				r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, Retry: fmt.Sprint("echo ", i)})
			}
			r.AllowAll()
			_, err := r.prompt("run ls").Wait()
			wantError(r.T, err, "5 requests in a row")
			r.want("cards, commands", []any{len(r.Gates()), r.agy.Ran()}, "[5 []]")
		})
	})
}

func TestALostDeliveryIsSettledFromTheStep(t *testing.T) {
	for sends, fault := range map[int]fakeagy.Fault{1: {DropReply: true}, 2: {DropRequest: true}} {
		for verdict, ran := range map[events.Verdict]string{events.Allow: "[ls]", events.Deny: "[]"} {
			r := attach(t, fakeagy.Options{})
			running := r.prompt("run ls")
			gate := r.NextGate()
			r.agy.Inject(answerRPC, fault)
			r.agy.Inject(readRPC, fakeagy.Fault{Refuse: "busy"}, fakeagy.Fault{DropRequest: true})
			gate.Settle(events.Answer{Verdict: verdict})
			running.Complete()
			r.want("sends, commands, delivery", []any{len(r.calls(answerRPC)), r.agy.Ran(), gate.Delivery()}, []any{sends, ran, events.Delivered})
		}
	}
}

func TestAVerdictInDoubtIsNotCarriedToARetry(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, DropReply: true})
	running := r.prompt("run ls")
	r.NextGate().Allow()
	r.NextGate().Deny("")
	running.Complete()
	r.want("commands", r.agy.Ran(), "[]")
}

func TestAnyOtherRefusalEndsTheTurn(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.agy.Inject(answerRPC, fakeagy.Fault{Refuse: "disk on fire"})
	r.AllowAll()
	_, err := r.prompt("run ls").Wait()
	wantError(t, err, "disk on fire")
	r.want("commands, open gates, delivery", []any{r.agy.Ran(), r.agy.Waiting(), r.Gates()[0].Delivery()}, "[[] 0 superseded]")
}

func TestAGateAnsweredInTheTerminalIsWithdrawn(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("run ls ;; ls")
		first, second := r.NextGate(), r.NextGate()
		r.agy.AnswerInTerminal(false)
		first.AwaitWithdrawn()
		second.Allow()
		running.Complete()
		r.want("commands, deliveries", []any{r.agy.Ran(), len(r.calls(answerRPC))}, "[[ls] 1]")
	})
}

func TestTwoGatesKeepTheirOwnVerdicts(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("run echo a ;; echo b")
		a, b := r.NextGate(), r.NextGate()
		r.agy.Expire("")
		b.Deny("")
		a.Allow()
		running.Complete()
		r.want("cards, commands", []any{len(r.Gates()), r.agy.Ran()}, "[2 [echo a]]")
	})
}

func TestStopExpiryAndCloseDenyAndThenCancel(t *testing.T) {
	for name, end := range map[string]func(*rig, *agenttest.Running, *agenttest.Gate){
		"stop":   func(_ *rig, running *agenttest.Running, _ *agenttest.Gate) { running.Stop() },
		"expiry": func(_ *rig, _ *agenttest.Running, gate *agenttest.Gate) { gate.Expire() },
		"close":  func(r *rig, _ *agenttest.Running, _ *agenttest.Gate) { r.want("Close", r.agent.Close(), nil) },
	} {
		for _, script := range []string{"run ls", "ask", "subagent ls"} {
			t.Run(name+" "+script, func(t *testing.T) {
				r := attach(t, fakeagy.Options{})
				running := r.prompt(script)
				end(r, running, r.NextGate())
				if _, err := running.Wait(); err == nil || errors.Is(err, events.ErrDenied) != (name == "expiry") {
					t.Errorf("the turn ended with %v", err)
				}
				calls := r.calls(answerRPC, cancelRPC)
				r.want("a cancel follows the denial", slices.Contains(calls[slices.Index(calls, answerRPC)+1:], cancelRPC), true)
				r.want("commands, open gates", []any{r.agy.Ran(), r.agy.Waiting()}, "[[] 0]")
			})
		}
	}
}

func TestQuestions(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("ask")
		gate := r.NextGate()
		r.want("questions", gate.Questions, []events.Question{
			{Text: "Where?", Choices: []events.Choice{{ID: "1", Label: "dev"}, {ID: "2", Label: "prod"}}, WriteIn: true},
			{Text: "What?", Choices: []events.Choice{{ID: "1", Label: "api"}, {ID: "2", Label: "web"}}, Multiple: true, WriteIn: true},
		})
		r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true}, fakeagy.Fault{DropReply: true})
		gate.Settle(events.Answer{Verdict: events.Respond, Responses: []events.Response{{Text: "home"}, {Choices: []string{"1", "2"}}}})
		r.want("reply", running.Complete().Reply(),
			`Heard {"responses":[{"question":"Where?","writeInResponse":"home"},{"question":"What?","selectedOptionIds":["1","2"]}]}`)
		r.want("delivery", gate.Delivery(), events.Delivered)

		// An answer never goes to a permission that took the question's place.
		running = r.prompt("ask")
		r.agy.Inject(answerRPC, fakeagy.Fault{Expire: true, Retry: "ls"})
		r.NextGate().Settle(events.Answer{Verdict: events.Skip})
		r.want("the new card", r.NextGate().Tool.Command, "ls")
		running.Stop()
		_, _ = running.Wait()
	})
}

func TestASubagentsGateIsAskedAndAwaited(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("subagent echo child")
		gate := r.NextGate()
		running.Await("the parent's reply", func(turn events.Turn) bool { return turn.Reply() == "Delegated." })
		gate.Allow()
		turn := running.Complete()
		i := slices.IndexFunc(turn.Parts, func(p events.Part) bool { return p.Tool != nil && p.ID == gate.Tool.ID })
		r.want("reply, output", []string{turn.Reply(), turn.Parts[i].Tool.Output}, "[Delegated. child\n]")
	})
}

func TestResumingDeniesALostTurnsGate(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	running := r.prompt("run ls")
	gate := r.NextGate()
	agenttest.NewHost(t).Start(r.driver, agents.Launch{Handle: r.Handle()})
	gate.AwaitWithdrawn()
	r.want("commands, open gates", []any{r.agy.Ran(), r.agy.Waiting()}, "[[] 0]")
	running.Stop()
	_, _ = running.Wait()
}

func TestATmuxFailureLeavesTheVerdict(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.driver.Pane = Pane{Target: "%0", Socket: t.TempDir() + "/none"}
	r.AllowAll()
	r.prompt("run ls").Complete()
	notice := agenttest.AwaitBody[events.Notice](r.Host)
	r.want("commands, delivery, notice", []any{r.agy.Ran(), r.Gates()[0].Delivery(), notice.Code}, "[[ls] delivered tmux_failed]")
}

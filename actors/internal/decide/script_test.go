package decide

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

var update = flag.Bool("update", false, "rewrite the expected lines of the scripts")

// TestScripts runs testdata/*.txt. A line that is not indented is an input, and
// the indented lines after it are what must be stored and then done.
//
//	claim                      a new owner creates the session, or takes it over and finds its runner dead
//	adopt                      a new owner takes over, and finds the runner alive
//	shutdown                   the owner is stopping its agents
//	USER KIND ID ARG...        a command; see command
//	agent WHAT ARG...          something from the agent; see agent
//	wait DURATION              time passes
//	sleep DURATION             time passes while the machine is asleep
//	set RULE [VALUE]           the operator's settings
//	lose INPUT                 the owner decides the input, and dies before it stores anything
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			want, w := strings.ReplaceAll(string(data), "\r\n", "\n"), newWorld(t)
			var got strings.Builder
			for line := range strings.Lines(want) {
				if line[0] == '\t' {
					continue
				}
				if got.WriteString(line); line[0] != '#' && line[0] != '\n' {
					for _, result := range w.run(strings.Fields(line)) {
						got.WriteString("\t" + strings.TrimSpace(result) + "\n")
					}
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := gocmp.Diff(want, got.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func (w *world) run(words []string) (lines []string) {
	lose := words[0] == "lose"
	if lose {
		words = words[1:]
	}
	switch words[0] {
	case "set":
		w.set(words[1], words[2:])
		return nil
	case "claim":
		w.claim(false)
	case "adopt":
		w.claim(true)
		w.readFrames(math.MaxInt)
		w.remind()
	case "shutdown":
		w.m.Shutdown(w.now)
	case "sleep":
		d, _ := time.ParseDuration(words[1])
		w.now = w.now.Add(d)
		w.m.Excuse(w.now)
		w.m.Tick(w.now)
	case "wait":
		d, _ := time.ParseDuration(words[1])
		w.now = w.now.Add(d)
		w.m.Tick(w.now)
	case "agent":
		w.agent(words[1], words[2:])
		w.readFrames(math.MaxInt)
	default:
		w.send(w.command(words[0], events.Kind(words[1]), words[2], words[3:]))
	}
	for w.read < len(w.inbox) {
		w.readOne()
	}
	w.start()
	if lose {
		w.m = nil
		return nil
	}
	out := w.m.Take()
	w.store(out, len(out.Commits))
	for i, commit := range out.Commits {
		if i > 0 {
			lines = append(lines, "--")
		}
		for _, e := range commit.Events {
			lines = append(lines, events.TypeOf(e.Body)+" "+w.describe(e))
		}
	}
	for _, e := range out.Effects {
		lines = append(lines, "then "+w.perform(e))
	}
	return lines
}

func (w *world) set(rule string, args []string) {
	switch rule {
	case "queue":
		w.rules.MaxQueue, _ = strconv.Atoi(args[0])
	case "output":
		w.rules.MaxTurnOutput, _ = strconv.Atoi(args[0])
	case "on_lost":
		w.onLost = events.OnLost(args[0])
	case "separate_approver":
		w.rules.Policy.SeparateApprover = true
	case "rule":
		w.rules.Policy.Rules = append(w.rules.Policy.Rules, policy.Rule{Name: args[0], Action: args[1], Command: strings.Join(args[2:], " ")})
	case "scope": // of the last rule
		for _, sender := range args {
			w.rules.Policy.Rules[len(w.rules.Policy.Rules)-1].AddSender(sender)
		}
	case "restored":
		w.rules.Restored = w.now
	case "role":
		w.demoted[args[0]] = events.Role(args[1])
	case "resumable":
		w.resumable = true
	case "full":
		w.full = args[0] == "true"
	default:
		w.t.Fatalf("no rule %q", rule)
	}
}

// command reads plain words as the text, and key=value as the field.
func (w *world) command(user string, kind events.Kind, id string, args []string) events.Command {
	c := events.Command{Kind: kind, InputID: id, By: principal(user)}
	var words []string
	var change events.Change
	var answer events.Answer
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		n, _ := strconv.Atoi(value)
		switch key {
		case "--yes":
			c.Yes = true
		case "--confirm":
			c.Confirm = true
		case "turn":
			c.Generation = uint64(n)
		case "revision":
			c.Revision = uint64(n)
		case "input":
			c.Target = events.AdmissionID("s", value)
		case "target":
			c.Target = value
		case "count":
			c.Count = n
		case "grant":
			answer.Grant = events.Scope(value)
		case "reason":
			answer.Reason = value
		case "choice":
			answer.Responses = []events.Response{{Choices: []string{value}}}
		case "write":
			answer.Responses = []events.Response{{Text: value}}
		case "mode":
			change.Mode = events.Mode(value)
		case "route_mode":
			c.Mode = events.Mode(value)
		case "model":
			change.Options = map[string]string{"model": value}
		case "workspace":
			change.Workspace = value
		case "share":
			change.Share = []string{value}
		case "unshare":
			change.Unshare = []string{value}
		case "budget":
			change.Budget = &events.Budget{Tokens: int64(n)}
		case "timeout":
			change.GateTimeout = value
		case "archived":
			change.Archived = new(true)
		case "mcp":
			change.MCP = &[]events.MCPRef{{Name: "m", Transport: value}}
		case "thread":
			c.Binding = &events.Binding{Kind: "chat", Address: value, Place: "chat:" + value}
		case "reply_to":
			c.ReplyTo = &events.ReplyTo{Kind: value}
		case "in":
			c.By.Place = "chat:" + value
		default:
			words = append(words, arg)
		}
	}
	switch kind {
	case events.KindSubmit, events.KindSteer, events.KindAnnounce:
		c.Prompt = &events.Prompt{Text: strings.Join(words, " ")}
	case events.KindAmend:
		if len(words) > 0 {
			c.Prompt = &events.Prompt{Text: strings.Join(words, " ")}
		}
	case events.KindAnswer:
		answer.Gate, answer.Verdict, c.Answer = words[0], events.Verdict(words[1]), &answer
	case events.KindConfigure:
		c.Change = &change
	}
	return c
}

func (w *world) agent(what string, args []string) {
	text := strings.Join(args, " ")
	switch what {
	case "says":
		w.emit(events.Chunk{Kind: events.PartText, Text: text})
	case "tool":
		w.emit(events.ToolUpdated{Tool: events.Tool{ID: args[0], Status: events.ToolStatus(args[1])}})
	case "uses":
		n, _ := strconv.ParseInt(text, 10, 64)
		w.emit(events.UsageAdded{Usage: events.Usage{OutputTokens: n}})
	case "offers":
		w.emit(events.AgentDescribed{Name: "a", Options: []events.Option{{ID: "model", Choices: []events.Choice{{ID: args[0]}, {ID: args[1]}}}}})
	case "runs":
		w.ask(events.Gate{Tool: &events.Tool{Name: "Bash", Kind: "execute", Command: text}})
	case "edits":
		w.ask(events.Gate{Tool: &events.Tool{Name: "Edit", Kind: "edit", Paths: args}})
	case "plans":
		w.ask(events.Gate{Tool: &events.Tool{Name: "ExitPlanMode"}})
	case "proposes":
		w.ask(events.Gate{Tool: &events.Tool{Name: "ExitPlanMode", Kind: "switch_mode", Plan: text}})
	case "enters", "leaves":
		w.emit(events.PlanningChanged{Planning: what == "enters"})
	case "fetches":
		w.m.OfferSteer(w.now)
	case "takes":
		w.emit(events.TurnSteered{Admission: events.AdmissionID("s", text)})
	case "declines":
		w.emit(events.SteerDeclined{Admission: events.AdmissionID("s", text)})
	case "asks":
		w.ask(question)
	case "affords":
		w.ask(events.Gate{Kind: events.GateBudget})
	case "wakes":
		w.runner.wantsTurn = true
	case "keeps":
		var tasks []events.Task
		for _, title := range args {
			tasks = append(tasks, events.Task{ID: title, Title: title})
		}
		w.emit(events.BackgroundChanged{Tasks: tasks})
	case "renumbers":
		clear(w.runner.asks)
	case "steers":
		w.m.Steering(w.now, 0)
	case "got":
		ask := w.m.askOf(text)
		w.frame(func() { w.m.Delivered(w.now, ask) })
	case "withdraws":
		ask := w.m.askOf(text)
		w.frame(func() { w.m.Withdrawn(w.now, ask, "the agent moved on") })
	case "ends":
		w.end(nil)
	case "exhausts":
		limit := events.ErrUsageLimit.With("spent")
		if wait, err := time.ParseDuration(text); err == nil {
			limit.RetryAt = w.now.Add(wait)
		}
		w.end(limit)
	case "fails":
		w.end(errors.New(text))
	default:
		w.t.Fatalf("an agent cannot %q", what)
	}
}

func (w *world) describe(e events.Event) string {
	inputs := map[string]string{}
	for _, c := range w.inbox {
		inputs[events.AdmissionID("s", c.InputID)] = c.InputID
	}
	name := func(admission string) string { return cmp.Or(inputs[admission], "(automatic)") }
	ending := func(r events.Receipt) string {
		if r.Code == "" {
			return fmt.Sprint(name(r.Admission), " ", r.Outcome)
		}
		return fmt.Sprint(name(r.Admission), " ", r.Outcome, " [", r.Code, "] ", r.Reason)
	}
	switch b := e.Body.(type) {
	case events.SessionClaimed:
		return fmt.Sprint("epoch ", e.Epoch)
	case events.SessionConfigured:
		return asJSON(b.Change) + map[bool]string{true: " deferred"}[b.Deferred]
	case events.PlanningChanged:
		return fmt.Sprint(b.Planning)
	case events.SteerOffered:
		return name(b.Admission)
	case events.SteerDeclined:
		return name(b.Admission)
	case events.SessionRewound:
		return fmt.Sprintf("to turn %d, removing %q", b.Tip, b.Removed)
	case events.SessionForked:
		return fmt.Sprint("at turn ", b.Tip)
	case events.InputQueued:
		if a := b.Admission; a.Kind == events.KindUnprompted {
			return fmt.Sprintf("unprompted, for %s, with the words of %v, replying to %v", a.By.User, a.Authors, a.ReplyTo)
		}
		return name(b.Admission.ID)
	case events.BackgroundChanged:
		return fmt.Sprint(b.Tasks)
	case events.QueuePaused:
		if b.Until.IsZero() {
			return "no longer"
		}
		return fmt.Sprint("for ", b.Until.Sub(w.now))
	case events.InputSettled:
		return ending(b.Receipt)
	case events.InputRepeated:
		return name(b.Admission) + map[bool]string{true: " conflict"}[b.Conflict]
	case events.TurnStarted:
		return fmt.Sprint(b.Generation, " ", name(b.Admission))
	case events.TurnStopping:
		return b.Cause.Message
	case events.TurnEnded:
		return fmt.Sprintf("%s, reply %q", ending(b.Receipt), b.Turn.Reply())
	case events.Chunk:
		return b.Text
	case events.ToolUpdated:
		return fmt.Sprint(b.Tool.ID, " ", b.Tool.Status)
	case events.GateOpened:
		return fmt.Sprint(b.Gate.ID, " ", b.Gate.Kind, " ", b.Gate.Message)
	case events.GateSettled:
		if b.Grant != nil {
			return fmt.Sprint(b.Resolution.Gate, " ", b.Resolution, ", granting ", b.Grant.Covers())
		}
		return fmt.Sprint(b.Resolution.Gate, " ", b.Resolution)
	case events.GateDecided:
		return fmt.Sprint(b.Gate.ID, " ", b.Resolution)
	case events.GateWithdrawn:
		return b.Gate + " " + b.Reason
	case events.VerdictReported:
		return fmt.Sprint(b.Gate, " ", b.Delivery)
	case events.BindingAdded:
		return b.Binding.ID
	case events.BindingRemoved:
		return b.Binding + " " + b.Reason
	case events.Notice:
		return b.Text
	}
	return ""
}

// perform passes an effect to the runner, and describes it.
func (w *world) perform(e Effect) string {
	state := w.m.State
	switch e := e.(type) {
	case RunTurn:
		w.runner.begin(e.Generation)
		prompt := state.Turn.Admission.Prompt.Text
		text := fmt.Sprintf("run %q after turn %d", prompt[strings.LastIndexByte(prompt, '\n')+1:], state.Turn.Parent)
		if a := state.Turn.Admission; a.Kind == events.KindContinue && !a.AfterExpiry {
			text += ", saying that it was cut off"
		}
		if model := state.Settings.Options["model"]; model != "" {
			text += ", on " + model
		}
		return text + map[bool]string{true: ", over budget"}[state.OverBudget()]
	case Deliver:
		delete(w.runner.waiting, e.Ask)
		return fmt.Sprint("deliver ", e.Resolution.Gate, " ", e.Resolution.Verdict, " ", e.Resolution.Reason)
	case Withdraw:
		if w.runner != nil {
			delete(w.runner.waiting, e.Ask)
		}
		return "withdraw " + w.m.gateID(e.Ask)
	case ShareGrant:
		return "share grant " + e.Grant.ID
	case StopTurn:
		return "stop the agent"
	case DropRunner:
		return "drop the agent"
	}
	return "erase"
}

package blackbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakecollector"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

const (
	callerSpan = "00f067aa0ba902b7"
	plainTurn  = " submit: completed\n  queue\n  turn: completed"
)

func callerTrace(n int) string { return fmt.Sprintf("4bf92f3577b34da6a3ce929d0e0e%04d", n) }
func traceparent(n int) string { return "00-" + callerTrace(n) + "-" + callerSpan + "-01" }

// upWithTraces sends each trace at once, unless env says otherwise.
func upWithTraces(t *testing.T, toml string, env ...string) (*harness.Belay, *fakecollector.Collector) {
	collector := fakecollector.Start(t)
	b := harness.New(t, toml)
	b.Env = slices.Concat(b.Env, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_BSP_SCHEDULE_DELAY=10"}, env)
	b.Start()
	return b, collector
}

// wantTrace waits for a trace's outermost span, which comes last, and returns its spans by name.
func wantTrace(t *testing.T, collector *fakecollector.Collector, id, outline string) map[string]fakecollector.Span {
	t.Helper()
	harness.Eventually(t, "the trace of "+outline, func() bool {
		return slices.ContainsFunc(collector.Trace(id), func(s fakecollector.Span) bool { return s.Server })
	})
	spans := collector.Trace(id)
	if got := fakecollector.Outline(spans); strings.TrimSpace(got) != strings.TrimSpace(outline) {
		t.Fatalf("the trace is\n%swant\n%s", got, outline)
	}
	byName := map[string]fakecollector.Span{}
	for _, s := range spans {
		byName[s.Name] = s
	}
	return byName
}

func requestInTrace(t *testing.T, b *harness.Belay, method, path, token, parent, body string) []byte {
	t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(t), method, b.Info().URL+path, strings.NewReader(body))
	harness.Must(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Traceparent": {parent}}
	res, err := http.DefaultClient.Do(req)
	harness.Must(t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode/100 != 2 {
		t.Fatalf("%s answered %s: %s %v", path, res.Status, answer, err)
	}
	return answer
}

func promptInTrace(t *testing.T, b *harness.Belay, parent, id, text string) (r events.Receipt) {
	t.Helper()
	body := fmt.Sprintf(`{"input_id": %q, "text": %q}`, id, text)
	harness.Must(t, json.Unmarshal(requestInTrace(t, b, http.MethodPost, "/v1/sessions/s/prompts", b.Info().Token, parent, body), &r))
	return r
}

func runInTrace(t *testing.T, b *harness.Belay, parent string, args ...string) harness.Result {
	cmd := b.Command(append([]string{"run"}, args...)...)
	cmd.Env = slices.Concat(cmd.Env, []string{"TRACEPARENT=" + parent, "BELAY_TOKEN=" + b.Info().Token})
	return harness.Start(t, cmd).Result()
}

func TestTraceSurvivesACrashAndAReload(t *testing.T) {
	t.Parallel()
	b, collector := upWithTraces(t, "[traces]\n")
	s := b.Session("s")
	first := promptInTrace(t, b, traceparent(1), "deploy", "[ask] deploy")
	harness.Gates(t, s, 1)
	queued := promptInTrace(t, b, "not a traceparent", "count", "[usage 40]")
	b.Crash()
	if repeat := promptInTrace(t, b, traceparent(2), "deploy", "[ask] deploy"); repeat.Admission != first.Admission {
		t.Fatalf("the repeat's receipt is %+v", repeat)
	}
	harness.Until(t, s, "the takeover", func(s *events.State) bool { return s.Epoch > 1 })
	b.Run("reload").Want(0)
	b.Run("approve", "s").Want(0)

	spans := wantTrace(t, collector, callerTrace(1), `
api submit: completed
  queue
  turn: completed
    tool Bash: completed
      gate permission: allow`)
	input, turn, gate := spans["api submit"], spans["turn"], spans["gate permission"]
	if input.Parent != callerSpan || input.Attributes["belay.admission.id"] != first.Admission || len(turn.Events) != 2 ||
		turn.Attributes["gen_ai.agent.name"] != "fake" || gate.Attributes["belay.via"] != "cli" {
		t.Errorf("the spans are %+v", spans)
	}
	next := wantTrace(t, collector, queued.Admission, "api"+plainTurn)
	if wait := next["queue"]; !wait.Start.Before(gate.End) || wait.End.Before(gate.End) || next["turn"].Attributes["belay.usage.cost"] != "0.04" {
		t.Errorf("the gate ended at %s, and the next input has %+v", gate.End, next)
	}
	if b.Up.Stop(); len(collector.Spans()) != 8 {
		t.Errorf("the traces are\n%s", fakecollector.Outline(collector.Spans()))
	}
}

func TestTracesFromEverySurface(t *testing.T) {
	t.Parallel()
	telegram := faketelegram.Start(t)
	b, collector := upWithTraces(t, "[traces]\n[routes.ask]\nscheme = 'bearer'\nsecret = 'a secret that is long enough'\nprompt = '{text}'\n"+telegram.Config())

	runInTrace(t, b, traceparent(1), "hello").Want(0)
	wantTrace(t, collector, callerTrace(1), "cli"+plainTurn)
	runInTrace(t, b, traceparent(2), "--url", b.Info().URL, "hello").Want(0)
	wantTrace(t, collector, callerTrace(2), "cli"+plainTurn)
	requestInTrace(t, b, http.MethodPost, "/webhooks/ask", "a secret that is long enough", traceparent(3), `{"text": "hello"}`)
	harness.Eventually(t, "the webhook's trace", func() bool {
		return strings.Contains(fakecollector.Outline(collector.Trace(callerTrace(3))), "webhook"+plainTurn)
	})

	cmd := b.Command("acp")
	stdin, err := cmd.StdinPipe()
	harness.Must(t, err)
	editor := harness.Start(t, cmd)
	call := func(id int, method, params string) {
		_, err := fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		harness.Must(t, err)
		editor.WaitFor(fmt.Sprintf(`"id":%d,`, id))
	}
	s := b.Session("s")
	b.Run("run", "-s", "s", "hello").Want(0)
	call(1, "initialize", `{"protocolVersion":1}`)
	call(2, "session/load", fmt.Sprintf(`{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, s.ID(), b.Workspace))
	call(3, "session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":"hello"}],"_meta":{"traceparent":%q}}`, s.ID(), traceparent(4)))
	wantTrace(t, collector, callerTrace(4), "acp"+plainTurn)

	ada := telegram.NewAccount("ada")
	place := telegram.DirectWith(ada)
	telegram.Say(ada, place, chattest.Said{Text: "!pair " + b.Run("pair").Stdout})
	harness.Eventually(t, "the pairing", func() bool { return len(telegram.Shown(place)) > 0 })
	telegram.Say(ada, place, chattest.Said{Text: "hello"})
	harness.Eventually(t, "the chat's trace", func() bool {
		return strings.Contains(fakecollector.Outline(collector.Spans()), "telegram"+plainTurn)
	})
}

func TestTracesOfInputsThatEndOtherwise(t *testing.T) {
	t.Parallel()
	steers := fmt.Sprintf("[agents.steers]\ndriver = 'acp'\ncommand = [%q]\nenv = { FAKEAGENT_QUIRKS = 'steers' }\n", harness.FakeAgent(t))
	b, collector := upWithTraces(t, steers+"[owner]\nagent = 'steers'\n[traces]\n[limits]\nqueue = 1\n")
	s, ctx := b.Session("s"), harness.Context(t)
	submit := func(in client.Input) string {
		r, err := s.Submit(ctx, in)
		harness.Must(t, err)
		return r.Admission
	}
	submit(client.Input{Text: "[listen]"})
	harness.Until(t, s, "the agent to listen", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	wantTrace(t, collector, submit(client.Input{Text: "more", Kind: events.KindSteer}), "api steer: completed\n  queue")

	lost := submit(client.Input{Text: "[hang]"})
	harness.Until(t, s, "the turn", func(s *events.State) bool { return s.Generation == 2 })
	cancelled := submit(client.Input{ID: "later", Text: "later"})
	refused := wantTrace(t, collector, submit(client.Input{Text: "too many"}), "api submit: refused\n  queue")["api submit"]
	if !refused.Failed || refused.Attributes["belay.code"] != "queue_full" {
		t.Errorf("the refusal is %+v", refused)
	}
	_, err := s.Cancel(client.WithTraceparent(ctx, traceparent(1)), "later")
	harness.Must(t, err)
	wantTrace(t, collector, cancelled, "api submit: cancelled\n  queue")
	wantTrace(t, collector, callerTrace(1), "api cancel: completed\n  queue")

	b.Reboot()
	wantTrace(t, collector, lost, "api submit: unknown\n  queue\n  turn: unknown")
}

// With so long a delay, only a reload or a stop sends anything.
func TestTracesAreFlushedAndHoldNoText(t *testing.T) {
	t.Parallel()
	toml := "[traces]\n[users.marked]\nrole = 'admin'\n[agents.shell]\npass_env = ['OTEL_']\n" +
		"[[approvals.rules]]\nname = 'MARKED'\naction = 'deny'\ncommand = 'rm *'\n"
	b, collector := upWithTraces(t, toml, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_EXPORTER_OTLP_HEADERS=api-key=hunter2")
	folder := filepath.Join(b.Workspace, "MARKED")
	harness.Must(t, os.Mkdir(folder, 0o755))
	file := filepath.Join(folder, "MARKED.txt")
	harness.Must(t, os.WriteFile(file, []byte("MARKED"), 0o600))
	run := func(status int, args ...string) {
		b.Run(append([]string{"run", "-s", "MARKED", "--as", "marked", "--yes"}, args...)...).Want(status)
	}
	run(0, "--workspace", folder, "--id", "MARKED", "--attach", file, "MARKED")
	b.Run("title", "MARKED", "MARKED").Want(0)
	run(0, "[tool MARKED edit "+file+"] MARKED")
	run(0, "[run] echo MARKED")
	run(1, "[fail] MARKED")
	b.Run("reload").Want(0)
	if got := strings.Count(fakecollector.Outline(collector.Spans()), "cli submit"); got != 4 {
		t.Fatalf("after the reload, the traces are\n%s", fakecollector.Outline(collector.Spans()))
	}
	run(0, "[ask] rm MARKED")
	env := b.Run("run", "--agent", "shell", "--yes", "env").Want(0, "OTEL_EXPORTER_OTLP_ENDPOINT=").Stdout
	if strings.Contains(env, "hunter2") {
		t.Errorf("an agent has the collector's key:\n%s", env)
	}
	b.Up.Stop()

	outline := fakecollector.Outline(collector.Spans())
	for _, line := range []string{"turn: failed", "tool edit", "gate permission: allow", "gate permission: deny"} {
		if !strings.Contains(outline, line) || strings.Count(outline, "cli submit") < 6 {
			t.Fatalf("the traces lack %q, or an input:\n%s", line, outline)
		}
	}
	for _, r := range collector.Requests() {
		body := bytes.ToUpper(r.Body)
		if bytes.Contains(body, []byte("MARKED")) || bytes.Contains(r.Body, []byte(b.Dir)) || r.Header.Get("Api-Key") != "hunter2" {
			t.Errorf("the collector got %v and %q", r.Header, r.Body)
		}
	}
}

func TestHangingCollectorStopsNoTurn(t *testing.T) {
	t.Parallel()
	b, collector := upWithTraces(t, "[traces]\n", "OTEL_EXPORTER_OTLP_TIMEOUT=100")
	collector.Answer(fakecollector.Hang)
	s := b.Session("s")
	for range 20 {
		r, err := s.Run(harness.Context(t), client.Input{Text: "hello"})
		if err != nil || r.Outcome != events.Completed {
			t.Fatalf("%+v: %v", r, err)
		}
	}
	harness.Eventually(t, "two failures in the metrics", func() bool {
		metrics := requestInTrace(t, b, http.MethodGet, "/metrics", "", "", "")
		_, rest, _ := strings.Cut(string(metrics), "\nbelay_trace_export_failures_total ")
		var failures int
		_, err := fmt.Sscan(rest, &failures)
		return err == nil && failures >= 2
	})
	if status := b.Up.Stop(); status != 0 || strings.Count(b.Up.Stderr.String(), "the collector is not taking traces") != 1 {
		t.Errorf("the status is %d, and the log:\n%s", status, b.Up.Stderr.String())
	}
}

func TestTracingIsOffUntilConfigured(t *testing.T) {
	t.Parallel()
	b, collector := upWithTraces(t, "", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	runInTrace(t, b, traceparent(1), "-s", "s", "hello").Want(0)
	promptInTrace(t, b, traceparent(2), "second", "hello")
	harness.Turn(t, b.Session("s"), 2)
	log := b.Run("replay", "s", "--json").Want(0).Stdout
	metrics := string(requestInTrace(t, b, http.MethodGet, "/metrics", "", "", ""))
	if strings.Contains(log, `"trace"`) || strings.Contains(metrics, "belay_spans") {
		t.Errorf("the log or the metrics tell of traces:\n%s\n%s", log, metrics)
	}

	b.Configure("[traces]\n")
	b.Run("reload").Want(2, `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc"`)
	b.Configure(fmt.Sprintf("[traces]\nendpoint = %q\nheaders = { api-key = 'hunter2' }\n", collector.URL))
	b.Run("reload").Want(0)
	wantTrace(t, collector, promptInTrace(t, b, "", "third", "hello").Admission, "api"+plainTurn)
	if len(collector.Spans()) != 3 || collector.Requests()[0].Header.Get("Api-Key") != "hunter2" {
		t.Errorf("the collector got %v and\n%s", collector.Requests()[0].Header, fakecollector.Outline(collector.Spans()))
	}
}

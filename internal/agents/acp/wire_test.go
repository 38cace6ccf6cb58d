package acp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/acpschema"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tapInput copies standard input to a file on its way in.
func tapInput() {
	r, w, _ := os.Pipe()
	input := io.TeeReader(os.Stdin, must(os.OpenFile(os.Getenv("TAP"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)))
	os.Stdin = r
	go func() { must(io.Copy(w, input)); w.Close() }()
}

func TestSentMessagesFitTheSchema(t *testing.T) {
	t.Parallel()
	tap := filepath.Join(t.TempDir(), "tap")
	for _, quirks := range []string{"auto-mode", "auto-mode,legacy,load-only"} {
		config := fake(t, quirks)
		config.Program.Command[1], config.Program.Env["TAP"] = "tapped", tap
		b := startWith(t, config, agents.Launch{MCP: servers})
		b.attach()
		b.restart()
		r := b.say("[question]")
		b.NextGate().Settle(events.Answer{Verdict: events.Respond, Responses: []events.Response{{Text: "teal"}}})
		r.Complete()
		r = b.say("[ask] x")
		b.NextGate().Allow()
		r.Complete()
		r = b.say("[ask] x")
		b.NextGate()
		r.Stop()
		_, _ = r.Wait()
	}

	// A result names no method, so it is known by a field that it has.
	results := map[string]string{"outcome": "session/request_permission", "action": "elicitation/create"}
	seen := map[string]bool{}
	for line := range bytes.Lines(must(os.ReadFile(tap))) {
		var m struct {
			Method         string
			Params, Result object
		}
		decodeLeniently(line, &m)
		check := acpschema.Params
		for field, method := range results {
			if m.Result[field] != nil {
				m.Method, m.Params, check = method, m.Result, acpschema.Result
			}
		}
		if !strings.HasPrefix(m.Method, "_") {
			seen[m.Method] = true
			if err := check(m.Method, must(json.Marshal(m.Params))); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
	equal(t, slices.Sorted(maps.Keys(seen)), []string{
		"elicitation/create", "initialize", "session/cancel", "session/load", "session/new", "session/prompt",
		"session/request_permission", "session/resume", "session/set_config_option", "session/set_mode",
	})
}

// playRecording plays the agent's side, waiting wherever the recorded client spoke.
func playRecording() {
	input := json.NewDecoder(os.Stdin)
	for line := range bytes.Lines(must(os.ReadFile(os.Getenv("RECORDING")))) {
		var recorded struct {
			Dir string
			Msg json.RawMessage
		}
		if decodeLeniently(line, &recorded); recorded.Dir == "from_agent" {
			fmt.Printf("%s\n", recorded.Msg)
			continue
		}
		var want, got struct{ Method, Result any }
		decodeLeniently(recorded.Msg, &want)
		if err := input.Decode(&got); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			panic(fmt.Sprint("got ", got, err, ", want ", want))
		}
	}
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}

func TestRecordings(t *testing.T) {
	if os.Getenv("BELAY_TEST_SAMPLES") == "" {
		t.Skip("runs with $BELAY_TEST_SAMPLES, a folder whose acp/ has recordings of real agents")
	}
	dir := must(filepath.Abs(filepath.Join(os.Getenv("BELAY_TEST_SAMPLES"), "acp")))
	for _, name := range []string{"claudenew", "codexnew", "gemini"} {
		config := func(scene string) Config {
			program := self(t, "recording")
			program.Env["RECORDING"] = filepath.Join(dir, name+"-"+scene+".jsonl")
			return Config{Program: program}
		}
		turn := start(t, config("text")).say("x").Complete()
		equal(t, strings.HasSuffix(turn.Reply(), "Hello from the mock."), true)
		equal(t, turn.Usage.Tokens(), 110)

		b := start(t, config("shell"))
		for _, verdict := range []events.Verdict{events.Deny, events.Allow} {
			r := b.say("x")
			gate := b.NextGate()
			equal(t, gate.Tool.Command, "touch made.txt && echo shell-ok")
			gate.Settle(events.Answer{Verdict: verdict})
			turn, _ = r.Wait()
		}
		equal(t, turn.Outcome, events.Completed)
		equal(t, turn.Usage.Tokens(), 220)

		b = start(t, config("edit"))
		b.AllowAll()
		b.say("x").Complete()
		equal(t, b.Gates()[0].Tool.Paths, []string{"/workspace/hello.txt"})
		equal(t, len(b.Gates()[0].Tool.Diffs), 1)
	}
}

package large

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/transcript"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/upkeep/export"
	"github.com/belay/belay/internal/upkeep/verify"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

const calls = 100

// reply is too long for a turn's preview.
var reply = fakeagent.Log(10_000)

// outputOf is large enough for a blob of its own in the first call.
func outputOf(call int) string {
	if call == 0 {
		return fakeagent.Log(100_000)
	}
	return fmt.Sprintf("output %d of the calls\n%s", call, fakeagent.Log(45_000))
}

// script makes a large turn, unless it is asked to recall. With "hang" it never ends.
func script(ctx context.Context, host agents.Host, prompt string) error {
	if prompt == "recall" {
		history, err := host.History(ctx, 256<<10)
		if err != nil {
			return err
		}
		return host.Emit(events.Chunk{Kind: events.PartText, Text: transcript.Of(history)})
	}
	_ = host.Emit(events.ToolUpdated{Tool: events.Tool{ID: "left open", Status: events.ToolRunning}})
	for i := range calls {
		tool := events.Tool{ID: fmt.Sprint("call ", i), Status: events.ToolCompleted, Output: outputOf(i)}
		_ = host.Emit(events.ToolUpdated{Tool: tool})
	}
	err := host.Emit(events.Chunk{Kind: events.PartText, Text: reply})
	if prompt == "hang" {
		<-ctx.Done()
	}
	return err
}

func startOwner(r *rig.Rig) *actors.Owner {
	return r.Owner(actors.Config{DefaultAgent: "script", Drivers: map[string]agents.Driver{"script": rig.Script(script)}})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantWhole(t *testing.T, s *client.Session, turn events.Turn) {
	t.Helper()
	turn = must(turn.Expand(func(b events.Blob) ([]byte, error) { return s.Blob(t.Context(), b) }))
	if turn.Omitted != 0 || len(turn.Parts) < calls+2 || turn.FinalReply() != reply {
		t.Fatalf("the turn has %d parts, and lacks %d bytes", len(turn.Parts), turn.Omitted)
	}
	for i, part := range turn.Parts[1 : calls+1] {
		if part.Tool.Output != outputOf(i) {
			t.Fatalf("call %d has %d bytes of output", i, len(part.Tool.Output))
		}
	}
}

func TestAFinishedTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	startOwner(r)
	ctx := harness.Context(t)
	s := r.Session("s")
	if got := must(s.Run(ctx, client.Input{ID: "a", Text: "work"})); got.Outcome != events.Completed || got.Reply != reply {
		t.Fatalf("it ended as %s: %s", got.Outcome, got.Reason)
	}
	edge := webtest.Start(t, r.Client, web.Start)
	remote := must(edge.Client(events.Operator).Session(ctx, s.ID()))

	t.Run("its blob is the JSON that every release reads", func(t *testing.T) {
		preview := must(s.Previews(ctx, "", 1)).Turns[0]
		var turn events.Turn
		harness.Must(t, json.Unmarshal(must(s.Blob(ctx, *preview.Whole)), &turn))
		wantWhole(t, s, turn)
		if turn.Outcome != events.Completed || turn.Parts[0].Tool.Status != events.ToolFailed {
			t.Errorf("it ended as %s, and its open call as %s", turn.Outcome, turn.Parts[0].Tool.Status)
		}
	})

	t.Run("its receipt reads none of it", func(t *testing.T) {
		harness.Eventually(t, "the snapshot", func() bool {
			snapshot := must(r.Store.Snapshot(ctx, s.ID()))
			return snapshot.State != nil && snapshot.State.Tip == 1
		})
		nc := r.Connect()
		fresh := must(client.New(nc, client.Options{}))
		defer fresh.Close()
		got := must(must(fresh.Session(ctx, "s")).Receipt(ctx, "a"))
		if read := nc.Stats().InBytes; got.Reply != reply || read > events.LargeTurn/4 {
			t.Errorf("%d bytes were read for a reply of %d", read, len(got.Reply))
		}
	})

	t.Run("history is whole unless it is brief", func(t *testing.T) {
		wantWhole(t, s, must(remote.History(ctx, "", 1)).Turns[0])
		for _, s := range []*client.Session{s, remote} {
			turn := must(s.Brief(true).History(ctx, "", 1)).Turns[0]
			if turn.Parts[0].ID != events.Shortened || len(turn.Parts) > calls/2 || turn.Reply() != reply {
				t.Errorf("the brief turn has %d parts", len(turn.Parts))
			}
		}

		request := must(http.NewRequestWithContext(ctx, http.MethodGet, edge.URL+"/v1/sessions/s/history", nil))
		request.Header.Set("Authorization", "Bearer "+edge.Token(events.Operator))
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		defer response.Body.Close()
		var page client.History
		harness.Must(t, json.NewDecoder(response.Body).Decode(&page))
		if page.Turns[0].Whole != nil {
			t.Error("the route gave a preview")
		}
		wantWhole(t, s, page.Turns[0])
	})

	t.Run("exports are whole", func(t *testing.T) {
		var out bytes.Buffer
		harness.Must(t, export.WriteMarkdown(&out, must(export.Read(ctx, s, false, func(float64) {}))))
		for _, call := range []int{0, 1, calls - 1} {
			if !strings.Contains(out.String(), strings.TrimSpace(outputOf(call))) {
				t.Errorf("the Markdown lacks call %d", call)
			}
		}
		out.Reset()
		harness.Must(t, export.WriteLines(ctx, &out, r.Client, s, func(float64) {}))
		blobs := 0
		for line, err := range export.Lines(&out) {
			harness.Must(t, err)
			if line.Blob != nil && events.Digest(line.Blob.Data) == line.Blob.SHA256 {
				blobs++
			}
		}
		if blobs != 3 {
			t.Errorf("the lines have %d sound blobs, for the turn, its reply and its first call", blobs)
		}
	})

	t.Run("a fork has all of it, and is primed with its end", func(t *testing.T) {
		fork := must(s.Fork(ctx, "f", "fork"))
		told := must(fork.Run(ctx, client.Input{Text: "recall"})).Reply
		if strings.Contains(told, "output 1 of") || !strings.Contains(told, "left out") || !strings.Contains(told, reply) {
			t.Errorf("the agent was told %.2000s", told)
		}
		must(s.Control(ctx, events.Command{Kind: events.KindDelete}))
		wantWhole(t, fork, must(fork.History(ctx, "", 2)).Turns[0])
	})
}

func TestARunningTurnThatIsLost(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := startOwner(r)
	ctx := harness.Context(t)
	s := r.Session("s")
	slow := must(s.Follow(ctx))
	defer slow.Close()
	must(s.Submit(ctx, client.Input{ID: "a", Text: "hang"}))
	brief := harness.Until(t, s.Brief(true), "the reply", func(s *events.State) bool {
		return s.Turn != nil && s.Turn.Reply() == reply
	})
	if size := len(must(json.Marshal(brief))); size > events.LargeTurn/2 || !brief.Turn.Large() {
		t.Errorf("the brief state has %d bytes", size)
	}

	whole := must(s.State(ctx))
	wantWhole(t, s, *whole.Turn)
	for slow.State().Seq < whole.Seq {
		must(slow.Next(ctx))
	}
	if !reflect.DeepEqual(slow.State().Turn.Clone(), whole.Turn.Clone()) {
		t.Error("a follower from the start has another turn")
	}
	var size counter
	harness.Must(t, export.WriteHTML(&size, must(export.Read(ctx, s, false, func(float64) {}))))
	if size < events.LargeTurn {
		t.Errorf("its export has %d bytes", size)
	}

	owner.Kill()
	startOwner(r)
	if got := must(s.Wait(ctx, "a")); got.Status != events.Unknown {
		t.Fatalf("got %+v", got)
	}
	must(s.Control(ctx, events.Command{Kind: events.KindDiscard}))
	turn := must(s.History(ctx, "", 1)).Turns[0]
	wantWhole(t, s, turn)
	if last := turn.Parts[len(turn.Parts)-1]; turn.Outcome != events.Discarded || last.ID != "turn_lost" {
		t.Errorf("it ended as %s, after %+v", turn.Outcome, last)
	}
	if report := must(verify.Store(ctx, r.Store, verify.Options{})); len(report.Faults) > 0 {
		t.Errorf("verify: %+v", report)
	}
}

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

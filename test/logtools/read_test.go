package logtools

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// oneTurn is the commits of a turn with an approved tool call and a streamed reply: 25 events.
func oneTurn(state *events.State) [][]events.Body {
	n, kim := state.Generation+1, events.Principal{User: "kim", Role: events.Admin, Via: "cli"}
	prompt := events.Command{Kind: events.KindSubmit, InputID: fmt.Sprint("prompt-", n), Prompt: &events.Prompt{Text: "Run the tests, and mend what fails."}}
	prompt.Hash = prompt.ContentHash()
	answer := events.Command{Kind: events.KindAnswer, InputID: fmt.Sprint("answer-", n), Hash: prompt.Hash}
	receipt := prompt.Receipt(state.ID).End(events.Completed, nil)
	admission := events.Admission{ID: receipt.Admission, InputID: prompt.InputID, Hash: prompt.Hash, Kind: prompt.Kind, By: kim, Prompt: *prompt.Prompt}
	tool := events.Tool{ID: "call", Name: "Bash", Kind: "execute", Command: "go test ./...", Status: events.ToolPending}
	done, gate := tool, fmt.Sprintf("g%d-1", n)
	done.Status, done.Output = events.ToolCompleted, "ok"
	chunk := events.Chunk{Kind: events.PartText, Text: "A few more words of the reply. "}

	commits := [][]events.Body{
		{events.InputQueued{Admission: admission}, events.TurnStarted{Generation: n, Admission: admission.ID}},
		{events.ToolUpdated{Tool: tool}, events.GateOpened{Gate: events.Gate{ID: gate, Generation: n, Kind: events.GatePermission, Tool: &tool}}},
		{
			events.GateSettled{Resolution: events.Resolution{Answer: events.Answer{Gate: gate, Verdict: events.Allow}, By: &kim}},
			events.InputSettled{Receipt: answer.Receipt(state.ID).End(events.Completed, nil), By: kim},
		},
		{events.VerdictReported{Gate: gate, Delivery: events.Delivered}},
		{events.ToolUpdated{Tool: done}},
	}
	for range 15 {
		commits = append(commits, []events.Body{chunk})
	}
	return append(commits, []events.Body{events.UsageAdded{Usage: events.Usage{InputTokens: 900, OutputTokens: 90}}, events.TurnEnded{Receipt: receipt, Turn: events.Turn{
		Generation: n, Epoch: 1, Admission: admission, Outcome: events.Completed,
		Parts: []events.Part{{Kind: events.PartTool, Tool: &done}, {Kind: events.PartText, Text: strings.Repeat(chunk.Text, 15)}},
	}}})
}

// fillLog writes a million events, in 400 sessions of 100 turns.
func fillLog(b *testing.B, store *streams.Store) {
	var sessions errgroup.Group
	sessions.SetLimit(50)
	for i := range 400 {
		sessions.Go(func() error {
			state, at := &events.State{ID: fmt.Sprintf("%026d", i)}, streams.Position{}
			commits := [][]events.Body{{events.SessionCreated{}, events.SessionClaimed{Holder: "01BX5ZZKBKACTAV9WEVGEMMVRZ"}}}
			for ; state.Generation < 100; commits = oneTurn(state) {
				for _, bodies := range commits {
					c := events.Commit{MinWriter: 1, Session: state.ID, Holder: "01BX5ZZKBKACTAV9WEVGEMMVRZ", Prev: state.Head}
					now := time.Now().UTC().Truncate(time.Millisecond)
					for n, body := range bodies {
						c.Events = append(c.Events, events.NewEvent(state.Seq+uint64(n)+1, 1, now, body))
					}
					record, err := store.Append(b.Context(), at, at.Inbox, c)
					if err == nil {
						_, err = state.Fold(record.Commit)
					}
					if at = record.Position; err != nil {
						return err
					}
				}
			}
			_, err := store.PutSnapshot(b.Context(), streams.Snapshot{State: state, At: at})
			return err
		})
	}
	harness.Must(b, sessions.Wait())
}

// bareRead takes every message of the log through an ordered consumer, and looks at none.
func bareRead(b *testing.B, nc *nats.Conn) {
	js, err := jetstream.New(nc)
	harness.Must(b, err)
	consumer, err := js.OrderedConsumer(b.Context(), "BELAY_LOG", jetstream.OrderedConsumerConfig{})
	harness.Must(b, err)
	left := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages(jetstream.PullMaxMessages(10000))
	harness.Must(b, err)
	defer messages.Stop()
	for range left {
		if _, err := messages.Next(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkReadMillion reports the rate of `verify` and `audit` as a share of a
// bare read's, and their peak memory.
func BenchmarkReadMillion(b *testing.B) {
	belay := harness.New(b, "")
	rig.Fill(b, belay.Data, func(store *streams.Store) { fillLog(b, store) })
	belay.Start()
	nc, err := nats.Connect(belay.Info().NATSURL, nats.Token(belay.Info().NATSToken))
	harness.Must(b, err)
	defer nc.Close()
	bareRead(b, nc) // warms the disk cache for all alike
	took := map[string]time.Duration{}
	for b.Loop() {
		start := time.Now()
		bareRead(b, nc)
		took["bare"] += time.Since(start)
		for _, args := range [][]string{{"verify"}, {"audit", "--json"}} {
			cmd := belay.Command(args...)
			cmd.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
			start := time.Now()
			p, peak := harness.Start(b, cmd), 0.0
			harness.Eventually(b, "the tool to end", func() bool {
				peak = max(peak, harness.Memory(cmd.Process.Pid, "VmHWM"))
				return p.Exited()
			})
			took[args[0]] += time.Since(start)
			p.Result().Want(0)
			b.ReportMetric(peak, args[0]+"-MB")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took["bare"].Seconds()/float64(b.N), "bare-s")
	b.ReportMetric(took["bare"].Seconds()/took["verify"].Seconds(), "verify/bare")
	b.ReportMetric(took["bare"].Seconds()/took["audit"].Seconds(), "audit/bare")
}

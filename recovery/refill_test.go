package recovery_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// randomBody mixes messages and calls. A few calls stay open, and go on for the whole turn.
func randomBody(random *rand.Rand, n int, oneMessage bool) events.Body {
	text := fmt.Sprint(n, strings.Repeat("é", random.IntN(16<<10)))
	call := fmt.Sprint("call", n/8)
	if random.IntN(4) == 0 {
		call = fmt.Sprint("long", random.IntN(3))
	}
	kind := random.IntN(8)
	if oneMessage && n > 20 {
		kind = 0
	}
	switch kind {
	case 0, 1:
		return events.Chunk{Kind: events.PartText, Text: text}
	case 2:
		return events.Chunk{Kind: events.PartThought, ID: call, Text: text}
	case 3, 4:
		return events.Chunk{Kind: events.PartTool, ID: call, Text: text}
	case 5:
		return events.ToolUpdated{Tool: events.Tool{ID: call, Growing: random.IntN(2) == 0}}
	case 6:
		return events.ToolUpdated{Tool: events.Tool{ID: call, Status: events.ToolCompleted, Output: text}}
	}
	return events.Notice{Code: "note", Text: text[:min(len(text), 1)]}
}

func TestABriefStateStaysSmallAndIsRefilledWhole(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := &events.State{}
		brief := &events.State{Brief: true}
		var log []events.Event
		for body := events.Body(events.TurnStarted{Generation: 1}); whole.TurnBytes < 2*events.LargeTurn; {
			e := events.Event{Seq: uint64(len(log) + 1), Body: body}
			log = append(log, e)
			whole.Apply(e)
			brief.Apply(e)
			body = randomBody(random, len(log), seed == 0)
		}
		if data, err := json.Marshal(brief); err != nil || len(data) > events.LargeTurn/2 {
			t.Fatalf("seed %d: the brief state has %d bytes: %v", seed, len(data), err)
		}

		source := func(after uint64) iter.Seq2[events.Event, error] {
			return func(yield func(events.Event, error) bool) {
				for i := after; i < uint64(len(log)) && yield(log[i], nil); i++ {
				}
			}
		}
		refilled, err := recovery.Refill(brief.Turn.Clone(), brief.TurnStart, brief.Seq, source).Whole()
		if err != nil || !reflect.DeepEqual(refilled, whole.Turn.Clone()) {
			t.Errorf("seed %d: the turn came back changed: %v", seed, err)
		}
	}
}

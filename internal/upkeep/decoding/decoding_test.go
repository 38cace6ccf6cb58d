package decoding

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

var errSource = errors.New("the store went away")

// numbers yields 1 to n and then fails, and counts what was taken from it.
func numbers(n uint64, taken *uint64) func(func(uint64, error) bool) {
	return func(yield func(uint64, error) bool) {
		for *taken = 1; *taken <= n; *taken++ {
			if !yield(*taken, nil) {
				return
			}
		}
		yield(0, errSource)
	}
}

// commitOf leaves out every tenth, and damages every seventh.
func commitOf(n uint64) ([]byte, bool) {
	chunk := events.NewEvent(n, 1, time.Unix(1e9, 0).UTC(), events.Chunk{Text: strings.Repeat("x", 4<<10)})
	data := (&events.Commit{Events: []events.Event{chunk}}).Encode()
	if n%7 == 0 {
		data = data[1:]
	}
	return data, n%10 != 0
}

func TestOrderDamageAndFailure(t *testing.T) {
	var taken uint64
	want := uint64(1)
	var last error
	for item, err := range Ahead(numbers(1005, &taken), commitOf) {
		if last = err; err != nil {
			continue
		}
		damaged := errors.Is(item.Err, events.ErrCorrupt)
		if item.Stored != want || damaged != (want%7 == 0) || !damaged && item.Commit.First().Seq != want {
			t.Fatalf("in place of %d came %d: %v", want, item.Stored, item.Err)
		}
		if want++; want%10 == 0 {
			want++
		}
	}
	if want != 1006 || !errors.Is(last, errSource) {
		t.Errorf("it ended before %d, with %v", want, last)
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	var taken uint64
	for _, err := range Ahead(numbers(1e6, &taken), commitOf) {
		if err != nil {
			t.Fatal(err)
		}
		break
	}
	if limit := uint64(40 * (runtime.GOMAXPROCS(0) + 1)); taken > limit {
		t.Errorf("%d were read for one; the limit is %d", taken, limit)
	}
}

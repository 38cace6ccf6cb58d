package harness

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Patience bounds every wait. It is long, because tests share a loaded machine.
const Patience = 90 * time.Second

// Main is a TestMain for a package whose tests spend much of their time waiting
// for Belay's timers. Eight run at once, and not one for each core, unless the
// machine has more cores or -parallel is given.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	m.Run()
}

// Context ends with the test, or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(Patience)
	for wait := time.Millisecond; !holds(); wait = min(2*wait, 50*time.Millisecond) {
		select {
		case <-time.After(wait):
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Receive waits for a channel's next value, and fails the test if none comes.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Until follows a session until its state meets a condition, and returns that state.
func Until(t testing.TB, s *client.Session, what string, holds func(*events.State) bool) *events.State {
	t.Helper()
	ctx := Context(t)
	f, err := s.Follow(ctx)
	Must(t, err)
	defer f.Close()
	for !holds(f.State()) {
		if _, err := f.Next(ctx); err != nil {
			t.Fatalf("waiting for %s: %v; the session is %s at seq %d", what, err, f.State().Activity(), f.State().Seq)
		}
	}
	return f.State()
}

// Gates waits until a session has n gates open, and returns them.
func Gates(t testing.TB, s *client.Session, n int) []events.Gate {
	t.Helper()
	return Until(t, s, fmt.Sprint(n, " open gates"), func(state *events.State) bool { return len(state.Gates) == n }).Gates
}

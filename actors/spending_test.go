package actors_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/internal/tally"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// spender does as each word of its prompt says: it reports a cost, or calls a tool,
// or asks whether it may make another request, or waits to be stopped.
func spender(ctx context.Context, host agents.Host, prompt string) (err error) {
	for i, word := range strings.Fields(prompt) {
		tool := events.Tool{ID: strconv.Itoa(i), Kind: "execute", Command: "ls", Status: events.ToolRunning}
		switch word {
		case "tool":
			err = host.Emit(events.ToolUpdated{Tool: tool})
		case "ask":
			_, err = host.Ask(agents.Request{Tool: &tool}).Wait(ctx)
		case "afford":
			err = host.Afford(ctx)
		case "wait":
			<-ctx.Done()
			err = ctx.Err()
		default:
			cost, _ := strconv.ParseFloat(word, 64)
			err = host.Emit(events.UsageAdded{Usage: events.Usage{Cost: cost, Currency: "USD"}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func cappedOwner(caps spending.Caps) actors.Config {
	return actors.Config{DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": rig.Script(spender)}, Caps: caps}
}

func openAs(t *testing.T, c *client.Client) *client.Session {
	t.Helper()
	s, err := c.Open(harness.Context(t), events.Spec{})
	harness.Must(t, err)
	return s
}

// wantRun runs a prompt with --yes, and checks its outcome, code and reason.
func wantRun(t *testing.T, s *client.Session, prompt string, texts ...string) {
	t.Helper()
	r, err := s.Run(harness.Context(t), client.Input{Text: prompt, Yes: true})
	got := fmt.Sprintln(r.Outcome, r.Code, r.Reason, err)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q ended as %swant %q", prompt, got, text)
		}
	}
}

// counted is what the tally has for a spender, on whichever days and in whichever months.
func counted(t *testing.T, r *rig.Rig, user string) (cost float64, records int) {
	t.Helper()
	type record struct {
		User string
		Cost float64
	}
	for e, err := range streams.NewBucket[record](r.Store, "spending").All(harness.Context(t)) {
		harness.Must(t, err)
		if e.Value.User == user {
			cost += e.Value.Cost
			records++
		}
	}
	return cost, records
}

func TestAChargeCountsOnceWhereverItsOwnerDies(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	trials := 0.0
	charged := scene{
		driver: func(*heard) agents.Driver { return rig.Script(spender) },
		caps:   spending.Caps{Default: spending.Limits{spending.Daily: 1e6}},
		play: func(t *testing.T, s *client.Session) {
			wantRun(t, s, "1 tool 2", "completed")
			trials++
			if cost, _ := counted(t, r, events.Operator); cost != 3*trials {
				t.Fatalf("%v turns of 3 each are counted as %v", trials, cost)
			}
		},
	}
	for _, step := range []string{"before a commit", "after a commit"} {
		n := 1
		for crashed := true; crashed; n++ {
			_, crashed = crashTrial(t, r, charged, step, n)
		}
		if n < 6 {
			t.Errorf("the turn came %s only %d times", step, n-2)
		}
	}
}

func TestARunningTurnStopsWhereItWouldGoOn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(cappedOwner(spending.Caps{Default: spending.Limits{spending.Monthly: 1}}))
	for prompt, want := range map[string]string{
		"0.5 tool ask afford 0.5": "completed",
		"1 tool wait":             "failed over_cap",
		"1 ask 100":               "failed over_cap",
		"1 afford 100":            "failed over_cap",
		"1 0.5 wait":              "failed over_cap",
	} {
		s := openAs(t, r.User(prompt, events.Approver))
		wantRun(t, s, prompt, want)
		if state, _ := s.State(t.Context()); state.Usage.Cost > 1.5 {
			t.Errorf("%q went on to spend %v", prompt, state.Usage.Cost)
		}
	}
}

func TestCapsFollowTheCalendarOfTheirZone(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var shift atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(shift.Load())) }
	goTo := func(moment string) {
		at, err := time.Parse(time.RFC3339, moment)
		harness.Must(t, err)
		shift.Store(int64(time.Until(at)))
	}
	caps := spending.Caps{Zone: "Asia/Tokyo", Named: map[string]spending.Limits{"kim": {spending.Daily: 1, spending.Monthly: 3}}}
	cfg := cappedOwner(caps)
	cfg.Now = now
	goTo("2040-01-29T14:00:00Z")
	r.Owner(cfg)
	kim := r.User("kim", events.Approver)
	s := openAs(t, kim)

	wantRun(t, s, strings.Repeat("0.1 ", 10), "completed")
	harness.Notice(t, s, "kim has spent 0.80 USD of the daily cap of 1.00 USD")
	wantRun(t, s, "1", "refused over_cap", "daily cap of 1.00 USD", "00:00 on Mon 30 Jan (Asia/Tokyo)")
	pool, err := tally.New(r.Store, "default", caps)
	harness.Must(t, err)
	lift := tally.Lifting{By: r.Client.Principal(), Spender: kim.Principal(), Period: spending.Daily}
	harness.Must(t, tally.Lift(t.Context(), []*tally.Tally{pool}, lift, now()))
	wantRun(t, s, "0.5", "completed")

	goTo("2040-01-29T15:00:00Z")
	wantRun(t, s, "1", "completed")
	wantRun(t, s, "1", "refused over_cap", "daily", "00:00 on Tue 31 Jan")
	goTo("2040-01-30T15:00:00Z")
	wantRun(t, s, "1", "completed")
	wantRun(t, s, "1", "refused over_cap", "monthly cap of 3.00 USD, with 3.50 USD spent", "00:00 on Wed 1 Feb")
	goTo("2040-01-31T15:00:00Z")
	wantRun(t, s, "0.25", "completed")
	goTo("2040-03-10T00:00:00Z")
	wantRun(t, s, "0.5", "completed")
	if cost, _ := counted(t, r, "kim"); cost != 0.75 {
		t.Errorf("in March the tally has %v, and should have only February's and its own", cost)
	}

	free := openAs(t, r.User("lee", events.Approver))
	wantRun(t, free, "100 tool ask 100", "completed")
	if _, records := counted(t, r, "lee"); records > 0 || harness.Logged[events.UsageAdded](t, free)[0].Charge != nil {
		t.Error("someone with no cap was counted")
	}
}

func TestAQueuedPromptIsRefusedAndOthersGoOn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(cappedOwner(spending.Caps{Named: map[string]spending.Limits{"kim": {spending.Monthly: 1}}}))
	s := openAs(t, r.User("kim", events.Approver))
	operators, err := r.Client.Session(t.Context(), s.ID())
	harness.Must(t, err)
	submit(t, s, "first", "ask 1")
	gate := harness.Gates(t, s, 1)[0]
	submit(t, s, "second", "1")
	submit(t, operators, "third", "1")
	answer(t, s, gate.ID, events.Allow)
	wantEnding(t, operators, "third", events.Completed, "")
	if second, _ := s.Receipt(t.Context(), "second"); second.Outcome != events.Refused || second.Code != "over_cap" {
		t.Errorf("the queued prompt ended as %+v", second)
	}
}

package index_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/test/rig/harness"
)

func TestSearchFindsEachPartOfATurn(t *testing.T) {
	w := newWorld(t, actors.Config{})
	large := "note " + strings.Repeat("padding ", 20_000) + "needle"
	s := w.open(w.kim, "s", "say desserts", "edit it", "long alpha", large, "hello it")
	w.wantHits(w.kim, "desserts", "s/1")
	w.wantHits(w.kim, "stressed desserts", "s/1")
	w.wantHits(w.kim, "limit.go", "s/2")
	w.wantHits(w.kim, "it", "s/5", "s/2")
	w.wantHits(w.kim, "unindexed")
	w.wantHits(w.kim, "desserts hello")

	// These are in several passages, and the large prompt is a blob.
	w.wantHits(w.kim, "filler", "s/3")
	w.wantHits(w.kim, "alpha omega", "s/3")
	w.wantHits(w.kim, "note needle", "s/4")
	w.wantHits(w.kim, "alpha needle")

	w.must(s.Fork(w.ctx, "fork", "copy"))
	if hits := w.hits(w.kim, "alpha omega"); len(hits) != 2 {
		t.Errorf("the turn and its copy are %+v", hits)
	}

	// A turn is found while it runs, and once when it has ended.
	w.open(w.kim, "s", "ask nicely")
	w.wantHits(w.kim, "nicely deploy", "s/6")
	w.must(s.Answer(w.ctx, events.Answer{Verdict: events.Allow}))
	harness.Turn(t, s, 6)
	hits := w.hits(w.kim, "DEPLOY")
	if len(hits) != 1 || hits[0].Snippet != "ask nicely make deploy" || hits[0].Matches[0] != "deploy" {
		t.Errorf("the hits are %+v", hits)
	}
}

func TestALargeCopiedTurnIsReadInPieces(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.stop()
	parent := w.open(w.kim, "parent", "huge "+strings.Repeat("long ", 500)+"alpha")
	w.must(parent.Fork(w.ctx, "fork", "copy"))
	w.delete(parent)
	w.start()
	w.wantHits(w.kim, "alpha wordiness omega", "copy/1")
}

func TestAPublicReplyQuotesOnlyItsOwnSession(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.open(w.kim, "elsewhere", "hello", "the merger is secret")
	here := w.open(w.kim, "here", "hello", "the merger is announced")
	registry, err := commands.New(config.Commands{})
	harness.Must(t, err)
	for _, public := range []bool{false, true} {
		request := commands.Request{Client: w.kim, Session: here, Text: "/search merger", Public: public}
		result, _, err := registry.Handle(w.ctx, request)
		has := func(text string) bool { return strings.Contains(result.Reply, text) }
		if err != nil || has("elsewhere, turn 2") == public || !has("is announced") || has("is secret") == public {
			t.Errorf("with Public %t: %q, %v", public, result.Reply, err)
		}
	}
}

func TestAPublicListHasNoOtherSessionsError(t *testing.T) {
	w := newWorld(t, actors.Config{})
	_, err := w.open(w.kim, "elsewhere").Run(w.ctx, client.Input{Text: "fail"})
	harness.Must(t, err)
	registry, err := commands.New(config.Commands{})
	harness.Must(t, err)
	for _, public := range []bool{false, true} {
		result, _, err := registry.Handle(w.ctx, commands.Request{Client: w.kim, Text: "/list", Public: public})
		if err != nil || !strings.Contains(result.Reply, "(failed") || strings.Contains(result.Reply, "/private") == public {
			t.Errorf("with Public %t: %q, %v", public, result.Reply, err)
		}
	}
}

func TestSearchFindsAndCountsOnlyWhatMayBeSeen(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.open(w.lee, "own", "budget")
	secret := w.open(w.kim, "secret", "budget", "budget", "ask budget")
	w.wantHits(w.Client, "budget", "secret/3", "secret/2", "secret/1", "own/1")
	result, err := w.lee.Search(w.ctx, client.SearchQuery{Text: "budget", Limit: 1})
	if err != nil || len(result.Hits) != 1 || result.Hits[0].Name != "own" || result.Next != "" {
		t.Errorf("lee gets %+v, %v", result, err)
	}
	for _, member := range []string{"lee", events.Everyone} {
		w.must(secret.Configure(w.ctx, events.Change{Share: []string{member}}))
		w.wantHits(w.lee, "budget", "secret/3", "secret/2", "secret/1", "own/1")
		w.must(secret.Configure(w.ctx, events.Change{Unshare: []string{member}}))
		w.wantHits(w.lee, "budget", "own/1")
	}

	// A new user of an old name has none of the old one's sessions.
	harness.Must(t, w.Client.RemoveUser(w.ctx, "lee"))
	w.wantHits(w.User("lee", events.Driver), "budget")
}

func TestBadSearchesAreRefused(t *testing.T) {
	w := newWorld(t, actors.Config{})
	var manyWords string
	for r := '一'; r < '一'+65; r++ {
		manyWords += string(r) + " "
	}
	for q, want := range map[client.SearchQuery]error{
		{Text: " "}:                       events.ErrInvalid,
		{Text: "\xff"}:                    events.ErrInvalid,
		{Text: "a", Cursor: "x"}:          events.ErrInvalid,
		{Text: strings.Repeat("a", 1025)}: events.ErrTooLarge,
		{Text: manyWords}:                 events.ErrTooLarge,
		{Text: `" * -`}:                   nil,
	} {
		if _, err := w.kim.Search(w.ctx, q); !errors.Is(err, want) {
			t.Errorf("%.40q: got %v; want %v", q.Text, err, want)
		}
	}
	w.stop()
	if _, err := w.kim.Search(w.ctx, client.SearchQuery{Text: "a"}); !errors.Is(err, events.ErrUnavailable) {
		t.Errorf("with no index: %v", err)
	}
}

func TestSpendingCountsEachTurnOnce(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.must(w.open(w.kim, "a", "use 10", "use 20").Fork(w.ctx, "fork", "copy"))
	w.open(w.Client.As(events.Principal{User: "route:ci", Role: events.Driver}), "b", "use 5")
	w.delete(w.open(w.lee, "c", "use 1000"))

	total := func(key string, turns, tokens int64) client.Total {
		return client.Total{Key: key, Turns: turns, InputTokens: tokens, Cost: 0.5 * float64(turns), Currency: "USD"}
	}
	want := func(c *client.Client, q client.SpendingQuery, totals ...client.Total) {
		t.Helper()
		got, err := c.Spending(w.ctx, q)
		harness.Must(t, err)
		if diff := cmp.Diff(append([]client.Total{}, totals...), got.Totals); diff != "" {
			t.Errorf("%+v:\n%s", q, diff)
		}
	}
	want(w.Client, client.SpendingQuery{}, total("kim", 2, 30), total("route:ci", 1, 5))
	want(w.Client, client.SpendingQuery{By: "route"}, total("", 2, 30), total("route:ci", 1, 5))
	want(w.kim, client.SpendingQuery{By: "agent"}, total("script", 2, 30))
	want(w.kim, client.SpendingQuery{Since: time.Now().Add(time.Hour)})

	// It is noon in this zone, so the turns fall on one day whenever the test runs.
	noon := time.FixedZone("", (12-time.Now().UTC().Hour())*3600)
	today := time.Now().In(noon).Format(time.DateOnly)
	want(w.Client, client.SpendingQuery{By: "day", Zone: noon}, total(today, 3, 35))
	if _, err := w.kim.Spending(w.ctx, client.SpendingQuery{By: "1; DROP"}); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("an unknown key: %v", err)
	}
}

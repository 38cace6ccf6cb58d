package bench

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

var heapInUse = regexp.MustCompile(`# HeapAlloc = (\d+)(?s:.*)# Stack = (\d+)`)

// live is the owner's heap and stacks after a collection, in bytes.
func (s *stand) live(b *testing.B) (bytes float64) {
	for _, field := range heapInUse.FindSubmatch(s.fetchProfile(b, "heap?gc=1&debug=1"))[1:] {
		n, _ := strconv.ParseFloat(string(field), 64)
		bytes += n
	}
	return bytes
}

// BenchmarkLiveSessions is an owner that holds 10,000 sessions of the model driver, each after a turn.
func BenchmarkLiveSessions(b *testing.B) {
	const sessions, idle = 10000, 20 * time.Second
	model := mockmodel.New(mockmodel.Options{ScriptToolless: true})
	model.Register("default", func(mockmodel.Request) mockmodel.Reply { return mockmodel.Say(fakeagent.Echo("hello")) })
	server := httptest.NewServer(model)
	defer server.Close()
	s := cluster(b, fmt.Sprintf("[agents.model]\ndriver = \"model\"\napi = \"openai\"\nmodel = \"m\"\nbase_url = \"%s/v1\"\n", server.URL))
	s.sessions(b, "model", 1)
	resident, live := harness.Memory(s.owner, "VmRSS"), s.live(b)
	s.sessions(b, "model", sessions-1)
	resident = harness.Memory(s.owner, "VmRSS") - resident

	s.settle(b)
	live = s.live(b) - live
	s.profile(b, "heap")()
	before := cpu(b, s.owner)
	for b.Loop() {
		<-time.After(idle)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident*1000/sessions, "resident-KB/session")
	b.ReportMetric(live/1000/sessions, "live-KB/session")
	b.ReportMetric(100*(cpu(b, s.owner)-before).Seconds()/b.Elapsed().Seconds(), "idle-%core")
}

// ownSessions is how many of the stored sessions are kim's, however many there are.
const ownSessions = 200

var storedCount = flag.Int("stored", 100000, "how many sessions the larger store of StoredSessions has")

// storedStand acts as kim.
type storedStand struct {
	*stand
	url, token string
}

// stored starts a Belay that has n sessions of one turn, all released. They are
// copies of one that an owner ran, a minute apart, and a hundred other users have most of them.
func stored(b *testing.B, n int) storedStand {
	belay := harness.New(b, "[owner]\nrelease_after = \"1ms\"\nagent_idle = \"1ms\"\n")
	belay.Start()
	first := belay.Session("")
	harness.Must(b, turnOf(first)(b.Context()))
	harness.Until(b, first, "the release", func(s *events.State) bool { return s.Holder == "" })
	belay.Up.Stop()

	rig.Fill(b, belay.Data, func(store *streams.Store) {
		var commits []events.Commit
		for r, err := range store.Log(b.Context(), first.ID(), 0) {
			harness.Must(b, err)
			commits = append(commits, r.Commit)
		}
		harness.Must(b, each(n-1, 50, func(i int) error {
			user := fmt.Sprint("user", i%100)
			if i%(n/ownSessions) == 0 {
				user = "kim"
			}
			return copySession(b.Context(), store, commits, user, time.Duration(n-i)*time.Minute)
		}))
	})
	s := up(b, belay)
	harness.Must(b, belay.Client().AddUser(b.Context(), events.User{Name: "kim", Role: events.Approver}))
	_, token, err := belay.Client().CreateToken(b.Context(), client.Token{User: "kim"})
	harness.Must(b, err)

	// An admin's search is whole only once every log has been read.
	began := time.Now()
	before := cpu(b, s.owner)
	for indexing := true; indexing; {
		result, err := s.Search(b.Context(), client.SearchQuery{Text: "hello"})
		harness.Must(b, err)
		indexing = result.Indexing != nil
	}
	file, err := os.Stat(filepath.Join(belay.Data, "index", "up.db"))
	harness.Must(b, err)
	b.Logf("indexing %d sessions took %s, and %s of processor time; the index has %d MB",
		n, time.Since(began).Round(time.Second), cpu(b, s.owner)-before, file.Size()/1e6)
	s.dial(b, belay.Info().URL, token)
	return storedStand{s, belay.Info().URL, token}
}

func copySession(
	ctx context.Context, store *streams.Store, commits []events.Commit, creator string, age time.Duration,
) error {
	state := &events.State{ID: client.NewID()}
	var at streams.Position
	for _, c := range commits {
		c.Session = state.ID
		c.Prev = state.Head
		c.Events = slices.Clone(c.Events)
		for i, e := range c.Events {
			if created, ok := e.Body.(events.SessionCreated); ok {
				created.Spec.Creator = events.Principal{User: creator, Role: events.Approver}
				e = events.NewEvent(e.Seq, e.Epoch, e.Time, created)
			}
			e.Time = e.Time.Add(-age)
			c.Events[i] = e
		}
		record, err := store.Append(ctx, at, at.Inbox, c)
		if err != nil {
			return err
		}
		if _, err := state.Fold(record.Commit); err != nil {
			return err
		}
		at = record.Position
	}
	if _, err := store.PutSnapshot(ctx, streams.Snapshot{State: state, At: at}); err != nil {
		return err
	}
	return store.PutEntry(ctx, state.Summary())
}

// counted is a request whose answer must have so many items in one of its fields.
func (s storedStand) counted(path, field string, want int) work {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+s.token)
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		if err == nil && gjson.GetBytes(body, field+".#").Int() != int64(want) {
			err = fmt.Errorf("%s answers %.200s; want %d %s", path, body, want, field)
		}
		return err
	}
}

// idleShare is the part of a core that Belay takes, in percent, while nothing happens.
func (s *stand) idleShare(b *testing.B) float64 {
	const idle = 15 * time.Second
	before := cpu(b, s.owner)
	<-time.After(idle)
	return 100 * (cpu(b, s.owner) - before).Seconds() / idle.Seconds()
}

// BenchmarkStoredSessions sets a store of 100,000 sessions against one of 10,000, for a
// user who is not an admin and has three gates open. Every turn holds the word that she searches for.
func BenchmarkStoredSessions(b *testing.B) {
	const gates = 3
	large := stored(b, *storedCount)
	small := stored(b, *storedCount/10)
	var turn [2]work
	for i, s := range []storedStand{large, small} {
		all := s.sessions(b, "instant", 1+gates)
		turn[i] = turnOf(all[0])
		for _, session := range all[1:] {
			_, err := session.Submit(b.Context(), client.Input{Text: "[ask] ls"})
			harness.Must(b, err)
			harness.Gates(b, session, 1)
		}
	}
	for b.Loop() {
		// An idle tab holds the feed, and asks for nothing else.
		b.ReportMetric(large.idleShare(b), "no-tab-%core")
		tab, closeTab := context.WithCancel(b.Context())
		go large.Feed(tab, "")(func(client.FeedItem, error) bool { return true })
		b.ReportMetric(large.idleShare(b), "idle-tab-%core")
		closeTab()

		ask := func(name, path, field string, want int) {
			compare(b, name, 10, 10, large.counted(path, field, want), small.counted(path, field, want))
		}
		ask("list", "/v1/sessions", "sessions", 50)
		ask("waiting", "/v1/waiting", "sessions", gates)
		ask("search", "/v1/search?q=hello", "hits", 20)
		compare(b, "turn", 10, 100, turn[0], turn[1])
	}
}

package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

var (
	soakLength = flag.Duration("soak", time.Minute, "how long BenchmarkSoak makes and deletes sessions")
	soakPace   = flag.Duration("soak-pace", 10*time.Second, "the time from one of its rounds to the next")
)

const (
	soakWarmUpRounds = 20
	// soakRest outlasts four cycles of two minutes. In the first two, NATS closes idle files and compacts
	// its blocks. An idle Go process collects once a cycle, and frees pooled buffers at the second collection.
	soakRest = 10 * time.Minute
	// forksKept is how many rounds a fork stays for, so that it has been released when it is deleted.
	forksKept = 3
)

// soak is a `belay up` that is used over HTTP, in a git repository.
type soak struct {
	*stand
	b       *testing.B
	belay   *harness.Belay
	forks   []*client.Session
	deleted int
}

// BenchmarkSoak makes, uses and deletes sessions, and fails if `belay up` has more at rest
// afterwards than it had at rest after a warm-up. For an hour:
//
//	go test ./test/bench -run '^$' -bench Soak -benchtime 1x -timeout 2h -soak 1h
func BenchmarkSoak(b *testing.B) {
	s := startSoak(b)
	for range soakWarmUpRounds {
		s.round()
	}
	before := s.rest("before")
	for b.Loop() {
		s.load(*soakLength)
	}
	after := s.rest("after")

	b.ReportMetric(0, "ns/op")
	s.compare(before, after)
	s.checkCompaction()
}

func startSoak(b *testing.B) *soak {
	belay := harness.New(b, "")
	harness.Repository(b, belay.Workspace, "for i in $(seq 20); do echo $i >file$i; done")
	harness.Sh(b, belay.Dir, "mkdir tmp")
	s := &soak{stand: &stand{replicas: 1}, b: b, belay: belay}
	belay.Env = append(belay.Env, s.serveProfiles(b), "TMPDIR="+filepath.Join(belay.Dir, "tmp"))
	belay.Configure(fmt.Sprintf("[owner]\nagent_idle = \"8s\"\nrelease_after = \"1s\"\n[log]\nlevel = \"warn\"\n"+
		"[agents.instant]\ndriver = \"acp\"\ncommand = [%q]\n", harness.FakeAgent(b)))
	belay.Start()
	s.owner = belay.Info().PID
	s.dial(b, belay.Info().URL, belay.Info().Token)

	// One session stays. Otherwise the repository's trees would go as a whole, and any leak with them.
	s.sessions(b, "instant", 1)
	return s
}

// load runs rounds at a steady pace, with the feed open as in a browser's tab.
func (s *soak) load(length time.Duration) {
	tab, closeTab := context.WithCancel(s.b.Context())
	var feed sync.WaitGroup
	defer feed.Wait()
	defer closeTab()
	feed.Go(func() {
		for _, err := range s.Feed(tab, "") {
			if err != nil && tab.Err() == nil {
				s.b.Errorf("the feed ended: %v", err)
			}
		}
	})

	began := time.Now()
	rounds := time.Tick(*soakPace)
	samples := time.Tick(max(length/20, 20*time.Second))
	for time.Since(began) < length {
		select {
		case <-rounds:
			s.round()
		case <-samples:
			fmt.Printf("%-7s %v\n", time.Since(began).Round(time.Second), s.measure())
		}
	}
}

// round takes a session through most of what sessions do, forks it and deletes it.
func (s *soak) round() {
	b := s.b
	ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
	defer cancel()
	word := rand.Text()
	session, err := s.Open(ctx, events.Spec{Agent: "instant", Name: strings.ToLower(word)})
	harness.Must(b, err)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watchUntilDeleted(ctx, session) })

	attachment := client.File{Name: "data.bin", Data: []byte(strings.Repeat("\x00"+word, 2000))}
	s.run(ctx, session, client.Input{Text: "hello " + word, Files: []client.File{attachment}})
	s.run(ctx, session, client.Input{Text: "[calls 3 20000]"})
	s.editAndRewind(ctx, session, word)
	found, err := s.Search(ctx, client.SearchQuery{Text: "hello " + word})
	harness.Must(b, err)
	if len(found.Hits) != 1 {
		b.Fatalf("a search for one turn found %+v", found)
	}

	fork, err := session.ForkAt(ctx, "", "", 1)
	harness.Must(b, err)
	s.run(ctx, fork, client.Input{Text: "[chunks 20]"})
	s.forks = append(s.forks, fork)

	s.delete(session)
	watcher.Wait()
	s.deleteForks(forksKept)
}

func (s *soak) run(ctx context.Context, session *client.Session, in client.Input) {
	receipt, err := session.Run(ctx, in)
	harness.Must(s.b, err)
	if receipt.Outcome != events.Completed {
		s.b.Fatalf("%q ended as %+v", in.Text, receipt)
	}
}

// editAndRewind answers a gate through a follower, which it leaves in mid-session.
func (s *soak) editAndRewind(ctx context.Context, session *client.Session, word string) {
	b := s.b
	edit := client.Input{ID: "edit", Text: "[run] echo " + word + " >file1"}
	_, err := session.Submit(ctx, edit)
	harness.Must(b, err)
	_, err = session.Answer(ctx, events.Answer{Gate: harness.Gates(b, session, 1)[0].ID, Verdict: events.Allow})
	harness.Must(b, err)
	s.run(ctx, session, edit)

	diff, err := session.Diff(ctx, 0)
	harness.Must(b, err)
	if len(diff.Files) != 1 {
		b.Fatalf("an edit of one file has the diff %+v", diff)
	}
	_, err = session.Rewind(ctx, 1)
	harness.Must(b, err)
}

func (s *soak) watchUntilDeleted(ctx context.Context, session *client.Session) {
	for e, err := range session.Stream(ctx, 0) {
		if _, deleted := e.Body.(events.SessionDeleted); deleted || errors.Is(err, events.ErrDeleted) {
			return
		}
		if err != nil {
			s.b.Errorf("a viewer was not told of the deletion: %v", err)
		}
	}
}

func (s *soak) delete(session *client.Session) {
	_, err := session.Control(s.b.Context(), events.Command{Kind: events.KindDelete})
	harness.Must(s.b, err)
	s.deleted++
}

func (s *soak) deleteForks(keep int) {
	for len(s.forks) > keep {
		s.delete(s.forks[0])
		s.forks = s.forks[1:]
	}
}

// rest deletes what the rounds have left, and measures once nothing has happened for a while.
func (s *soak) rest(name string) footprint {
	s.deleteForks(0)
	s.Close()
	<-time.After(soakRest)
	s.dial(s.b, s.belay.Info().URL, s.belay.Info().Token)
	f := s.measure()
	fmt.Printf("%-7s %v\n", name, f)
	s.b.Logf("%s: messages %v; bytes %v", name, f.messages, f.bytes)
	if *profiles != "" {
		s.saveProfiles(name)
	}
	return f
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// testProvisioning starts an edge, and then four owners at once, on empty nodes.
func testProvisioning(t *testing.T, c *testbed.Cluster) {
	programs := []*testbed.Program{c.Edge("early", "")}
	for i := range 4 {
		programs = append(programs, c.Owner(fmt.Sprint("first", i), "[users.kim]\nrole = \"approver\"\n"))
	}
	for _, program := range programs {
		program.Ready()
	}
	p := newPool(t, c, "default")
	p.run(p.session(), "first of all")

	found := 0
	for info := range c.JetStream.ListStreams(harness.Context(t)).Info() {
		if found++; info.Config.Replicas != 3 || len(info.Cluster.Replicas) != 2 {
			t.Errorf("stream %s has %d replicas", info.Config.Name, info.Config.Replicas)
		}
	}
	acts := 0
	for commit, err := range c.Client().Commits(harness.Context(t), client.SystemLog, nil) {
		harness.Must(t, err)
		acts += strings.Count(string(commit), `"user.added"`)
	}
	if found == 0 || acts != 1 {
		t.Errorf("there are %d streams, and the one user was added %d times", found, acts)
	}
	for _, program := range programs {
		program.Stop()
	}
}

// testFailingNodes fills the store, cuts a node off, and then goes on without it.
func testFailingNodes(t *testing.T) {
	c := testbed.Start(t, 48<<20)
	p := newPool(t, c, "default")
	p.owner("")
	s := p.session()
	p.run(s, "before")
	// Those on the node that is cut off must find their own way to the others.
	probe := c.Connect(c.Direct(localcluster.Edge))
	i := slices.IndexFunc(c.Servers, func(node *testbed.Program) bool { return node.Name == probe.ConnectedServerName() })
	stranded, err := client.New(probe, client.Options{Patience: harness.Patience})
	harness.Must(t, err)
	defer stranded.Close()

	p.ask(s, "[ask] when full")
	fillWithUploads(p, s)
	for _, link := range c.Servers[i].Links {
		link.Cut()
	}
	if err := stranded.AddUser(harness.Context(t), events.User{Name: "stranded", Role: events.Viewer}); err != nil || probe.ConnectedServerName() == c.Servers[i].Name {
		t.Fatalf("a client of %s is on %s: %v", c.Servers[i].Name, probe.ConnectedServerName(), err)
	}

	// Once the others restart, the account leaves out that node's copies. Still the store is full.
	for _, node := range c.Servers {
		node.Kill()
	}
	c.Servers[(i+1)%3].Start()
	c.Servers[(i+2)%3].Start()
	harness.Eventually(t, "the account to forget the node's share", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		account, err := c.JetStream.AccountInfo(ctx)
		return err == nil && account.Store < uint64(c.Store)*7/10
	})
	store, err := streams.New(probe, harness.Patience)
	harness.Must(t, err)
	defer store.Close()
	harness.Eventually(t, "the store to be called full", func() bool {
		return errors.Is(store.CheckRoom(t.Context(), 1<<20, streams.RoomForInput), events.ErrStoreFull)
	})
	// Controls and endings still fit.
	_, err = s.Cancel(harness.Context(t), "[ask] when full")
	harness.Must(t, err)
	p.wait(s, "[ask] when full", events.Cancelled)
}

// testFailingCommits has the log refuse every append for a while.
func testFailingCommits(t *testing.T) {
	p := newPool(t, testbed.Start(t, 48<<20), "default")
	owner, s := p.owner(""), p.session()
	p.run(s, "before")
	ctx := harness.Context(p)
	log, err := p.c.JetStream.Stream(ctx, "BELAY_LOG")
	harness.Must(p, err)
	sound := log.CachedInfo().Config
	refusing := sound
	refusing.MaxMsgs, refusing.Discard = int64(log.CachedInfo().State.Msgs), jetstream.DiscardNew
	_, err = p.c.JetStream.UpdateStream(ctx, refusing)
	harness.Must(p, err)

	p.submit(s, "while commits fail")
	// Past 20 s an owner gives its sessions up, unless others could do no better.
	p.unready(owner, `the store is full: a commit has not been stored for (2[2-9]s|[3-5]\ds|\dm)`)
	harness.Eventually(p, "the owner to be heard", func() bool {
		pools, err := p.client.Pools(ctx)
		return err == nil && len(pools) == 1 && len(pools[0].Owners) == 1
	})
	if len(p.prompts("while commits fail")) > 0 {
		p.Error("the agent was given a prompt whose start is not stored")
	}
	if status := p.c.Owner("refuser", "").Process().Wait(); status != 1 {
		p.Errorf("an owner that finds a limit on the log exited with %d", status)
	}
	_, err = p.c.JetStream.UpdateStream(ctx, sound)
	harness.Must(p, err)
	p.wait(s, "while commits fail", events.Completed)
	owner.Ready()
}

func fillWithUploads(p *pool, s *client.Session) {
	for n := range 100 {
		_, err := s.Upload(harness.Context(p), client.File{Data: []byte(fmt.Sprint(n, strings.Repeat("x", 256<<10)))})
		if errors.Is(err, events.ErrStoreFull) {
			return
		}
		harness.Must(p, err)
	}
	p.Fatal("the store never filled")
}

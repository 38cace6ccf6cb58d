//go:build interop

package search

import (
	"iter"
	"os/exec"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// The released nats.conf knows nothing of the index, and is read from the repository's history.
func TestAClusterOnTheReleasedConfiguration(t *testing.T) {
	t.Parallel()
	conf, err := exec.Command("git", "-C", harness.Root(), "show", testbed.Released+":deploy/nats.conf").Output()
	harness.Must(t, err)
	c := testbed.StartOn(t, 1<<30, &testbed.Release{NATSConf: conf, Edge: harness.Program(t, "./cmd/edge")})
	owner := c.Owner("owner", "")
	owner.Ready()
	operator := c.Client()
	s, err := operator.Open(t.Context(), events.Spec{Name: "s"})
	harness.Must(t, err)
	sayAndFind := func(word string, askers ...*client.Client) {
		t.Helper()
		_, err := s.Run(harness.Context(t), client.Input{Text: word})
		harness.Must(t, err)
		for i, asker := range askers {
			result, err := asker.Search(harness.Context(t), client.SearchQuery{Text: word})
			if err != nil || len(result.Hits) != 1 && result.Indexing == nil {
				t.Fatalf("client %d finds %+v for %s: %v", i, result, word, err)
			}
		}
	}
	sayAndFind("owners", operator)

	_, token, err := operator.CreateToken(t.Context(), client.Token{User: events.Operator})
	harness.Must(t, err)
	var edges []*testbed.Program
	var remotes []*client.Client
	for _, name := range []string{"one", "two"} {
		edge := c.Edge(name, "", "web")
		edge.Ready()
		remote, err := client.Remote(t.Context(), edge.URL, token, client.Options{Patience: harness.Patience})
		harness.Must(t, err)
		defer remote.Close()
		edges = append(edges, edge)
		remotes = append(remotes, remote)
	}
	sayAndFind("edges", operator, remotes[0], remotes[1])

	// A feed that one edge began goes on at the other, and neither needs an owner.
	next, stop := iter.Pull2(remotes[0].Feed(harness.Context(t), ""))
	first, err, _ := next()
	harness.Must(t, err)
	stop()
	edges[0].Kill()
	sayAndFind("survivor", operator, remotes[1])
	owner.Kill()
	for item, err := range remotes[1].Feed(harness.Context(t), first.Cursor) {
		harness.Must(t, err)
		if item.Session != nil && item.Session.Turns == 3 {
			break
		}
	}
}

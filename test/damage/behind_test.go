package damage

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// nodeDialer takes a connection to the node of the test's choice.
type nodeDialer struct{ addr atomic.Value }

func (d *nodeDialer) Dial(network, _ string) (net.Conn, error) {
	return net.Dial(network, d.addr.Load().(string))
}

// A node that is cut off goes on answering, from a copy that lacks what the others have stored since.
func TestANodeThatIsBehindIsNotDamage(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.Start(t, 64<<20), harness.Context(t)
	owner := c.Owner("owner", "")
	owner.Ready() // so the streams are there
	owner.Stop()
	behind := slices.Index(c.Servers, c.Leader("BELAY_LOG"))
	var dialer nodeDialer
	dialer.addr.Store(c.Nodes[(behind+1)%3].Client)
	nc := c.Connect(c.Direct(localcluster.Owner), nats.SetCustomDialer(&dialer))
	store, err := streams.New(nc, harness.Patience)
	harness.Must(t, err)
	defer store.Close()
	operator, err := client.New(nc, client.Options{Patience: harness.Patience})
	harness.Must(t, err)
	defer operator.Close()

	for _, link := range c.Servers[behind].Links {
		link.Cut()
	}
	_, _, err = operator.CreateToken(ctx, client.Token{User: events.Operator})
	harness.Must(t, err)
	harness.Must(t, store.CheckSound(ctx))

	dialer.addr.Store(c.Nodes[behind].Client)
	harness.Must(t, nc.ForceReconnect())
	harness.Eventually(t, "a move to the node that is behind", func() bool {
		return nc.ConnectedServerName() == c.Servers[behind].Name
	})
	err = store.CheckLedger(ctx)
	if _, damaged := errors.AsType[streams.Damage](err); damaged || err == nil {
		t.Errorf("want an outage, got %v", err)
	}
}

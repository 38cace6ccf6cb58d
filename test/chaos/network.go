package chaos

import (
	"math/rand/v2"
	"time"

	"github.com/belay/belay/test/rig/testbed"
)

// target picks the host that a fault of the network hits.
type target func(*Run, *rand.Rand) *testbed.Host

// networkFaults are what can befall any host.
func networkFaults(whom string, where target, d time.Duration) []fault {
	return []fault{
		{"partition " + whom, drop(where, d, 100, 100)},
		{"drop all that is sent to " + whom, drop(where, d, 100, 0)},
		{"drop all that is sent by " + whom, drop(where, d, 0, 100)},
		{"lose 15% of the packets of " + whom, drop(where, d, 15, 15)},
	}
}

// drop loses a percentage of the packets that go in to a host, and of those that come out.
func drop(where target, d time.Duration, in, out int) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		host := where(r, rng)
		defer r.dropBetween(host, r.Cluster.Network.Others(host), in, out)()
		r.hold(rng, d)
	}
}

func (r *Run) dropBetween(host *testbed.Host, others []*testbed.Host, in, out int) (heal func()) {
	var heals []func()
	if in > 0 {
		heals = append(heals, r.Cluster.Network.Drop(others, []*testbed.Host{host}, in))
	}
	if out > 0 {
		heals = append(heals, r.Cluster.Network.Drop([]*testbed.Host{host}, others, out))
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

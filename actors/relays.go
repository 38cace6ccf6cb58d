package actors

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/streams"
)

// A launch is sent again each launchRepeat, until it is answered or has waited for launchWithin.
const (
	launchRepeat = 500 * time.Millisecond
	launchWithin = 10 * time.Second
)

// relays is the [runner.Network] that leads through web edges to remote runners.
type relays struct {
	store *streams.Store
	owner string
	// launches has a chan relay.Launched for each launchID that waits.
	launches sync.Map
}

// launchID has the runner's key, so that no other runner can answer for it.
type launchID struct{ key, request string }

// Listen passes on a packet only if its sender's id holds the key that the edge has vouched for.
func (r *relays) Listen(address string, receive func(packet []byte)) (stop func(), err error) {
	return r.store.OnRelayed(address, func(key string, data []byte) {
		message, err := relay.Decode(data)
		switch launched := message.Control.Launched; {
		case err != nil:
		case message.Packet != nil && relay.KeyOf(runner.Sender(message.Packet)) == key:
			receive(message.Packet)
		case launched != nil && (launched.ID == "" || relay.KeyOf(launched.ID) == key):
			if waiting, ok := r.launches.Load(launchID{key, launched.Request}); ok {
				offer(waiting.(chan relay.Launched), *launched)
			}
		}
	})
}

func (r *relays) Send(address string, packet []byte) {
	r.store.RelayToRunner(relay.KeyOf(address), relay.Message{To: address, Packet: packet}.Encode())
}

// launch asks a remote runner for a runner for one session. The answer is empty if it is offline.
func (r *relays) launch(ctx context.Context, key, session, agent string) relay.Launched {
	launch := relay.Launch{Request: rand.Text(), Owner: r.owner, Time: time.Now(), Session: session, Agent: agent}
	answers := make(chan relay.Launched, 1)
	r.launches.Store(launchID{key, launch.Request}, answers)
	defer r.launches.Delete(launchID{key, launch.Request})

	ctx, cancel := context.WithTimeout(ctx, launchWithin)
	defer cancel()
	for r.store.Linked(ctx, key) != "" {
		r.store.RelayToRunner(key, relay.Message{Control: relay.Control{Launch: &launch}}.Encode())
		select {
		case answer := <-answers:
			return answer
		case <-time.After(launchRepeat):
		case <-ctx.Done():
		}
	}
	return relay.Launched{}
}

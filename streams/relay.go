package streams

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// A web edge relays a remote runner's messages on subjects that no stream listens on,
// and that deploy/nats.conf has always let edges and owners use. key names the runner.

func toRunnerSubject(key string) string { return "belay.relay." + key }

// toOwnerSubject is below belay.ring, where an edge may publish and only an owner may listen.
func toOwnerSubject(owner, key string) string { return "belay.ring." + owner + ".relay." + key }

// linkSubject is among the edges' own subjects. An edge's id has no hyphen.
func linkSubject(key string) string { return "belay.edge.runner-" + key }

// RelayToRunner drops a message that cannot be sent now.
func (s *Store) RelayToRunner(key string, message []byte) {
	if checkTokens(key) == nil {
		_ = s.nc.Publish(toRunnerSubject(key), message)
	}
}

// RelayToOwner is for the edge that has authenticated the runner.
func (s *Store) RelayToOwner(owner, key string, message []byte) {
	if checkTokens(owner, key) == nil {
		_ = s.nc.Publish(toOwnerSubject(owner, key), message)
	}
}

// OnRelayed hears all remote runners' messages for an owner. hear must not block.
func (s *Store) OnRelayed(owner string, hear func(key string, message []byte)) (stop func(), err error) {
	if err := checkTokens(owner); err != nil {
		return nil, err
	}
	prefix := toOwnerSubject(owner, "")
	return s.subscribe(prefix+"*", "", func(m *nats.Msg) { hear(strings.TrimPrefix(m.Subject, prefix), m.Data) })
}

// HoldLink is for the edge that has a runner's link. It hears the messages for the
// runner, and answers [Store.Linked] with the runner's instance. recheck is called
// when a link has been made, which may replace this one. Neither function may block.
func (s *Store) HoldLink(key, instance string, hear func(message []byte), recheck func()) (stop func(), err error) {
	if err := checkTokens(key); err != nil {
		return nil, err
	}
	stopMessages, err := s.subscribe(toRunnerSubject(key), "", func(m *nats.Msg) { hear(m.Data) })
	if err != nil {
		return nil, err
	}
	_ = s.nc.Publish(linkSubject(key), nil) // only a hint, like a ring
	stopAnswers, err := s.subscribe(linkSubject(key), "", func(m *nats.Msg) {
		if m.Reply == "" {
			recheck()
		} else {
			_ = m.Respond([]byte(instance))
		}
	})
	if err != nil {
		stopMessages()
		return nil, err
	}
	_ = s.nc.FlushTimeout(time.Second) // so that a runner which says that it is online is listed so
	return func() {
		stopAnswers()
		stopMessages()
	}, nil
}

// Linked returns the instance of a runner that an edge has a link to, or "" if it is offline.
func (s *Store) Linked(ctx context.Context, key string) (instance string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := s.nc.RequestWithContext(ctx, linkSubject(key), nil)
	if err != nil {
		return ""
	}
	return string(reply.Data)
}

// RingForRunner is [RunnerNetwork.Seek] for an edge, on a remote runner's behalf.
func (s *Store) RingForRunner(at Address, runner string) {
	_, err := s.nc.Request(at.ringSubject(), []byte(runnerRing+runner), ringTimeout)
	if errors.Is(err, nats.ErrNoResponders) {
		s.RingPool(at)
	}
}

// onRunner follows the agent's name in the first entry of a session that is for a remote
// runner. An owner that knows no runners would run that session on its own machine, and
// there is no commit yet whose min_writer could stop it. So it finds an agent that no
// pool can have, and refuses the session in words that say why.
const onRunner = " (on a runner, which needs a newer owner)"

func hideAgent(entry events.Summary) events.Summary {
	if entry.Runner != "" {
		entry.Agent += onRunner
	}
	return entry
}

func showAgent(entry events.Summary) events.Summary {
	if entry.Runner != "" {
		entry.Agent = strings.TrimSuffix(entry.Agent, onRunner)
	}
	return entry
}

func decodeListed(m *message) (Entry[events.Summary], error) {
	e, err := decodeEntry[events.Summary](m)
	e.Value = showAgent(e.Value)
	return e, err
}

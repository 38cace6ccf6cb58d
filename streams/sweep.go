package streams

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/plain"
)

// Backlog counts the commands in each inbox of a pool, or of every pool if
// none is named. Every session with work to do is among them.
func (s *Store) Backlog(ctx context.Context, pool string) (map[Address]uint64, error) {
	shards, err := s.Shards(ctx)
	if err != nil {
		return nil, err
	}
	parts := make([]map[Address]uint64, shards)
	group, ctx := errgroup.WithContext(ctx)
	for i := range parts {
		group.Go(func() (err error) {
			parts[i], err = s.ShardBacklog(ctx, pool, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		maps.Copy(parts[0], part)
	}
	return parts[0], nil
}

// ShardBacklog is [Store.Backlog] for one shard, counting from zero.
func (s *Store) ShardBacklog(ctx context.Context, pool string, index int) (map[Address]uint64, error) {
	if pool == "" {
		pool = "*"
	} else if err := checkTokens(pool); err != nil {
		return nil, err
	}
	shards, err := s.Shards(ctx)
	if err != nil {
		return nil, err
	}
	h := shard{index: index, of: shards}
	subjects, incarnation, err := s.subjects(ctx, h.inbox(), h.inboxSubject(Address{Pool: pool, Session: "*"}))
	if err != nil {
		return nil, err
	}
	s.stream(h.inbox()).incarnation.Store(&incarnation)
	counts := make(map[Address]uint64, len(subjects))
	for subject, n := range subjects {
		if a := inboxAddress(subject); a.check() == nil {
			counts[a] = n
		}
	}
	return counts, nil
}

// Sweep is what an owner found in one shard of its pool's inboxes. It spares the
// other owners the looking, and is never stored.
type Sweep struct {
	Owner string `json:"owner"`
	Shard int    `json:"shard"`
	// Backlog counts the sessions whose inbox is not empty.
	Backlog int `json:"backlog"`
	// Unheld are those of them that no holder answered for.
	Unheld []string `json:"unheld,omitempty"`
}

// maxUnheld fits in a message, however long the ids.
const maxUnheld = 10_000

// ReportSweep tells the pool's owners. A sweep that has found too much for one
// message is not reported, so they all look for themselves.
func (s *Store) ReportSweep(pool string, sweep Sweep) {
	if checkTokens(pool) == nil && len(sweep.Unheld) <= maxUnheld {
		_ = s.nc.Publish("belay.sweep."+pool, plain.JSON(sweep))
	}
}

// OnSweep hears the sweeps of a pool's owners. hear must not block.
func (s *Store) OnSweep(pool string, hear func(Sweep)) (stop func(), err error) {
	if err := checkTokens(pool); err != nil {
		return nil, err
	}
	return s.subscribe("belay.sweep."+pool, "", func(m *nats.Msg) {
		var sweep Sweep
		if json.Unmarshal(m.Data, &sweep) == nil && checkTokens(sweep.Unheld...) == nil {
			hear(sweep)
		}
	})
}

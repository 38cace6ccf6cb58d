package directory

import (
	"context"
	"reflect"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/streams"
)

// Edges have no approval settings of their own, so each owner records its pool's as it
// starts. One record has every pool, since a reviewer's list asks about them all.
const poolsKey = "pools"

// Pools has, by name, each pool that limits anyone or has reviewers.
type Pools map[string]access.Pool

// Get returns any pool.
func (all Pools) Get(name string) access.Pool {
	pool := all[name]
	pool.Name = name
	return pool
}

func poolBucket(store *streams.Store) streams.Bucket[Pools] {
	return streams.NewBucket[Pools](store, "policies", "access")
}

// Pools reads what the owners have recorded.
func (d *Directory) Pools(ctx context.Context) (Pools, error) {
	e, err := poolBucket(d.store).Get(ctx, poolsKey)
	return e.Value, err
}

// RecordPool writes nothing unless the pool's settings have changed.
func (d *Directory) RecordPool(ctx context.Context, pool access.Pool) error {
	all, err := d.Pools(ctx)
	if err != nil || reflect.DeepEqual(all.Get(pool.Name), pool) {
		return err
	}
	return poolBucket(d.store).Update(ctx, poolsKey, func(e streams.Entry[Pools]) (Pools, error) {
		if e.Value == nil {
			e.Value = Pools{}
		}
		e.Value[pool.Name] = pool
		return e.Value, nil
	})
}

// Panel reads who may answer the gates of a session's turn now.
func (d *Directory) Panel(ctx context.Context, pool access.Pool, state *events.State) (access.Panel, error) {
	if state.Turn == nil {
		return pool.Panel(state, ""), nil
	}
	role, err := d.Role(ctx, state.Turn.Admission.By)
	return pool.Panel(state, role), err
}

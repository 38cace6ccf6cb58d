package lease

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func always(json.RawMessage) bool { return true }

func bucket(t *testing.T) client.KV[Record] {
	b, err := client.Bucket[Record](rig.New(t).Client, "leases")
	harness.Must(t, err)
	return b
}

func TestHoldersTakeTurns(t *testing.T) {
	t.Parallel()
	b := bucket(t)
	var holders errgroup.Group
	for range 5 {
		holders.Go(func() error {
			l, err := Acquire(t.Context(), b, "count", always)
			if err != nil {
				return err
			}
			return l.During(t.Context(), func(ctx context.Context) error {
				n, _ := strconv.Atoi(string(l.Value()))
				return l.Save(ctx, plain.JSON(n+1))
			})
		})
	}
	harness.Must(t, holders.Wait())
	l, err := Acquire(t.Context(), b, "count", func(value json.RawMessage) bool { return string(value) != "5" })
	if l != nil || err != nil {
		t.Errorf("five holders should have counted to 5: %+v, %v", l, err)
	}
}

func TestSilentHolderIsReplacedAndFenced(t *testing.T) {
	t.Parallel()
	b := bucket(t)
	silent, err := Acquire(t.Context(), b, "key", always)
	harness.Must(t, err)
	began := time.Now()
	_, err = Acquire(t.Context(), b, "key", always)
	harness.Must(t, err)
	if waited := time.Since(began); waited < Duration {
		t.Errorf("the lease was taken after only %s", waited)
	}
	if err := silent.Save(t.Context(), plain.JSON("late")); !errors.Is(err, client.ErrChanged) {
		t.Errorf("the old holder's write returned %v", err)
	}
}

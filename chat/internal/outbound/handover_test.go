package outbound

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestDeliveriesEndEvenlyAndSoonAtAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const steps = int(handOverTime / handOverGap)
		ctx, stop := context.WithCancel(t.Context())
		stopped := time.Now()
		ended := make(chan time.Duration)
		var h handOver
		for range 2 * steps {
			delayed, cancel := h.delay(ctx)
			defer cancel()
			context.AfterFunc(delayed, func() { ended <- time.Since(stopped) })
		}
		stop()
		together := map[time.Duration]int{}
		for range 2 * steps {
			together[<-ended]++
		}
		if most := slices.Max(slices.Collect(maps.Values(together))); most != 2 {
			t.Errorf("%d ended at once", most)
		}
		if took := time.Since(stopped); took > handOverTime {
			t.Errorf("the last ended after %v", took)
		}
	})
}

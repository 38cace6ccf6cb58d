package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Between collections the heap may always grow to smallHeap, or by leastHeadroom,
// unless that would more than double it.
const (
	smallHeap     = 88 << 20
	leastHeadroom = 10 << 20
)

// PaceCollector has the heap grow between collections by what they cost, and not by
// its size. While a large turn passes through, most of the heap is the embedded
// server's blocks of 8 MiB. They hold no pointers, so collecting often is cheap,
// and the default would set as much again aside for garbage.
var PaceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		afterCollection(100)
	}
})

func afterCollection(percent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	next := gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
	if next != percent {
		debug.SetGCPercent(next)
	}
	runtime.AddCleanup(new(*byte), afterCollection, next)
}

// gcPercent is in tens, because each change stops the world.
func gcPercent(live, scanned uint64) int {
	headroom := max(leastHeadroom, smallHeap-min(live, smallHeap), 2*scanned)
	return 10 * int(min(max(10*headroom/max(live, 1), 1), 10))
}

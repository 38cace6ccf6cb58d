package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// nodeLoads is what the same turns cost each node of a cluster.
type nodeLoads struct {
	bytes []int64
	cpu   []time.Duration
}

// BenchmarkShards is the busiest of six nodes with eight shards, against the busiest of three with one.
// Raft syncs a busy stream's writes together, so the processor time depends on how many sessions are busy at once.
func BenchmarkShards(b *testing.B) {
	for _, atOnce := range []int{4, 160} {
		var three nodeLoads
		b.Run(fmt.Sprint(atOnce, "-busy/three-nodes"), func(b *testing.B) { three = loadNodes(b, 3, 1, atOnce) })
		b.Run(fmt.Sprint(atOnce, "-busy/six-nodes"), func(b *testing.B) {
			six := loadNodes(b, 6, 8, atOnce)
			if three.bytes != nil {
				b.ReportMetric(float64(slices.Max(six.bytes))/float64(slices.Max(three.bytes)), "bytes/baseline")
				b.ReportMetric(float64(slices.Max(six.cpu))/float64(slices.Max(three.cpu)), "cpu/baseline")
			}
		})
	}
}

func loadNodes(b *testing.B, nodes, shards, atOnce int) nodeLoads {
	const sessions, turnsEach = 160, 25
	c := testbed.StartNodes(b, nodes, 20<<30)
	c.Shards = shards
	s := clusterOn(b, c, harness.Program(b, "./cmd/owner"), "")
	turns := s.turns(b, sessions)
	loads := nodeLoads{bytes: make([]int64, nodes), cpu: make([]time.Duration, nodes)}
	for b.Loop() {
		for i, node := range c.Servers {
			loads.cpu[i] -= cpu(b, node.Process().Cmd.Process.Pid)
		}
		harness.Must(b, each(sessions, atOnce, func(i int) (err error) {
			for left := turnsEach; left > 0 && err == nil; left-- {
				err = turns[i](b.Context())
			}
			return err
		}))
		s.settle(b)
		for i, node := range c.Servers {
			loads.cpu[i] += cpu(b, node.Process().Cmd.Process.Pid)
			loads.bytes[i] = storedBytes(b, node)
		}
	}
	b.Log("bytes on each node:", loads.bytes, "and its processor time:", loads.cpu)
	return loads
}

func storedBytes(b *testing.B, node *testbed.Program) int64 {
	_, body := node.Get("/jsz")
	var jsz struct{ Bytes int64 }
	harness.Must(b, json.Unmarshal([]byte(body), &jsz))
	return jsz.Bytes
}

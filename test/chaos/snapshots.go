package chaos

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/verify"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// snapshots overhears the snapshots that owners write, since the store keeps
// only each session's last. Unlike the checker, this uses Belay's own fold.
type snapshots struct {
	nc *nats.Conn

	mu   sync.Mutex
	seen map[string]map[uint64]string // session → seq → the hash of the state
}

func stateHash(state *events.State) string {
	data, _ := json.Marshal(state)
	return events.Digest(data)
}

func (r *Run) overhearSnapshots() *snapshots {
	s := &snapshots{nc: r.Cluster.Connect(r.Cluster.Direct("owner")), seen: map[string]map[uint64]string{}}
	_, err := s.nc.Subscribe(fmt.Sprint("belay.snap.*.v", events.FoldVersion), func(m *nats.Msg) {
		var snap streams.Snapshot
		if json.Unmarshal(m.Data, &snap) != nil || snap.State == nil {
			return // a large one, which verify reads if it is the last
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.seen[snap.State.ID] == nil {
			s.seen[snap.State.ID] = map[uint64]string{}
		}
		s.seen[snap.State.ID][snap.State.Seq] = stateHash(snap.State)
	})
	harness.Must(r.T, err)
	return s
}

// check holds each snapshot to the fold of the log, and the store to `belay verify`.
func (s *snapshots) check(r *Run, logs map[string][][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	equal := 0
	for session, log := range logs {
		state := &events.State{ID: session}
		for _, data := range log {
			c, err := events.DecodeCommit(data)
			if err == nil {
				_, err = state.Fold(c)
			}
			if err != nil {
				r.T.Errorf("session %s does not fold: %v", session, err)
				break
			}
			if want, taken := s.seen[session][state.Seq]; taken && want != stateHash(state) {
				r.T.Errorf("session %s: the snapshot at event %d is not the fold", session, state.Seq)
			} else if taken {
				equal++
			}
		}
	}
	store, err := streams.New(s.nc, time.Minute)
	harness.Must(r.T, err)
	defer store.Close()
	report, err := verify.Store(r.T.Context(), store, verify.Options{})
	if err != nil || len(report.Faults) > 0 || equal+report.Snapshots == 0 {
		r.T.Errorf("verify: %+v, %v", report, err)
	}
	r.T.Logf("%d snapshots written in the run, and the %d left at its end, equal the fold", equal, report.Snapshots)
}

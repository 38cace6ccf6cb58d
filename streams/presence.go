package streams

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
)

// BeatInterval is how often an owner says that it is alive.
const BeatInterval = 500 * time.Millisecond

// Beat is an owner's sign of life. It is never stored.
type Beat struct {
	// Owner names one incarnation of a process: the holder in its commits.
	Owner   string    `json:"owner"`
	Pool    string    `json:"pool"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Protocol is the version that the owner speaks with runners, or zero if it has none.
	Protocol int `json:"protocol,omitempty"`
	// Agents are the names that sessions may choose, the default first.
	Agents []string `json:"agents"`

	Sessions    int  `json:"sessions"`
	MaxSessions int  `json:"max_sessions"`
	Turns       int  `json:"turns"`
	Draining    bool `json:"draining,omitempty"`
	// Runners are the processes that it is attached to. Adopted counts the turns
	// that it has carried on after another owner.
	Runners int `json:"runners,omitempty"`
	Adopted int `json:"adopted,omitempty"`
	// Folders are short hashes of the workspaces that have a turn running.
	Folders []string `json:"folders,omitempty"`
}

// Beat announces an owner to its pool.
func (s *Store) Beat(b Beat) {
	if data, err := json.Marshal(b); err == nil && checkTokens(b.Pool) == nil {
		_ = s.nc.Publish("belay.beat."+b.Pool, data)
	}
}

// OnBeat hears the owners of a pool, or of every pool if none is named.
func (s *Store) OnBeat(pool string, hear func(Beat)) (stop func(), err error) {
	if pool == "" {
		pool = "*"
	} else if err := checkTokens(pool); err != nil {
		return nil, err
	}
	return s.subscribe("belay.beat."+pool, "", func(m *nats.Msg) {
		var b Beat
		if json.Unmarshal(m.Data, &b) == nil && checkTokens(b.Owner) == nil {
			hear(b)
		}
	})
}

// Owners listens for long enough to hear every live owner, and returns the
// latest beat of each.
func (s *Store) Owners(ctx context.Context) (map[string]Beat, error) {
	beats := make(chan Beat, 1024)
	stop, err := s.OnBeat("", func(b Beat) {
		select {
		case beats <- b:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	owners := map[string]Beat{}
	enough := time.After(5 * BeatInterval / 2)
	for {
		select {
		case b := <-beats:
			owners[b.Owner] = b
		case <-enough:
			return owners, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

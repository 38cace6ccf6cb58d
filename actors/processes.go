package actors

import (
	"context"

	"github.com/belay/belay/streams"
)

// Processes starts runners that outlive the owner. They are reached over NATS.
type Processes interface {
	// Fingerprint identifies the program and settings that a new runner for an
	// agent would have. It is empty for an agent that runs inside the owner.
	Fingerprint(agent string) string
	// Start returns a new runner's id once it listens. exited is called if the
	// runner ends while this process lives.
	Start(ctx context.Context, owner string, at streams.Address, agent string, exited func()) (id string, err error)
	// Dead reports whether a runner has certainly ended. It does not know of those
	// on other machines.
	Dead(id string) bool
	// Kill ends a runner that does not answer, if this process started it.
	Kill(id string)
}

// noProcesses runs every agent inside the owner.
type noProcesses struct{ Processes }

func (noProcesses) Fingerprint(string) string { return "" }
func (noProcesses) Dead(string) bool          { return false }
func (noProcesses) Kill(string)               {}

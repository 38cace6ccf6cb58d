package agents

import (
	"context"

	"github.com/belay/belay/events"
)

// Steers is for a driver whose agent may refuse a steering message, and which
// therefore cannot use [Host.Steering].
type Steers interface {
	// Waiting receives when there may be a message to offer.
	Waiting() <-chan struct{}
	// Offer returns the next message, whole, or nil. The driver answers by emitting
	// [events.TurnSteered] if the agent took it, or [events.SteerDeclined] if it surely
	// did not. A message with no answer fails with the turn, and is never sent again.
	Offer(ctx context.Context) (*events.Admission, error)
}

package policy

import (
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// Prompters is [access.Prompters].
func Prompters(turn events.Turn) []string { return access.Prompters(turn) }

// Writers is [access.Writers].
func Writers(turn events.Turn) []string { return access.Writers(turn) }

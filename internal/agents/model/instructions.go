package model

import (
	"strings"

	"github.com/belay/belay/internal/agents"
)

var _ agents.Instructed = (*agent)(nil)

func (*agent) TakesInstructions() bool { return true }

// system is the operator's system prompt, and then the session's instructions.
func (t *turn) system() string {
	if t.launch.Instructions == "" {
		return t.System
	}
	return strings.TrimSpace(t.System + "\n\n" + t.launch.Instructions)
}

package runner

import (
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// instruct puts the instructions before the prompt, for an agent that has no
// system prompt. Every prompt has them, so they outlast compression.
func instruct(agent agents.Agent, turn agents.Turn, instructions string) agents.Turn {
	if instructed, ok := agent.(agents.Instructed); ok && instructed.TakesInstructions() {
		return turn
	}
	// An agent sees a command only at the start of a prompt.
	command := turn.Kind == events.KindCompress || !turn.Prompt.Literal && strings.HasPrefix(turn.Prompt.Text, "/")
	if instructions != "" && !command {
		turn.Prompt.Text = instructions + "\n\n" + turn.Prompt.Text
	}
	return turn
}

package outbound

import (
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

// ungated shows, in brief, a turn that was taken in the agent's terminal program. The
// history that an import brings would flood the thread, so that has only its notice.
func (d *delivery) ungated(turn events.Turn) {
	if turn.Admission.Kind != events.KindNative {
		return
	}
	prompt, _ := describe.Clip(turn.Admission.Prompt.Text, 6, 400)
	reply, _ := describe.Clip(turn.Reply(), 12, 1000)
	who := words.Literal(turn.Admission.By.User + ", ungated, in the agent's own program")
	d.line("🔓 **" + who + ":** " + words.Literal(prompt) + "\n\n" + words.Literal(reply))
}

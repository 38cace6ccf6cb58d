package words

import (
	"strings"

	"github.com/belay/belay/events"
)

// Action is what a button does. The outbound half writes it into the button,
// and the inbound half reads it from the click.
//
// It names its session and its gate or turn. So a button needs no record, and
// can never come to mean a later gate. It can be forged, and confers nothing.
type Action struct {
	Verb    string
	Session string
	// Subject is a [GateToken], a lost turn's generation, or empty.
	Subject string
}

// The verbs. Buttons outlive releases, so none may change.
const (
	Allow     = "allow"
	Deny      = "deny"
	Reason    = "reason"
	AllowTool = "tool"
	AllowDir  = "dir"
	AllowAll  = "all"
	Show      = "show"
	Skip      = "skip"
	Pick      = "pick" // followed by the choice's index
	Discard   = "discard"
	Continue  = "continue"
	Attach    = "attach"
)

// Data is the action as a button carries it.
func (a Action) Data() string { return a.Verb + ":" + a.Session + ":" + a.Subject }

// ParseAction is the inverse of [Action.Data].
func ParseAction(data string) (Action, bool) {
	fields := strings.Split(data, ":")
	if len(fields) != 3 {
		return Action{}, false
	}
	return Action{Verb: fields[0], Session: fields[1], Subject: fields[2]}, true
}

// GateToken is short enough for any button, which a gate's id is not.
func GateToken(gate string) string { return events.Digest([]byte(gate))[:20] }

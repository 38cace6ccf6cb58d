package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/printed"
)

// Unmet is [Denied], but says so if every one of the requests expired: "1 request expired".
func Unmet(denied, expired int) string {
	if expired > 0 && expired >= denied {
		return Count(expired, "request") + " expired"
	}
	return Denied(denied)
}

// Last is how a session's latest turn ended, in a few words: "completed", "failed",
// "1 request expired". It is empty unless that turn has ended.
func Last(s events.Summary) string {
	switch {
	case s.Activity != events.ActivityIdle && s.Activity != events.ActivityQueued:
		return ""
	case s.Denied > 0 && !failed(s):
		return Unmet(s.Denied, s.Expired)
	}
	return string(s.LastOutcome)
}

// LastError is why the latest turn failed, on one line of at most limit bytes, or "" if it did not.
func LastError(s events.Summary, limit int) string {
	if Last(s) == "" || !failed(s) {
		return ""
	}
	return events.Cut(strings.Join(strings.Fields(s.LastReason), " "), limit)
}

func failed(s events.Summary) bool {
	return s.LastOutcome == events.Failed || s.LastOutcome == events.Refused
}

// LastEnding is all that is known of how the latest turn ended, or "" if it has not.
func LastEnding(s events.Summary) string {
	if Last(s) == "" {
		return ""
	}
	return Outcome(s.LastOutcome, strings.Join(strings.Fields(s.LastReason), " ")) + withDenied(s.Denied, s.Expired)
}

// CarryOn says how to go on from a turn in which a request expired, or is "" if there
// is none to go on from. resume is what to type on this surface, such as "/continue".
func CarryOn(s events.Summary, resume string) string {
	if s.Expired == 0 || s.Activity != events.ActivityIdle {
		return ""
	}
	return fmt.Sprintf("Nobody answered turn %d in time. To have the agent ask again:\n  %s", s.Turns, resume)
}

// GateTimeout words a session's [events.Settings.GateTimeout].
func GateTimeout(timeout string) string {
	switch timeout {
	case "", events.TimeoutDefault:
		return "the operator's default"
	case events.TimeoutNone:
		return "none; a gate waits until someone answers"
	}
	return timeout
}

// LastWords is the last thing that the agent said, without its remarks along the way.
func LastWords(turn events.Turn) (text string) {
	id := ""
	for _, part := range slices.Backward(turn.Parts) {
		blank := strings.TrimSpace(text) == ""
		switch {
		case part.Kind == events.PartText && blank:
			text = part.Text
			id = part.ID
		case part.Kind == events.PartText && part.ID == id:
			text = part.Text + text // a notice or a memo came in the middle of it
		case !blank && part.Kind != events.PartNotice && part.Kind != events.PartMemo:
			return text
		}
	}
	return text
}

// PlainLastWords is [LastWords] for a surface with no colours: a command's output loses its control sequences.
func PlainLastWords(turn events.Turn) string {
	if printed.IsReply(turn) {
		return printed.Text(LastWords(turn))
	}
	return LastWords(turn)
}

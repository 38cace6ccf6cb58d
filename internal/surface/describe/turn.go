package describe

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

// Outcome is a label for how an input or a turn ended: "failed: the agent exited".
func Outcome(outcome events.Outcome, reason string) string {
	if reason == "" {
		return string(outcome)
	}
	return string(outcome) + ": " + reason
}

// Ending is [Outcome] as the rest of a sentence about a turn or a prompt:
// "failed: the agent exited", "was cancelled: stopped by kim".
func Ending(outcome events.Outcome, reason string) string {
	if outcome == events.Completed || outcome == events.Failed {
		return Outcome(outcome, reason)
	}
	return "was " + Outcome(outcome, reason)
}

// TurnEnding is a sentence without its full stop: "Turn 3 completed".
func TurnEnding(r events.Receipt) string {
	return fmt.Sprintf("Turn %d %s", r.Generation, Ending(r.Outcome, r.Reason)) + withDenied(r.Denied, r.Expired)
}

// Denied says that a turn was not allowed all that it asked for: "2 requests denied or expired".
func Denied(count int) string { return Count(count, "request") + " denied or expired" }

func withDenied(denied, expired int) string {
	if denied == 0 {
		return ""
	}
	return " (" + Unmet(denied, expired) + ")"
}

// TurnLost is a sentence without its full stop. [Lost] goes on to the remedies.
func TurnLost(generation uint64) string {
	return fmt.Sprintf("Turn %d was lost", generation)
}

// Step is one line of a plan: a mark for its status, and its text in at most limit bytes.
func Step(s events.PlanStep, limit int) string {
	mark := "○"
	switch s.Status {
	case "completed":
		mark = "✓"
	case "in_progress":
		mark = "▸"
	}
	return mark + " " + Brief(s.Text, limit)
}

// Withdrawn is [Verdict] for a gate that closed without one.
func Withdrawn(reason string) string { return "withdrawn: " + reason }

// Superseded says that a stored verdict never reached the agent.
func Superseded(gate string) string {
	return "the verdict on " + gate + " reached nothing: the agent was no longer waiting"
}

// Responses lists what was answered to a gate's questions, or is "" for any other verdict.
func Responses(r events.Resolution) string {
	var given []string
	for _, response := range r.Responses {
		text := strings.TrimSpace(strings.Join(response.Choices, ", ") + " " + response.Text)
		given = append(given, cmp.Or(text, "skipped"))
	}
	return strings.Join(given, "; ")
}

// Settlement is [Verdict] with what was answered, after what was asked if no call shows that.
func Settlement(r events.Resolution) string {
	text := Verdict(r, nil)
	if given := Responses(r); given != "" {
		text += ": " + given
	}
	if r.Request != "" {
		text = "“" + Brief(r.Request, 200) + "” — " + text
	}
	return text
}

// Capital makes one of this package's phrases fit to begin a line.
func Capital(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + phrase[size:]
}

// Closure says what became of a gate, to follow "it was": "already allowed by kim (slack)".
func Closure(c events.ClosedGate) string {
	if c.Resolution != nil {
		return "already " + c.Resolution.String()
	}
	return Withdrawn(c.Reason)
}

// Package describe words Belay's values as plain text, so that every surface
// says the same thing.
//
// The text quotes agents and users unaltered and has no markup. A surface must
// escape it for wherever it goes, as package plain does for a terminal.
package describe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Usage is one line: "1,200 tokens (1,000 in, 200 out), 0.25 USD".
func Usage(u events.Usage) string {
	var kinds, parts []string
	for i, n := range []int64{u.InputTokens, u.OutputTokens, u.CachedTokens} {
		if n > 0 {
			kinds = append(kinds, Number(n)+[]string{" in", " out", " cached"}[i])
		}
	}
	if len(kinds) > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", Count(u.Tokens(), "token"), strings.Join(kinds, ", ")))
	}
	if u.Cost > 0 {
		parts = append(parts, strings.TrimSpace(money(u.Cost)+" "+u.Currency))
	}
	return cmp.Or(strings.Join(parts, ", "), "none reported")
}

// Context says how full the model's window is, or "" if the agent has not said.
func Context(u events.Usage) string {
	if u.ContextSize <= 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s tokens (%d%%)",
		Number(u.ContextUsed), Number(u.ContextSize), u.ContextUsed*100/u.ContextSize)
}

// Budget is "100,000 tokens or a cost of 5.00", or "none".
func Budget(b events.Budget) string {
	var limits []string
	if b.Tokens > 0 {
		limits = append(limits, Count(b.Tokens, "token"))
	}
	if b.Cost > 0 {
		limits = append(limits, "a cost of "+money(b.Cost))
	}
	return cmp.Or(strings.Join(limits, " or "), "none")
}

func money(amount float64) string {
	if amount < 0.01 {
		return strconv.FormatFloat(amount, 'f', 4, 64)
	}
	return strconv.FormatFloat(amount, 'f', 2, 64)
}

// Receipt is a phrase for how far an input has come: "failed: the agent exited".
func Receipt(r events.Receipt) string {
	switch {
	case r.Status == events.Accepted:
		return "stored, and waiting for an owner"
	case r.Code == events.ErrHeld.Code:
		return "held: " + r.Reason
	case r.Blocked:
		return "queued behind a lost turn"
	case r.Status == events.Started:
		return fmt.Sprintf("running as turn %d", r.Generation)
	case r.Status == events.Unknown:
		return fmt.Sprintf("unknown: turn %d was lost", r.Generation)
	case r.Status != events.Terminal:
		return string(r.Status)
	}
	return Outcome(r.Outcome, r.Reason) + withDenied(r.Denied, r.Expired)
}

// Lost explains a lost turn and its remedies. left may be nil. discard and resume
// are what to type on this surface, such as "/discard" and "/continue".
func Lost(generation uint64, left *events.Leftovers, discard, resume string) string {
	text := fmt.Sprintf("Turn %d was lost: it was cut off while it ran, so some of its work may be done. "+
		"It is never run again by itself, and queued prompts wait until you choose.\n", generation)
	if left != nil {
		text += Leftovers(left) + "\n"
	}
	return text + fmt.Sprintf("To go on without it:\n  %s\nTo have the agent check its work and carry on:\n  %s",
		discard, resume)
}

// Verdict says how a gate was settled, with the reason and the grant, which may be nil.
func Verdict(r events.Resolution, grant *events.Grant) string {
	text := r.String()
	if r.Reason != "" && r.By != nil {
		text += ": " + r.Reason
	}
	if grant != nil {
		text += fmt.Sprintf(", with a grant for %s that lasts %s", grant.Covers(), Span(grant.Expires.Sub(r.At)))
	}
	return text
}

// Grant says what a live grant covers, who gave it and how long it has left.
func Grant(g events.Grant, now time.Time) string {
	return fmt.Sprintf("%s, from %s, %s left", g.Covers(), g.By, Span(g.Expires.Sub(now)))
}

// Mode names a mode and says what it allows.
func Mode(m events.Mode) string {
	switch m {
	case events.ModePlan:
		return "plan (the agent shows a plan for approval before it changes anything)"
	case events.ModeAcceptEdits:
		return "accept_edits (edits in the workspace need no approval)"
	case events.ModeDontAsk:
		return "dont_ask (edits anywhere need no approval; commands still do)"
	}
	return "default (asks about everything)"
}

// Span rounds a duration for people: "45s", "30m", "1h30m", "3d".
func Span(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d.Round(time.Second) < time.Minute:
		return max(d, 0).Round(time.Second).String()
	case minutes < 60:
		return fmt.Sprintf("%dm", minutes)
	case minutes >= 48*60:
		return fmt.Sprintf("%dd", (minutes+12*60)/(24*60))
	case minutes%60 == 0:
		return fmt.Sprintf("%dh", minutes/60)
	default:
		return fmt.Sprintf("%dh%dm", minutes/60, minutes%60)
	}
}

// Number groups digits in threes.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count is a number and a noun that takes an s in the plural.
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Brief is the first line of text, in at most limit bytes. An ellipsis marks any cut.
func Brief(text string, limit int) string {
	line, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		line = strings.TrimSpace(line) + " …"
	}
	return events.Cut(line, limit)
}

// Clip keeps at most so many lines and bytes of text, and says on a last line
// how much it left out. If it cut, the surface must offer the whole.
func Clip(text string, lines, bytes int) (clipped string, cut bool) {
	all := strings.SplitAfterN(text, "\n", lines+1)
	kept := strings.Join(all[:min(lines, len(all))], "")
	if len(kept) > bytes {
		kept = strings.TrimSuffix(events.Cut(kept, bytes), "…")
	}
	if len(kept) == len(text) {
		return text, false
	}
	return fmt.Sprintf("%s\n[cut: %s not shown]",
		strings.TrimSuffix(kept, "\n"), Count(len(text)-len(kept), "more byte")), true
}

package cli

import (
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/replay"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

const toTheMinute = "2006-01-02 15:04"

var (
	wasWords = map[replay.Was]string{
		replay.PersonAllowed: "a person allowed",
		replay.PersonDenied:  "a person denied",
		replay.Unanswered:    "nobody answered",
		replay.Unattended:    "had nobody to ask",
		replay.AutoAllowed:   "needed no question",
		replay.RuleDenied:    "a rule denied",
	}
	wouldWords = map[events.Verdict]string{events.Allow: "allow", events.Deny: "deny", replay.Ask: "ask about"}
)

func printRulesReport(out term.Output, r *replay.Report) {
	period := ""
	if !r.Since.IsZero() {
		period = " since " + r.Since.Local().Format(toTheMinute)
	}
	if r.Damaged > 0 {
		out.Line(term.Alert, fmt.Sprintf("Damage hides some requests of %s. Run `belay verify`.",
			describe.Count(r.Damaged, "session")))
	}
	if r.Requests == 0 {
		out.Line(term.Plain, "No session that you may see has had a request"+period+".")
		return
	}
	out.Line(term.Plain, fmt.Sprintf("Replayed %s of %s%s, against the draft's %s.",
		describe.Count(r.Requests, "request"), describe.Count(r.Sessions, "session"), period,
		describe.Count(r.Rules, "rule")))
	out.Line(term.Plain, fmt.Sprintf("People were asked %s, and would have been asked %s.",
		describe.Count(r.Asked, "time"), describe.Count(r.WouldAsk, "time")))
	if len(r.Changes) == 0 {
		out.Line(term.Plain, "The draft would change nothing.")
	}
	for _, change := range r.Changes {
		printChange(out, change)
	}
	if len(r.Suggestions) > 0 {
		out.Line(term.Plain, "")
		out.Line(term.Bold, "# Rules that you could add. None covers a request that someone denied.")
	}
	for _, s := range r.Suggestions {
		out.Line(term.Plain, "")
		out.Line(term.Faint, "# Would have saved "+describe.Count(s.Saved, "question")+".")
		out.Line(term.Plain, strings.TrimSuffix(s.TOML, "\n"))
	}
}

func printChange(out term.Output, c *replay.Change) {
	style := term.Bold
	heading := fmt.Sprintf("draft would %s %s that %s:",
		wouldWords[c.Would], describe.Count(c.Count, "request"), wasWords[c.Was])
	if c.Was == replay.PersonDenied && c.Would == events.Allow {
		style = term.Bad
		heading = "WARNING: the " + heading
	} else {
		heading = "The " + heading
	}
	out.Line(term.Plain, "")
	out.Line(style, heading)
	for _, e := range c.Requests {
		// An agent wrote these, so each stays on one line, behind words of Belay's.
		out.Line(term.Plain, fmt.Sprintf("  %d× %s: %s", e.Count, plain.Line(e.Tool), plain.Line(e.Request)))
		if e.Rule != "" {
			out.Line(term.Faint, "      draft: "+plain.Line(e.Rule))
		}
		then := fmt.Sprintf("      then:  %s, gate %s of %s, prompted by %s",
			e.Time.Local().Format(toTheMinute), e.Gate, e.Session, e.Prompter)
		if e.By != "" {
			then += ", settled by " + e.By
		}
		out.Line(term.Faint, plain.Line(then))
	}
	if c.Omitted > 0 {
		out.Line(term.Faint, fmt.Sprintf("  and %s more; --limit lists them", describe.Number(int64(c.Omitted))))
	}
}

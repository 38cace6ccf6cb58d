// Package answers is the one grammar for answers that people type at gates.
//
// It is strict, because a chat message meant for someone else must never
// approve anything: text is an answer only if all of it fits. Case, spacing
// and a closing full stop do not matter.
//
//	permission  allow | approve | yes | allow all | allow dir | allow TOOL
//	            deny | reject | no, each with an optional ": REASON"
//	budget      the same, without the three grants
//	question    NUMBER | LABEL | several with commas | answer: TEXT | skip
//	            and for several questions, one each by lines or semicolons
//
// A gate's id may come first ("g3-2 2") or after the keywords ("allow g3-2").
// Hints and problems quote agents' words, so surfaces must show them as text.
package answers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Result is what typed text means. At most one field is set. Unless it is
// Answer or Problem, the text is an ordinary prompt.
type Result struct {
	// Answer names its gate, and passes [Check].
	Answer *events.Answer
	// Problem is set if the text was meant as an answer but cannot be one. Show
	// it and send nothing. It matches [events.ErrAmbiguous],
	// [events.ErrGateClosed] or [events.ErrInvalid].
	Problem error
	// Hint goes with a prompt that may have been meant as an answer.
	Hint string
}

// Meant reports whether the text was meant as an answer, and so is no prompt.
func (r Result) Meant() bool { return r.Answer != nil || r.Problem != nil }

// Parse reads text that someone typed. open holds the gates that it can mean,
// whole: those that were open and shown when it was typed.
func Parse(text string, open []events.Gate) Result {
	text = strings.TrimSpace(text)
	if text == "" {
		return Result{}
	}
	if id, rest := cutGate(text); id != "" && !isLabel(text, open) {
		if gate, ok := find(open, id); ok {
			if r := read(rest, gate); r.Meant() {
				return r
			}
			return Result{Hint: notAnswered + Hint(gate)}
		}
		if readPermission(rest, events.Gate{Kind: events.GatePermission}).Meant() ||
			bareChoice().MatchString(normal(rest)) {
			return Result{Problem: events.ErrGateClosed.With("the gate %s is not open", id)}
		}
		// Whatever this is, it names another gate and so must not settle these.
		if len(open) > 0 {
			return Result{Hint: notAnswered + "The gate " + id + " is not open."}
		}
	}
	if len(open) == 1 {
		return read(text, open[0])
	}
	var result Result
	for _, gate := range open {
		if r := read(text, gate); r.Meant() {
			return Result{Problem: events.ErrAmbiguous.With("%s", which(open))}
		} else if r.Hint != "" {
			result.Hint = notAnswered + which(open)
		}
	}
	return result
}

func read(text string, gate events.Gate) Result {
	switch gate.Kind {
	case events.GatePermission, events.GateBudget:
		return readPermission(text, gate)
	case events.GateQuestion:
		return readQuestions(text, gate)
	}
	return Result{}
}

// normal removes what does not matter: case, spacing and a closing full stop.
func normal(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimSuffix(strings.TrimSpace(text), ".")), " "))
}

var (
	gateFirst  = lazy.Regexp(`(?is)^(g\d+-\w+)(?:\s*:|\s|\.?$)(.*)`)
	gateLast   = lazy.Regexp(`(?is)^((?:allow(?:\s+[^\s:]+)??|approve|yes|deny|reject|no|skip|answer))\s+(g\d+-\w+)\s*(:.*|\.?)$`)
	bareChoice = lazy.Regexp(`^(skip|answer ?:.*|\d[\d,; ]*)$`)
)

// cutGate takes a gate's id out of text.
func cutGate(text string) (id, rest string) {
	if m := gateFirst().FindStringSubmatch(text); m != nil {
		return m[1], strings.TrimSpace(m[2])
	}
	if m := gateLast().FindStringSubmatch(text); m != nil {
		return m[2], m[1] + m[3]
	}
	return "", text
}

// Names returns the id of the gate that text names, if it names one.
func Names(text string) string {
	id, _ := cutGate(strings.TrimSpace(text))
	return id
}

var keyword = lazy.Regexp(`^(?:(?:allow|approve|deny|reject)\b|answer ?:|skip$)`)

// HasKeyword reports whether text that fits a gate begins with one of the words
// that belong to this grammar alone. "yes", "no" and a choice's label do not.
func HasKeyword(text string) bool { return keyword().MatchString(normal(text)) }

// isLabel tells a choice such as "g4-large" from a gate's id.
func isLabel(text string, open []events.Gate) bool {
	return len(open) == 1 && len(open[0].Questions) == 1 && len(labelled(open[0].Questions[0], text)) > 0
}

// find ignores case only where that leaves one gate.
func find(open []events.Gate, id string) (events.Gate, bool) {
	var alike []events.Gate
	for _, gate := range open {
		if gate.ID == id {
			return gate, true
		}
		if strings.EqualFold(gate.ID, id) {
			alike = append(alike, gate)
		}
	}
	if len(alike) != 1 {
		return events.Gate{}, false
	}
	return alike[0], true
}

// nearMisses begin messages that look like answers.
var nearMisses = strings.Fields(`allow allowed approve approved yes deny denied reject rejected no ok okay k y n yep yeah yup
	nope sure go proceed continue start accept confirm lgtm cancel stop abort skip 👍`)

func readPermission(text string, gate events.Gate) Result {
	answer := events.Answer{Gate: gate.ID, Verdict: events.Allow}
	said := normal(text)
	head, reason, _ := strings.Cut(text, ":")
	grants := gate.Kind == events.GatePermission
	switch {
	case said == "allow" || said == "approve" || said == "yes":
	case grants && said == "allow all":
		answer.Grant = events.ScopeAll
	case grants && said == "allow dir":
		answer.Grant = events.ScopeDir
	case grants && gate.Tool != nil && said == normal("allow "+gate.Tool.Key()):
		answer.Grant = events.ScopeTool
	case slices.Contains([]string{"deny", "reject", "no"}, normal(head)):
		answer.Verdict = events.Deny
		answer.Reason = strings.TrimSpace(reason)
	default:
		first, _, _ := strings.Cut(said, " ")
		if slices.Contains(nearMisses, strings.TrimRight(first, ".,:;!?")) {
			return Result{Hint: notAnswered + Hint(gate)}
		}
		return Result{}
	}
	return Result{Answer: &answer}
}

// which asks for a gate's id, and shows how to give it.
func which(open []events.Gate) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d gates are open. Say which you mean:", len(open))
	for _, gate := range open {
		if gate.Kind == events.GateQuestion {
			fmt.Fprintf(&b, "\n`%s %s` for %s", gate.ID, example(gate), subject(gate))
		} else {
			fmt.Fprintf(&b, "\n`allow %s` or `deny %[1]s` for %s", gate.ID, subject(gate))
		}
	}
	return b.String()
}

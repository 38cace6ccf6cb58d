// Package typed decides what a person's text is: a command, an answer to a gate,
// or a prompt. Every surface asks it, so the same words mean the same everywhere.
//
// The order is that one. A command comes first so that /stop works while the
// agent asks a question that any words would answer.
//
// Text is read against the cards that its writer could have had in mind, and not
// against the gates that happen to be open when it arrives. Two things follow.
// An answer never settles a card that came after it was begun. And an answer to
// a card that has closed is refused: as a prompt, "deny: wait" would start a turn
// on the very work that it was meant to stop.
package typed

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/describe"
)

// Text is something that a person sent.
type Text struct {
	// Words are what they typed themselves.
	Words string
	// Prefixes are the characters that begin a command: "/", the default, or "/!".
	// Advice uses the last.
	Prefixes string
	// Accompanied says that files or someone else's words came too, so it is no answer.
	Accompanied bool
	// NoPrompts says that the surface takes only answers, so no advice says how to prompt.
	NoPrompts bool
}

// Meaning is what a [Text] is. It is a prompt unless Command, Answer or Problem is set.
type Meaning struct {
	// Command is a name in lower case, and Args is all that follows it.
	Command, Args string
	answers.Result
}

// Read interprets text. isCommand says which names this surface has commands for.
func Read(text Text, isCommand func(name string) bool, cards Cards) Meaning {
	if name, args := commands.Split(text.Words, text.Prefixes); name != "" && isCommand(name) {
		return Meaning{Command: name, Args: args}
	}
	if text.Accompanied {
		return Meaning{}
	}
	result := answers.Parse(text.Words, cards.Open)
	if problem := cards.objection(text, result); problem != nil {
		result = answers.Result{Problem: problem}
	}
	return Meaning{Result: result}
}

// objection says why text must be neither the answer nor the prompt that it parses as.
func (c Cards) objection(text Text, parsed answers.Result) error {
	named := answers.Names(text.Words)
	switch {
	case parsed.Answer != nil && named != "":
		return nil
	case parsed.Answer != nil:
		return c.contested(text, parsed.Answer.Gate)
	case errors.Is(parsed.Problem, events.ErrGateClosed):
		return c.whyNotOpen(named)
	case parsed.Problem != nil:
		return nil
	}
	for _, closed := range slices.Backward(c.Closed) {
		if closed.claims(text.Words) {
			return closed.refusal(text.howToPrompt())
		}
	}
	if slices.ContainsFunc(c.Unseen, func(g events.Gate) bool { return fits(text.Words, g) && !TakesAnyWords(g) }) {
		return errUnseen
	}
	if n := len(c.Open); n > 0 && fits(text.Words, events.Gate{Kind: events.GatePermission}) {
		return events.ErrInvalid.With("That was not taken as an answer. %s", answers.Hint(c.Open[n-1]))
	}
	return nil
}

var errUnseen = events.ErrGateClosed.With("That was written before the request was shown here, so it answers nothing: " +
	"the card appeared while you were typing, or later. Read it, and answer again.")

// contested refuses an answer that names no gate, if it may be for one that has just closed.
func (c Cards) contested(text Text, open string) error {
	for _, closed := range slices.Backward(c.Closed) {
		if closed.Claim == Showing && fits(text.Words, closed.Gate) {
			return events.ErrAmbiguous.With("That may have been meant for %s, which is closed: it was %s. "+
				"Read %s, and to answer it write its id first.", closed.Gate.ID, describe.Closure(closed.ClosedGate), open)
		}
	}
	return nil
}

// whyNotOpen explains an answer that names its gate, or returns nil if nothing is known of that one.
func (c Cards) whyNotOpen(id string) error {
	for _, closed := range slices.Backward(c.Closed) {
		if strings.EqualFold(closed.Gate.ID, id) {
			return closed.refusal("")
		}
	}
	if slices.ContainsFunc(c.Unseen, func(g events.Gate) bool { return strings.EqualFold(g.ID, id) }) {
		return errUnseen
	}
	return nil
}

func (t Text) howToPrompt() string {
	if t.NoPrompts {
		return ""
	}
	prefixes := cmp.Or(t.Prefixes, "/")
	return " If it was meant for the agent, send it again after " + prefixes[len(prefixes)-1:] + "queue."
}

func fits(words string, gate events.Gate) bool {
	return answers.Parse(words, []events.Gate{gate}).Meant()
}

// TakesAnyWords reports whether a gate has a question in free text, which every prompt fits too.
func TakesAnyWords(gate events.Gate) bool {
	return slices.ContainsFunc(gate.Questions, func(q events.Question) bool { return len(q.Choices) == 0 })
}

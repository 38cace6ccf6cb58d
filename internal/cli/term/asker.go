package term

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

// Asker takes typed answers to the gates that a [Renderer] has open. It is for
// the renderer's goroutine, and a nil one never asks.
//
// Whatever was typed before the open gates last changed is dropped, so words
// meant for one card, or for the shell, cannot settle another. That leaves the
// person who begins to answer a card just as it is replaced. So for a moment
// after a card has been closed from elsewhere, an answer must name its gate.
type Asker struct {
	in *os.File
	r  *Renderer

	lines     chan string // nil until the first card, and after the end of input
	ended     bool
	prompting bool          // a prompt awaits its line
	gates     []events.Gate // what the prompt on the screen is for
	replies   []string      // to the first questions of a gate that has several

	answered string // the gate that the last answer from here was for
	// replaced is the card that was being asked about when it was closed from elsewhere.
	replaced   typed.Closed
	replacedAt time.Time
}

// slowAnswer is how long a short answer may take, from deciding on it to pressing Enter.
const slowAnswer = typed.Reaction + time.Second

// NewAsker returns nil unless a person can both see the cards and type.
func NewAsker(in io.Reader, r *Renderer) *Asker {
	f, ok := in.(*os.File)
	if !ok || !r.Notes.Terminal || !term.IsTerminal(int(f.Fd())) || !foreground(f) {
		return nil
	}
	r.asker = &Asker{in: f, r: r}
	return r.asker
}

// Lines delivers what is typed. Pass each receive's results to [Asker.Typed].
func (a *Asker) Lines() <-chan string {
	if a == nil {
		return nil
	}
	return a.lines
}

// Sync prompts, if the open gates have changed. Call it after each update.
func (a *Asker) Sync() {
	if a == nil || a.ended {
		return
	}
	answerable := slices.DeleteFunc(slices.Clone(a.r.open), a.r.beyond)
	if slices.EqualFunc(a.gates, answerable, func(x, y events.Gate) bool { return x.ID == y.ID }) {
		if a.prompting && a.r.midLine == nil {
			a.Prompt() // a note has been written under it
		}
		return
	}
	a.gates = answerable
	a.replies = nil
	if len(a.gates) == 0 {
		return
	}
	if a.lines == nil {
		a.listen()
	}
	switch {
	case len(a.gates) > 1:
		a.r.Note(Faint, fmt.Sprintf("%d gates are open, so name the one that you mean: `allow %s`.",
			len(a.gates), a.gates[0].ID))
	case len(a.gates[0].Questions) > 1:
		a.r.Note(Faint, "Answer each in turn, with a number, a label or your own words. `skip` passes over one.")
	default:
		a.r.Note(Faint, answers.Hint(a.gates[0]))
	}
	a.Prompt()
}

// closed is told of each card that goes, before the prompt changes.
func (a *Asker) closed(gate events.ClosedGate) {
	if a == nil {
		return
	}
	a.dropTyped()
	if len(a.gates) == 1 && a.gates[0].ID == gate.Gate.ID && a.answered != gate.Gate.ID {
		gate.Gate = a.gates[0]
		a.replaced = typed.Closed{ClosedGate: gate, Claim: typed.Showing}
		a.replacedAt = time.Now()
		a.r.Note(Alert, "! "+gate.Gate.ID+" has closed, so anything that you were typing was not sent.")
	}
}

// dropTyped forgets what the terminal holds, and a line that was read and not yet taken.
func (a *Asker) dropTyped() {
	if a == nil {
		return
	}
	_ = dropTyped(a.in) // it fails only on a terminal that has gone, where nothing more can be read
	select {
	case <-a.lines:
	default:
	}
}

func (a *Asker) listen() {
	lines := make(chan string)
	a.lines = lines
	go func() {
		defer close(lines)
		for {
			// A terminal gives one line a read, so no reader keeps text for a later card.
			line, err := bufio.NewReader(a.in).ReadString('\n')
			if err != nil {
				return // a line that the end of input cut short is no answer
			}
			lines <- line
		}
	}()
}

// Prompt asks, or asks again.
func (a *Asker) Prompt() {
	if len(a.gates) == 0 || a.ended {
		return
	}
	label := "answer"
	if len(a.gates) == 1 {
		label += " " + a.gates[0].ID
	}
	if g := a.gates[0]; len(a.gates) == 1 && len(g.Questions) > 1 {
		label = fmt.Sprintf("(%d of %d) %s",
			len(a.replies)+1, len(g.Questions), describe.Brief(g.Questions[len(a.replies)].Text, 60))
	}
	a.r.endLine(a.r.Notes)
	a.r.Notes.write(a.r.Notes.Paint(Bold, label+"> "))
	a.r.midLine = &a.r.Notes
	a.prompting = true
}

// Typed returns the answer in a line, or nil once it has said what is wrong.
// ok is false at the end of input, which leaves every gate open.
func (a *Asker) Typed(line string, ok bool) *events.Answer {
	if !ok {
		a.lines = nil
		a.ended = true
		a.r.asker = nil
		a.r.Note(Alert, "The input has ended, which is not an answer. Gates stay open for another terminal; Ctrl-C cancels.")
		for _, g := range a.r.open {
			a.r.offer(g, a.clipped(g))
		}
		return nil
	}
	a.r.midLine = nil
	a.prompting = false
	answer, problem := a.read(strings.TrimSpace(line))
	if problem != "" {
		a.r.Note(Alert, problem)
	}
	if answer == nil {
		a.Prompt()
		return nil
	}
	a.answered = answer.Gate
	return answer
}

func (a *Asker) read(text string) (answer *events.Answer, problem string) {
	if text == "" {
		return nil, ""
	}
	cards := typed.Cards{Open: a.gates}
	if time.Since(a.replacedAt) < slowAnswer || len(a.gates) == 0 && !a.replacedAt.IsZero() {
		cards.Closed = []typed.Closed{a.replaced}
	}
	meaning := typed.Read(typed.Text{Words: text, NoPrompts: true}, func(string) bool { return false }, cards)
	if len(a.gates) == 0 {
		if meaning.Problem != nil {
			return nil, meaning.Problem.Error()
		}
		return nil, "No request is open, so that was not sent."
	}
	g := a.gates[0]
	oneQuestionGate := len(a.gates) == 1 && g.Kind == events.GateQuestion
	missed := meaning.Problem != nil && !errors.Is(meaning.Problem, events.ErrInvalid)
	switch {
	case strings.EqualFold(text, "show") && (!oneQuestionGate || a.clipped(g)):
		for _, g := range a.gates {
			a.r.Card(g, true)
		}
		return nil, ""
	case oneQuestionGate && len(g.Questions) > 0 && !missed && !strings.EqualFold(answers.Names(text), g.ID):
		return a.question(g, text)
	case meaning.Problem != nil:
		return nil, meaning.Problem.Error()
	case meaning.Answer == nil:
		return nil, cmp.Or(meaning.Hint, "That was not taken as an answer. "+answers.Hint(g))
	}
	return meaning.Answer, ""
}

func (a *Asker) clipped(g events.Gate) bool {
	_, cut := a.r.clip(describe.GateBody(g))
	return cut
}

// question takes the reply to a gate's next question.
func (a *Asker) question(g events.Gate, text string) (*events.Answer, string) {
	one := g
	one.Questions = g.Questions[len(a.replies):][:1]
	if _, err := answers.Respond(one, []string{text}); err != nil {
		return nil, err.Error()
	}
	a.replies = append(a.replies, text)
	if len(a.replies) < len(g.Questions) {
		return nil, ""
	}
	answer, err := answers.Respond(g, a.replies)
	a.replies = nil
	if err != nil {
		return nil, err.Error()
	}
	return &answer, ""
}

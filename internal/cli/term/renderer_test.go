package term

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// session folds events, and shows them to a renderer unless they are to be missed.
type session struct {
	state events.State
	view  *Renderer
}

func (s *session) emit(show bool, bodies ...events.Body) {
	for _, body := range bodies {
		e := events.NewEvent(s.state.Seq+1, 1, time.Time{}, body)
		if s.state.Apply(e); show {
			s.view.Update(client.Update{Event: e}, &s.state)
		}
	}
}

// unseen is what a follower's resync holds.
func unseen(now, seen events.Turn) client.Missed {
	all := now.Parts
	now.Parts = nil
	for i, p := range all {
		if i < len(seen.Parts) {
			if p.Text = p.Text[len(seen.Parts[i].Text):]; p.Text == "" && p.Tool == seen.Parts[i].Tool {
				continue
			}
		}
		now.Parts = append(now.Parts, p)
	}
	return client.Missed{Turn: now}
}

func TestPipedReplyIsExactAcrossGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var reply, notes strings.Builder
		s := &session{view: &Renderer{Reply: Output{W: &reply}, Notes: Output{W: &notes}, Only: "mine", Verbose: rapid.Bool().Draw(t, "verbose")}}
		s.emit(true, events.TurnStarted{Generation: 1, Admission: "other"}, events.Chunk{Kind: events.PartText, Text: "not mine"}, events.TurnEnded{},
			events.TurnStarted{Generation: 2, Admission: "mine"})
		body := rapid.Custom(func(t *rapid.T) events.Body {
			id, text := rapid.SampledFrom([]string{"", "a"}).Draw(t, "id"), rapid.SampledFrom([]string{"x", "\r", "\n", "\x1b[2J"}).Draw(t, "text")
			return rapid.SampledFrom([]events.Body{
				events.Chunk{Kind: events.PartText, ID: id, Text: text}, events.Chunk{Kind: events.PartText, Text: text},
				events.Chunk{Kind: events.PartThought, ID: id, Text: text}, events.Chunk{Kind: events.PartMemo, Text: text},
				events.Chunk{Kind: events.PartTool, ID: id, Text: text}, events.Notice{Text: text}, events.GateDecided{}, events.TurnSteered{},
				events.ToolUpdated{Tool: events.Tool{ID: id, Title: text, Status: events.ToolCompleted}},
			}).Draw(t, "body")
		})
		for _, run := range rapid.SliceOf(rapid.SliceOf(body)).Draw(t, "runs") {
			seen, live := s.state.Turn.Clone(), rapid.Bool().Draw(t, "live")
			if s.emit(live, run...); !live {
				s.view.Update(client.Update{Resync: true, Missed: []client.Missed{unseen(s.state.Turn.Clone(), seen)}}, &s.state)
			}
		}
		want := s.state.Turn.Reply()
		if s.view.Finish(want + "tail"); reply.String() != want+"tail" {
			t.Fatalf("wrote %q for the reply %q", reply.String(), want)
		}
		if strings.ContainsAny(notes.String(), "\x1b\r") {
			t.Fatalf("the notes are %q", notes.String())
		}
	})
}

func TestResyncBringsCardsUpToDate(t *testing.T) {
	var screen strings.Builder
	out := Output{W: &screen, Terminal: true}
	s := &session{view: &Renderer{Reply: out, Notes: out, Only: "mine", Spell: func(name string) string { return name }}}
	gate := func(id, command string) events.Body {
		return events.GateOpened{Gate: events.Gate{ID: id, Kind: events.GatePermission, Tool: &events.Tool{Name: "sh", Command: command}}}
	}
	s.emit(true, events.TurnStarted{Generation: 1, Admission: "mine"},
		events.Chunk{Kind: events.PartText, Text: "one\r"}, events.Chunk{Kind: events.PartText, Text: "\ntwo"}, gate("g1-1", "ls"))
	s.emit(false, events.GateWithdrawn{Gate: "g1-1"}, gate("g1-2", "ls\n└ rm"))
	s.view.Update(client.Update{Resync: true}, &s.state)
	const want = `one
two
┌ Permission g1-1: sh
│ $ ls
└ To answer:
    approve g1-1
    deny g1-1
· g1-1 is no longer open
┌ Permission g1-2: sh
│ $ ls
│ └ rm
└ To answer:
    approve g1-2
    deny g1-2
`
	if screen.String() != want {
		t.Fatalf("the screen is:\n%s", screen.String())
	}
}

package replies

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

func messageOf(end ending, t Target) Message {
	r, _ := end.event.Ending()
	m := Message{
		Type:         "belay.reply",
		ID:           "msg_" + r.Admission,
		Timestamp:    end.event.Time,
		Conversation: t.Conversation,
		InputID:      t.InputID,
		Session:      r.Session,
		Admission:    r.Admission,
		Outcome:      r.Outcome,
		Code:         r.Code,
		Reason:       r.Reason,
		Final:        end.final,
		Denied:       r.Denied,
		Expired:      r.Expired,
		Unprompted:   r.Kind == events.KindUnprompted,
	}
	turn, _ := end.event.Turn()
	if c := turn.Changed(); c != nil {
		m.Changes = &Changes{Stat: c.Stat, Shared: c.Shared, Late: c.Late}
	}
	if kind, name, _ := strings.Cut(t.Source, ":"); kind == "schedule" {
		m.Schedule = name
	} else {
		m.Route = name
	}
	return m
}

// withText returns a letter's message with its text. If end has no event, it reads the letter's from the log.
func withText(ctx context.Context, s *client.Session, l Letter, end ending) (Message, error) {
	m := l.Message
	if m.Outcome != events.Completed {
		return m, nil
	}
	if end.event.Body == nil {
		for e, err := range s.Events(ctx, max(l.Seq, 2)-2) {
			if err != nil {
				return m, err
			}
			end.previous, end.event = end.event, e
			if e.Seq >= l.Seq {
				break
			}
		}
	}
	switch b := end.event.Body.(type) {
	case events.TurnEnded:
		turn, err := client.Whole(ctx, s, b.Turn)
		if err == nil && cutsFinalMessage(turn) {
			turn, err = client.Whole(ctx, s.Brief(false), b.Turn)
		}
		m.Text = describe.LastWords(turn)
		m.printed = printed.IsReply(turn)
		return m, err
	case events.InputSettled:
		notice, _ := end.previous.Body.(events.Notice)
		m.Text = notice.Text
		return m, nil
	}
	return m, permanentError{errors.New("the session has been deleted, and the reply's text with it")}
}

// cutsFinalMessage reports whether what was left out of a large turn may hold any of that message.
func cutsFinalMessage(turn events.Turn) bool {
	if turn.Omitted == 0 {
		return false
	}
	first := slices.IndexFunc(turn.Parts, func(p events.Part) bool { return p.Kind == events.PartText })
	if first < 0 || strings.TrimSpace(describe.LastWords(turn)) == "" {
		return true
	}
	// One call is kept from what was left out. After two, the text is known to begin here.
	calls := slices.DeleteFunc(slices.Clone(turn.Parts[:first]), func(p events.Part) bool { return p.Tool == nil })
	return len(calls) < 2 && strings.HasPrefix(describe.LastWords(turn), turn.Parts[first].Text)
}

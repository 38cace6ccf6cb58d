package inbound

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// tellDeletionsFor is how long after a prompt its sender is told that deleting it
// changes nothing. Later, they are only tidying the chat.
const tellDeletionsFor = 24 * time.Hour

// part is one message of a send, as an edit needs to know it. It holds none of its words.
type part struct {
	ID  string `json:"id"`
	Sum string `json:"sum"`
	// Start and End are where its text is in the prompt's.
	Start int `json:"start,omitempty"`
	End   int `json:"end,omitempty"`
	// Edited is the time of the last edit that was applied.
	Edited time.Time `json:"edited,omitzero"`
}

// prompted is the input that a send became.
type prompted struct {
	Session string `json:"session"`
	Input   string `json:"input"`
	// Verbatim says that the prompt begins with the sender's text, as it does unless a command made it.
	Verbatim bool `json:"verbatim,omitempty"`
}

func textSum(text string) string { return events.Digest([]byte(text))[:16] }

// amendedKey names the record of a send as its edits have left it. The record has the
// form of a finished job, so that it is forgotten with the rest. Its lease puts edits in order.
func amendedKey(head string) string { return "amended/" + head }

// original returns the job of the send that a message was a part of. At is zero if there is none.
func (r records) original(ctx context.Context, m chat.Message) (*job, error) {
	j, err := r.job(ctx, messageKey(m.Place.Chat, m.ID))
	if err != nil || j.Head == "" {
		return j, err
	}
	return r.job(ctx, j.Head)
}

// receiveChange takes an edit or a deletion, unless it is plainly of no concern to the bot.
func (e *Engine) receiveChange(ctx context.Context, m chat.Message, original *job) error {
	known := original.Sender != ""
	switch {
	case m.Deleted && (!known || time.Since(original.At) > tellDeletionsFor && original.acted() && original.Prompted == nil):
		return nil
	case m.Deleted:
		m.From.ID = original.Sender
	case known && original.Sender != m.From.ID:
		return nil // nobody edits another's words
	case !known && (m.FromHistory || !m.Direct && !m.Mentioned):
		return nil
	}
	change := chat.Message{ID: m.ID, Place: m.Place, From: m.From, Text: m.Text, Edited: m.Edited, Deleted: m.Deleted}
	key := fmt.Sprintf("edit/%s/%d/%s", messageKey(m.Place.Chat, m.ID), m.Edited.UnixMilli(), textSum(m.Text))
	return e.accept(ctx, key, func() (*job, error) {
		return &job{Key: key, At: time.Now(), Place: m.Place, Change: &change}, nil
	})
}

// applyChange has an edit or a deletion reach its prompt, and plans to say whether it did.
func (e *Engine) applyChange(ctx context.Context, j *job) error {
	m := *j.Change
	var original *job
	err := retry.Poll(ctx, func() (done bool, err error) {
		original, err = e.records.original(ctx, m)
		return err == nil && original.acted(), err
	})
	if err != nil {
		return err
	}
	if original.Sender != "" {
		j.Place = original.Place // the thread that the message opened, if it did
	}
	if j.By, err = e.identify(ctx, m.From.ID, j.Place); err != nil {
		return err
	}
	var outcome string
	switch {
	case j.By.Role == "" || m.Deleted && original.Prompted == nil:
	case original.Prompted == nil && original.sum(m.ID) == textSum(m.Text):
	case original.Prompted == nil:
		outcome = words.Warning("An edit is never an answer, a command or a new prompt, so that did nothing. Send it as a new message")
	default:
		if outcome, err = e.amendInTurn(ctx, j, original); err != nil {
			return err
		}
	}
	j.Change = nil
	j.say(outcome)
	return nil
}

// amendInTurn is amend under the lease of the send's record.
func (e *Engine) amendInTurn(ctx context.Context, j, original *job) (outcome string, _ error) {
	key := amendedKey(original.Key)
	first := &job{Key: key, At: original.At, Prompted: original.Prompted, Parts: original.Parts}
	if _, err := e.records.jobs.Create(ctx, key, lease.Record{Value: first.encode()}); err != nil {
		return "", err
	}
	l, err := lease.Acquire(ctx, e.records.jobs, key, func(json.RawMessage) bool { return true })
	if err != nil {
		return "", err
	}
	err = l.During(ctx, func(ctx context.Context) error {
		send, err := decodeJob(l.Value())
		if err != nil {
			return err
		}
		if outcome, err = e.amend(ctx, j, send); err != nil {
			return err
		}
		return l.Save(ctx, send.encode())
	})
	return outcome, err
}

// amend changes a send's queued prompt, and its record to match. It returns what to tell the sender.
func (e *Engine) amend(ctx context.Context, j, send *job) (string, error) {
	m := *j.Change
	i := slices.IndexFunc(send.Parts, func(p part) bool { return p.ID == m.ID })
	if i < 0 || send.Prompted == nil {
		return "", nil // it was deleted already
	}
	inputID := e.store.Qualify(j.Key)
	if send.Prompted.Input == inputID {
		return edited, nil // this job was cut off after its edit was recorded
	}
	if p := send.Parts[i]; !m.Deleted && (p.Sum == textSum(m.Text) || m.Edited.Before(p.Edited)) {
		return "", nil // the platform changed something else, or this edit has been overtaken
	}
	err := e.postAmendment(ctx, j, inputID, *send.Prompted, send.Parts[i])
	why := store.Refusal(err)
	switch {
	case why == nil && err != nil:
		return "", err
	case m.Deleted && why == nil:
		send.Prompted = nil
		return "🗑️ You deleted a message, so its whole prompt is taken out of the queue.", nil
	case m.Deleted && time.Since(send.At) > tellDeletionsFor:
		return "", nil
	case m.Deleted:
		send.Parts = nil // so that the other parts' deletions say no more
		return words.Warning("You deleted a message, but " + why.Message + ". To stop a running turn, send `!stop`"), nil
	}
	send.Parts[i].Sum = textSum(m.Text)
	send.Parts[i].Edited = m.Edited
	if why != nil {
		return words.Warning("Your edit did not reach the agent: " + why.Message + ". Send it as a new message"), nil
	}
	send.Prompted.Input = inputID
	resize(send.Parts, i, len(m.Text))
	return edited, nil
}

const edited = "✏️ The queued prompt now has your edit."

// resize gives a part a new length, and moves those behind it.
func resize(parts []part, i, length int) {
	growth := length - (parts[i].End - parts[i].Start)
	parts[i].End += growth
	for k := i + 1; k < len(parts); k++ {
		parts[k].Start += growth
		parts[k].End += growth
	}
}

// postAmendment stores the command, unless an earlier try did, and waits for the owner's word on it.
func (e *Engine) postAmendment(ctx context.Context, j *job, inputID string, target prompted, p part) error {
	s, err := e.store.Client.As(j.By).Session(ctx, target.Session)
	if err != nil {
		return err
	}
	if _, err := s.Receipt(ctx, inputID); !errors.Is(err, events.ErrNotFound) {
		return cmp.Or(err, awaitControl(ctx, s, inputID))
	}
	amendment := events.Command{Kind: events.KindAmend, InputID: inputID, Target: events.AdmissionID(s.ID(), target.Input)}
	if !j.Change.Deleted {
		if amendment.Prompt, err = editedPrompt(ctx, s, target, p, j.Change.Text); err != nil {
			return err
		}
	}
	if _, err := s.Post(ctx, amendment); err != nil {
		return err
	}
	return awaitControl(ctx, s, inputID)
}

// editedPrompt reads a queued prompt, and puts new text in the place of one part.
func editedPrompt(ctx context.Context, s *client.Session, target prompted, p part, text string) (*events.Prompt, error) {
	if err := awaitControl(ctx, s, target.Input); err != nil {
		return nil, err
	}
	state, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(state.Queue, func(a events.Admission) bool { return a.InputID == target.Input })
	if i < 0 {
		return nil, events.ErrStale.With("its prompt has left the queue, as it was first written")
	}
	prompt, err := client.Whole(ctx, s, state.Queue[i].Prompt)
	if err != nil {
		return nil, err
	}
	if !target.Verbatim || p.End > len(prompt.Text) {
		return nil, events.ErrInvalid.With("a command's prompt cannot be edited, only deleted")
	}
	rest := prompt.Text[p.End:]
	if p.Start == p.End && rest != "" && rest[0] != '\n' {
		rest = "\n\n" + rest // the message had no words of its own until now
	}
	prompt.Text = prompt.Text[:p.Start] + text + rest
	prompt.Literal = true // an edit is no command of the agent's either
	return &prompt, nil
}

package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

// OpenThread leaves a job for a running edge: to open a thread in a chat and bind
// a session to it, in the name of by. It waits for the job to be done.
func OpenThread(ctx context.Context, s *store.Store, by events.Principal, chatID, sessionID string) (chat.Place, error) {
	records, err := openRecords(s)
	if err != nil {
		return chat.Place{}, err
	}
	if err := events.CheckKey("chat's id", chatID); err != nil {
		return chat.Place{}, err
	}
	session, err := s.Client.As(by).Session(ctx, sessionID)
	if err != nil {
		return chat.Place{}, err
	}
	j := &job{
		Key:     "open/" + client.NewID(),
		At:      time.Now(),
		Place:   chat.Place{Chat: chatID},
		By:      by,
		Session: session.ID(),
		Join:    &join{Thread: threadCalled(words.Title(session.Summary())), Replace: true},
	}
	j.say(words.Literal(fmt.Sprintf("This thread is now the session %s, opened by %s.", describe.Name(session.Summary()), by)))
	if _, err := records.jobs.Put(ctx, j.Key, 0, lease.Record{Value: j.encode()}); err != nil {
		return chat.Place{}, err
	}
	if _, err := records.pending.Put(ctx, j.Key, 0, j.Key); err != nil {
		return chat.Place{}, err
	}
	err = retry.Poll(ctx, func() (bool, error) {
		now, err := records.job(ctx, j.Key)
		if err == nil {
			j = now
		}
		return j.done(), err
	})
	if err == nil && j.Failure != "" {
		err = errors.New(j.Failure)
	}
	return j.Place, err
}

type newThread struct {
	Title string       `json:"title"`
	Send  send.Attempt `json:"send,omitzero"`
}

func threadCalled(title string) *newThread {
	return &newThread{Title: cmp.Or(describe.Brief(title, 80), "Session")}
}

// openThread moves a job to the thread that it opens.
func (e *Engine) openThread(ctx context.Context, j *job, w *send.Writer) error {
	var place chat.Place
	thread := j.Join.Thread
	err := w.Once(ctx, send.KindThread, &thread.Send, func(ctx context.Context, once chat.Once) (err error) {
		place, err = e.platform.OpenThread(ctx, j.Place.Chat, j.Join.Message, thread.Title, once)
		return err
	})
	if send.Permanent(err) {
		e.log.Warn("cannot open a thread", "chat", j.Place.Chat, "error", err)
		j.refuse(events.ErrInvalid.With("cannot open a thread in %s: %v", j.Place.Chat, err))
		return nil
	}
	if err != nil {
		return err
	}
	j.Place = place
	j.By.Place = e.store.Qualify(store.Address(place))
	j.Join.Thread = nil
	return nil
}

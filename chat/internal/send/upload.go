package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

const (
	// checkEvery is how often an upload that is under way is looked at.
	checkEvery = 200 * time.Millisecond
	// A file is given up on after so many failures, once text has got through since
	// the first. Otherwise the whole platform may be down, and it is tried for longer.
	uploadTries    = 4
	uploadPatience = time.Hour
)

// Upload is a file to send, or else the message that says why it was not.
type Upload struct {
	Send Attempt `json:"send,omitzero"`
	Sent bool    `json:"sent,omitempty"`
	// Failures counts the calls that left it in doubt.
	Failures int    `json:"failures,omitempty"`
	Problem  string `json:"problem,omitempty"`
	Message

	call    *uploadCall // the one under way
	backoff *retry.Backoff
	retryAt time.Time
}

type uploadCall struct {
	name   string
	once   chat.Once
	result chan error
}

// Upload moves a file on, and returns when to call it again, or zero once it is done.
//
// The call to the platform runs beside the writer, under ctx, and Upload waits for it
// no longer than patience. So no text waits behind a file that is slow or keeps failing.
// If Belay no longer has the file, or the platform will not take it, the place is told so.
func (w *Writer) Upload(ctx context.Context, u *Upload, patience time.Duration, load func() (chat.File, error)) (again time.Time, err error) {
	if u.pending() && u.call == nil {
		if time.Now().Before(u.retryAt) {
			return u.retryAt, nil
		}
		if err := w.startUpload(ctx, u, load); Limited(err) {
			return u.postpone(err), nil
		} else if err != nil {
			return time.Time{}, err
		}
	} else {
		patience = 0
	}
	if u.call != nil {
		if len(u.call.result) == 0 && patience == 0 {
			return time.Now().Add(checkEvery), nil
		}
		select {
		case result := <-u.call.result:
			if err := w.endUpload(u, result); err != nil {
				return time.Time{}, err
			}
		case <-time.After(max(patience, checkEvery)):
			return time.Now().Add(checkEvery), nil
		}
	}
	switch {
	case u.Sent:
		return time.Time{}, nil
	case u.pending():
		return u.retryAt, nil
	}
	return time.Time{}, w.Show(ctx, &u.Message, Text{Markdown: words.Warning(u.Problem)})
}

func (u *Upload) pending() bool { return !u.Sent && u.Problem == "" }

func (u *Upload) postpone(err error) time.Time {
	if u.backoff == nil {
		u.backoff = &retry.Backoff{First: 250 * time.Millisecond, Max: time.Minute}
	}
	u.retryAt = time.Now().Add(Pause(u.backoff, err))
	return u.retryAt
}

func (u *Upload) giveUp(name string, why error) {
	u.Problem = fmt.Sprintf("%s could not be sent (%v). It is in the session's log", cmp.Or(name, "A file"), why)
}

func (w *Writer) startUpload(ctx context.Context, u *Upload, load func() (chat.File, error)) error {
	f, err := load()
	if err == nil && len(f.Data) > w.sender.Traits.FileBytes {
		err = events.ErrTooLarge.With("it has %s, which is more than the platform takes", describe.Count(len(f.Data), "byte"))
	}
	if store.Refusal(err) != nil {
		u.giveUp(f.Name, err)
		return nil
	}
	if err != nil {
		return err
	}
	once, err := w.begin(ctx, KindUpload, &u.Send)
	if err != nil {
		return err
	}
	call := &uploadCall{name: f.Name, once: once, result: make(chan error, 1)}
	place := w.Place
	w.uploads.Go(func() {
		call.result <- w.sender.Call(ctx, KindUpload, place.Chat, func(ctx context.Context) error {
			return w.sender.Platform.Upload(ctx, place, once, f)
		})
	})
	u.call = call
	return nil
}

// endUpload takes a call's result. It returns only an error that is about the whole place.
func (w *Writer) endUpload(u *Upload, err error) error {
	call := u.call
	u.call = nil
	w.conclude(&u.Send, call.once, err)
	switch {
	case err == nil:
		u.Sent = true
		return nil
	case errors.Is(err, chat.ErrGone):
		return err
	case Permanent(err):
		u.giveUp(call.name, err)
		return nil
	case !Limited(err):
		u.Failures++
		w.dirty = true
		w.sender.log.Warn("cannot send a file", "chat", w.Place.Chat, "error", err)
		textGotThrough := w.Last != u.Send.After
		if u.Failures >= uploadTries && (textGotThrough || time.Since(u.Send.Since) > uploadPatience) {
			u.giveUp(call.name, err)
		}
	}
	u.postpone(err)
	return nil
}

// Wait returns once no upload is under way. End their context first.
func (w *Writer) Wait() { w.uploads.Wait() }

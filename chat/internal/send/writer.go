package send

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/chat/internal/chat"
)

// Writer makes the messages in one place match what they should show. It is for
// one goroutine.
//
// Each [Attempt], [Message] and [Upload] that it is given must be part of what
// its save function stores: that is how a successor learns what was sent.
type Writer struct {
	Place chat.Place
	// Last is the newest message that the writer's owner has posted.
	Last string

	sender  *Sender
	save    func(context.Context) error
	saves   int
	uploads sync.WaitGroup
	dirty   bool // something other than a draft has happened since the last save
}

// NewWriter returns a writer that calls save before each step that must not be repeated.
func (s *Sender) NewWriter(save func(context.Context) error) *Writer {
	return &Writer{sender: s, save: save}
}

// Save stores the owner's progress.
func (w *Writer) Save(ctx context.Context) error {
	w.saves++
	if err := w.save(ctx); err != nil {
		return err
	}
	w.dirty = false
	return nil
}

// MarkDirty says that the owner has changed something that is worth a save.
func (w *Writer) MarkDirty() { w.dirty = true }

// SaveIfDirty stores what the platform has confirmed, even while the engine is stopping.
func (w *Writer) SaveIfDirty(ctx context.Context) error {
	if !w.dirty {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	return w.Save(ctx)
}

// Attempt is a send that may have been made. It is stored before the first call.
// Its fields are those of [chat.Once].
type Attempt struct {
	Key   string    `json:"key,omitempty"`
	Since time.Time `json:"since,omitzero"`
	After string    `json:"after,omitempty"`
}

// Once makes a send that must not be repeated. It clears the attempt unless the send is left in doubt.
func (w *Writer) Once(ctx context.Context, kind Kind, a *Attempt, send func(context.Context, chat.Once) error) error {
	once, err := w.begin(ctx, kind, a)
	if err != nil {
		return err
	}
	err = w.sender.Call(ctx, kind, w.Place.Chat, func(ctx context.Context) error { return send(ctx, once) })
	w.conclude(a, once, err)
	return err
}

// begin stores a new attempt, or takes up one that is in doubt.
func (w *Writer) begin(ctx context.Context, kind Kind, a *Attempt) (chat.Once, error) {
	if a.Key != "" {
		return chat.Once(*a), nil
	}
	if err := w.sender.checkHolds(ctx, kind, w.Place.Chat); err != nil {
		return chat.Once{}, err
	}
	*a = Attempt{Key: strings.ToLower(rand.Text()[:25]), Since: time.Now(), After: w.Last}
	if err := w.Save(ctx); err != nil {
		*a = Attempt{}
		return chat.Once{}, err
	}
	return chat.Once{Key: a.Key, After: a.After}, nil
}

// conclude clears an attempt whose outcome is known. A rate limit or a closed place says that this
// call had no effect, but nothing of an earlier one with the same key.
func (w *Writer) conclude(a *Attempt, once chat.Once, err error) {
	firstCall := once.Since.IsZero()
	if err == nil || errors.Is(err, chat.ErrRejected) || firstCall && (Limited(err) || errors.Is(err, chat.ErrClosed)) {
		*a = Attempt{}
		w.dirty = true
	}
}

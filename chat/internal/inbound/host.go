package inbound

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/internal/retry"
)

const (
	listenedKey = "listened"
	// listenedEvery is how often a connected copy records that it is listening.
	listenedEvery = 30 * time.Second
	// catchUpMargin covers clocks that differ, and messages that were still being
	// redelivered when the last copy stopped.
	catchUpMargin = 10 * time.Minute
)

// listened is when any copy of the edge was first and last known to be listening.
type listened struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// CatchUp implements [chat.Host].
func (e *Engine) CatchUp(ctx context.Context, read func(context.Context, time.Time) error) {
	backoff := send.NewBackoff()
	for {
		since, err := e.missedSince(ctx)
		if err == nil {
			err = read(ctx, since)
		}
		if err == nil {
			break
		}
		if retry.Sleep(ctx, send.Pause(backoff, err)) != nil {
			return
		}
		e.log.Warn("cannot catch up on missed messages, and will try again", "error", err)
	}
	e.hearing.connected(ctx)
	for ctx.Err() == nil {
		// A write that fails only widens the next catch-up.
		_ = store.Update(ctx, e.records.listened, listenedKey, func(l *listened) bool {
			l.Last = time.Now()
			return true
		})
		_ = retry.Sleep(ctx, listenedEvery)
	}
}

// missedSince is the time from which messages may have gone unheard. It is never
// so early that a message which was handled could be taken for a new one.
func (e *Engine) missedSince(ctx context.Context) (time.Time, error) {
	now := time.Now()
	stored, err := e.records.listened.Create(ctx, listenedKey, listened{First: now, Last: now})
	if err != nil {
		return time.Time{}, err
	}
	restored, err := e.store.Client.Restored(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return slices.MaxFunc([]time.Time{
		stored.Value.Last.Add(-catchUpMargin),
		stored.Value.First.Add(-time.Minute), // what is older was not said to this Belay
		restored,                             // what is older may have been answered since the backup
		now.Add(24*time.Hour - keepJobs),     // what is older may have been handled and forgotten
	}, time.Time.Compare), nil
}

// Chats implements [chat.Host].
func (e *Engine) Chats(ctx context.Context) ([]chat.Chat, error) {
	chats, err := e.store.Chats(ctx)
	if err != nil {
		return nil, err
	}
	for id := range e.options.Chats {
		if !slices.ContainsFunc(chats, func(c chat.Chat) bool { return c.ID == id }) {
			chats = append(chats, chat.Chat{ID: id})
		}
	}
	return chats, nil
}

// Lead implements [chat.Host].
func (e *Engine) Lead(ctx context.Context, name string, work func(context.Context) error) error {
	l, err := lease.Acquire(ctx, e.records.leads, name, func(json.RawMessage) bool { return true })
	if err != nil {
		return err
	}
	e.leading.Add(1)
	defer e.leading.Add(-1)
	return l.During(ctx, work)
}

// Leads reports whether this copy is listening for all the others.
func (e *Engine) Leads() bool { return e.leading.Load() > 0 }

// Load implements [chat.Host].
func (e *Engine) Load(ctx context.Context, key string) ([]byte, error) {
	entry, err := e.records.values.Get(ctx, key)
	return entry.Value, err
}

// Update implements [chat.Host].
func (e *Engine) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	return e.records.values.Update(ctx, key, func(old client.Entry[[]byte]) ([]byte, error) { return change(old.Value) })
}

// Knows implements [chat.Directory].
func (e *Engine) Knows(ctx context.Context, account string) (bool, error) {
	by, err := e.identify(ctx, account, chat.Place{})
	return err == nil && by.Role != "", err
}

// Pairing implements [chat.Directory].
func (e *Engine) Pairing(ctx context.Context) (bool, error) {
	if e.commands.disables("pair") {
		return false, nil
	}
	return pairing.Outstanding(ctx, e.store.Client)
}

// Threads implements [chat.Directory].
func (e *Engine) Threads(ctx context.Context, chatID string) ([]string, error) {
	return e.store.Threads(ctx, chatID)
}

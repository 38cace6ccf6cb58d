// Package send writes to a chat platform: within its rate limits, and so that a
// message is posted once however often its sender is killed.
//
// A post is recorded, with a key, before it is made. Whoever finds that record
// without an outcome repeats the post as one in doubt, and the platform uses the
// key to make no second message. A platform that cannot do so is sent a
// placeholder, which is edited once its id is stored.
package send

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/retry"
)

const (
	// holdsKey names the record of retry times, by chat.
	holdsKey = "holds"
	// everyChat stands for all chats in that record.
	everyChat = ""
	// callTimeout is long enough for an upload.
	callTimeout = 2 * time.Minute
	// saveTimeout bounds a write to the store that goes ahead although the engine is stopping.
	saveTimeout = 6 * time.Second
	// stopGrace is how long a call that is under way may go on once the engine is stopping.
	// One that is cut off is left in doubt, just as another copy takes the binding over.
	stopGrace = 2 * time.Second
)

// Kind is a sort of call to a platform.
type Kind string

// The kinds of call.
const (
	KindPost   Kind = "post"
	KindEdit   Kind = "edit"
	KindUpload Kind = "upload"
	KindThread Kind = "thread"
	KindDirect Kind = "direct"
	KindTyping Kind = "typing"
)

// scope names a limit on one kind of call, in the record of retry times. No chat's id has a space.
func (k Kind) scope() string { return "method " + string(k) }

// Sender makes one copy's calls to a platform. It is safe for concurrent use.
type Sender struct {
	Platform chat.Platform
	Traits   chat.Traits

	log     *slog.Logger
	metrics metrics
	store   *store.Store
	holds   client.KV[map[string]time.Time]
	// locks has a channel for each chat, which admits one call at a time. A second
	// call would otherwise be under way when the first one earns a rate limit.
	// Uploads have a lock of their own, so that no text waits for a file.
	locks sync.Map
}

// New returns a sender that shares its rate limits with the edge's other copies.
func New(s *store.Store, p chat.Platform, options chat.Options) (*Sender, error) {
	sender := &Sender{Platform: p, Traits: p.Traits(), log: options.Log, store: s}
	sender.metrics = newMetrics(Metrics(options, s.Platform))
	return sender, store.OpenBucket(s, "times", &sender.holds)
}

// Call makes one call to the platform about a chat, or returns a
// [chat.RateLimitError] if any copy has been told not to make it yet. It never
// waits out a limit, so that the caller can send something newer afterwards.
func (s *Sender) Call(ctx context.Context, kind Kind, chatID string, do func(context.Context) error) error {
	unlock, err := s.lock(ctx, kind, chatID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.checkHolds(ctx, kind, chatID); err != nil {
		return err
	}
	callCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	err = do(callCtx)
	s.metrics.count(kind, err)
	limit, ok := errors.AsType[*chat.RateLimitError](err)
	if !ok {
		return err
	}
	wait := &chat.RateLimitError{RetryAfter: max(limit.RetryAfter, 50*time.Millisecond)}
	scope, label := chatID, "chat"
	switch {
	case limit.Global:
		scope, label = everyChat, "global"
	case limit.Method:
		scope, label = kind.scope(), "method"
		wait.Method = true
	}
	s.metrics.limits.WithLabelValues(label).Inc()
	return errors.Join(wait, s.hold(ctx, scope, time.Now().Add(wait.RetryAfter)))
}

func (s *Sender) lock(ctx context.Context, kind Kind, chatID string) (unlock func(), err error) {
	type key struct {
		chat    string
		uploads bool
	}
	stored, _ := s.locks.LoadOrStore(key{chatID, kind == KindUpload}, make(chan struct{}, 1))
	lock := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
		return func() { <-lock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Direct finds an account's direct messages, and makes sure that they are caught up on.
func (s *Sender) Direct(ctx context.Context, account string) (place chat.Place, err error) {
	err = s.Call(ctx, KindDirect, "direct "+account, func(ctx context.Context) (err error) {
		place, err = s.Platform.Direct(ctx, account)
		return err
	})
	if err != nil {
		return place, err
	}
	return place, s.store.NoteChat(ctx, place, true)
}

// hold tells the other copies of a limit, even if this one is stopping.
func (s *Sender) hold(ctx context.Context, scope string, until time.Time) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	return store.Update(ctx, s.holds, holdsKey, func(holds *map[string]time.Time) bool {
		if *holds == nil {
			*holds = map[string]time.Time{}
		}
		maps.DeleteFunc(*holds, func(_ string, t time.Time) bool { return time.Until(t) < 0 })
		later := until.After((*holds)[scope])
		(*holds)[scope] = until
		return later
	})
}

func (s *Sender) checkHolds(ctx context.Context, kind Kind, chatID string) error {
	holds, err := s.holds.Get(ctx, holdsKey)
	if wait := max(time.Until(holds.Value[chatID]), time.Until(holds.Value[everyChat])); wait > 0 {
		return &chat.RateLimitError{RetryAfter: wait}
	}
	if wait := time.Until(holds.Value[kind.scope()]); wait > 0 {
		return &chat.RateLimitError{RetryAfter: wait, Method: true}
	}
	return err
}

// NewBackoff spaces out the tries of anything that involves the platform.
func NewBackoff() *retry.Backoff {
	return &retry.Backoff{First: 100 * time.Millisecond, Max: 20 * time.Second}
}

// Pause is how long to wait after err: what a rate limit asks for, or else the backoff's next pause.
func Pause(b *retry.Backoff, err error) time.Duration {
	if limit, ok := errors.AsType[*chat.RateLimitError](err); ok {
		return limit.RetryAfter
	}
	return b.Next()
}

// Limited reports whether err is a rate limit, which is routine and not worth a line in the log.
func Limited(err error) bool {
	_, limited := errors.AsType[*chat.RateLimitError](err)
	return limited
}

// Permanent reports whether the platform has said that a call had no effect, and that to repeat it would not help.
func Permanent(err error) bool {
	return errors.Is(err, chat.ErrRejected) || errors.Is(err, chat.ErrGone) || errors.Is(err, chat.ErrNoMessage)
}

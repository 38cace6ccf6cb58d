// Package store holds what the two halves of the chat engine, and all copies of
// one platform's edge, know in common: the session and the cards of each place,
// and the chats that have been used.
//
// The JSON names in this package and its neighbours are a stored format. An
// older release reads the same records while a cluster is being upgraded.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Store is one platform's part of the bucket "chat".
type Store struct {
	// Client acts as the operator.
	Client *client.Client
	// Platform is the platform's name.
	Platform string

	conversations client.KV[Conversation] // by address
	chats         client.KV[usedChat]     // by id
}

var platformName = lazy.Regexp(`^[a-z0-9_-]{1,32}$`)

// Open needs an admin's client on NATS.
func Open(c *client.Client, platform string) (*Store, error) {
	if !platformName().MatchString(platform) {
		return nil, events.ErrInvalid.With("%q cannot name a platform; use up to 32 lower-case letters, digits, - and _", platform)
	}
	by := c.Principal()
	by.Via = platform
	s := &Store{Client: c.As(by), Platform: platform}
	return s, cmp.Or(OpenBucket(s, "places", &s.conversations), OpenBucket(s, "chats", &s.chats))
}

// OpenBucket opens a further part, for records that only one package uses.
func OpenBucket[T any](s *Store, part string, into *client.KV[T]) (err error) {
	*into, err = client.Bucket[T](s.Client, "chat", s.Platform, part)
	return err
}

var errUnchanged = errors.New("unchanged")

// Update is a compare-and-set that writes only if edit says that it changed the value.
func Update[T any](ctx context.Context, b client.KV[T], key string, edit func(*T) bool) error {
	err := b.Update(ctx, key, func(e client.Entry[T]) (T, error) {
		if changed := edit(&e.Value); !changed {
			return e.Value, errUnchanged
		}
		return e.Value, nil
	})
	return Ignore(err, errUnchanged)
}

// Qualify makes an address or a key unique across platforms.
func (s *Store) Qualify(local string) string { return s.Platform + ":" + local }

// usedChat is a chat, and the day on which each of its threads was last used.
type usedChat struct {
	chat.Chat
	Threads map[string]int64 `json:"threads,omitempty"`
}

// A thread is caught up on for so many days after its last use, if it is among so many of the latest.
const (
	keptThreadDays = 30
	keptThreads    = 200
)

// Today counts days.
func Today() int64 { return time.Now().Unix() / (24 * 60 * 60) }

// NoteChat makes sure that a place is caught up on after an outage.
func (s *Store) NoteChat(ctx context.Context, p chat.Place, direct bool) error {
	return Update(ctx, s.chats, p.Chat, func(c *usedChat) bool {
		old := c.Chat
		c.ID = p.Chat
		c.Direct = c.Direct || direct
		if p.Thread == "" || c.Threads[p.Thread] == Today() {
			return c.Chat != old
		}
		if c.FirstThread == "" || Before(p.Thread, c.FirstThread) {
			c.FirstThread = p.Thread
		}
		kept := map[string]int64{p.Thread: Today()}
		for _, thread := range c.latestThreads(keptThreads - 1) {
			kept[thread] = max(kept[thread], c.Threads[thread])
		}
		c.Threads = kept
		return true
	})
}

// IsDirect reports whether a place has been noted as a direct conversation.
func (s *Store) IsDirect(ctx context.Context, p chat.Place) (bool, error) {
	entry, err := s.chats.Get(ctx, p.Chat)
	return entry.Value.Direct, err
}

func (c *usedChat) latestThreads(n int) []string {
	threads := slices.SortedFunc(maps.Keys(c.Threads), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.Threads[b], c.Threads[a]), Compare(b, a))
	})
	threads = slices.DeleteFunc(threads, func(thread string) bool { return Today()-c.Threads[thread] > keptThreadDays })
	return threads[:min(len(threads), n)]
}

// Threads lists a chat's threads that have lately been noted.
func (s *Store) Threads(ctx context.Context, chatID string) ([]string, error) {
	entry, err := s.chats.Get(ctx, chatID)
	return entry.Value.latestThreads(keptThreads), err
}

// Chats lists the chats that have been noted.
func (s *Store) Chats(ctx context.Context) ([]chat.Chat, error) {
	var chats []chat.Chat
	for entry, err := range s.chats.All(ctx) {
		if err != nil {
			return nil, err
		}
		chats = append(chats, entry.Value.Chat)
	}
	return chats, nil
}

// Address is a place as a binding names it: "chat" or "chat/thread".
func Address(p chat.Place) string {
	return strings.TrimSuffix(url.PathEscape(p.Chat)+"/"+url.PathEscape(p.Thread), "/")
}

// ParseAddress is the inverse of [Address]. It fails with [chat.ErrGone].
func ParseAddress(address string) (chat.Place, error) {
	id, thread, _ := strings.Cut(address, "/")
	id, idErr := url.PathUnescape(id)
	thread, threadErr := url.PathUnescape(thread)
	if err := cmp.Or(idErr, threadErr); err != nil {
		return chat.Place{}, fmt.Errorf("%w: %w", chat.ErrGone, err)
	}
	return chat.Place{Chat: id, Thread: thread}, nil
}

// Before orders the ids of two messages in one place.
func Before(a, b string) bool { return Compare(a, b) < 0 }

// Compare is [Before] for sorting.
func Compare(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// Refusal returns err if it is Belay's last word on a request, and nil if it is
// no error or trying again might help.
func Refusal(err error) *events.Error {
	if coded, ok := errors.AsType[*events.Error](err); ok && !errors.Is(err, events.ErrUnavailable) {
		return coded
	}
	return nil
}

// Ignore returns err unless it is target.
func Ignore(err, target error) error {
	if errors.Is(err, target) {
		return nil
	}
	return err
}

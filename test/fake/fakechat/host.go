package fakechat

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/rig/harness"
)

// Host stands in for the engine in a test of a transport alone. It records what it is handed.
type Host struct {
	lead  chan struct{}
	since time.Time

	mu       sync.Mutex
	down     bool
	refused  int
	chats    []chat.Chat
	messages []chat.Message
	clicks   []chat.Click
	values   map[string][]byte
	caughtUp int
}

// NewHost returns a host that catches up from now.
func NewHost(chats ...chat.Chat) *Host {
	return &Host{lead: make(chan struct{}, 1), since: time.Now(), chats: chats, values: map[string][]byte{}}
}

// Listen has p listen, again after each error, until stop is called or the test ends.
func (h *Host) Listen(t testing.TB, p chat.Platform) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var listening sync.WaitGroup
	listening.Go(func() {
		for ctx.Err() == nil {
			if err := p.Listen(ctx, h); errors.Is(err, chat.ErrRejected) {
				t.Errorf("the platform gave up: %v", err)
				return
			}
			pause(ctx)
		}
	})
	stop = func() { cancel(); listening.Wait() }
	t.Cleanup(stop)
	return stop
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(10 * time.Millisecond):
	}
}

func (h *Host) locked() func() {
	h.mu.Lock()
	return h.mu.Unlock
}

// SetDown says whether storing a message fails.
func (h *Host) SetDown(down bool) {
	defer h.locked()()
	h.down = down
}

// Refused counts the messages that came while the host was down.
func (h *Host) Refused() int {
	defer h.locked()()
	return h.refused
}

// CaughtUp counts the times that catching up has finished.
func (h *Host) CaughtUp() int {
	defer h.locked()()
	return h.caughtUp
}

// Messages waits for n different messages, and returns all that there are.
func (h *Host) Messages(t testing.TB, n int) (list []chat.Message) {
	t.Helper()
	harness.Eventually(t, "messages", func() bool {
		defer h.locked()()
		list = slices.Clone(h.messages)
		return len(list) >= n
	})
	return list
}

// Clicks waits for n different clicks, and returns all that there are.
func (h *Host) Clicks(t testing.TB, n int) (list []chat.Click) {
	t.Helper()
	harness.Eventually(t, "clicks", func() bool {
		defer h.locked()()
		list = slices.Clone(h.clicks)
		return len(list) >= n
	})
	return list
}

// Receive implements [chat.Host].
func (h *Host) Receive(_ context.Context, m chat.Message) error {
	defer h.locked()()
	if h.down {
		h.refused++
		return errors.New("the store is down")
	}
	if !slices.ContainsFunc(h.messages, func(seen chat.Message) bool {
		return seen.ID == m.ID && seen.Edited.Equal(m.Edited) && seen.Deleted == m.Deleted
	}) {
		h.messages = append(h.messages, m)
	}
	return nil
}

// Press implements [chat.Host]. Its notice is the button's data.
func (h *Host) Press(_ context.Context, c chat.Click) (string, error) {
	defer h.locked()()
	if !slices.Contains(h.clicks, c) {
		h.clicks = append(h.clicks, c)
	}
	return c.Data, nil
}

// CatchUp implements [chat.Host].
func (h *Host) CatchUp(ctx context.Context, read func(context.Context, time.Time) error) {
	for ; read(ctx, h.since) != nil; pause(ctx) {
		if ctx.Err() != nil {
			return
		}
	}
	h.mu.Lock()
	h.caughtUp++
	h.mu.Unlock()
	<-ctx.Done()
}

// Chats implements [chat.Host].
func (h *Host) Chats(context.Context) ([]chat.Chat, error) { return slices.Clone(h.chats), nil }

// Lead implements [chat.Host].
func (h *Host) Lead(ctx context.Context, _ string, work func(context.Context) error) error {
	select {
	case h.lead <- struct{}{}:
		defer func() { <-h.lead }()
		return work(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Load implements [chat.Host].
func (h *Host) Load(_ context.Context, key string) ([]byte, error) {
	defer h.locked()()
	return h.values[key], nil
}

// Update implements [chat.Host].
func (h *Host) Update(_ context.Context, key string, change func([]byte) ([]byte, error)) error {
	defer h.locked()()
	value, err := change(h.values[key])
	if err == nil {
		h.values[key] = value
	}
	return err
}

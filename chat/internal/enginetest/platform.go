// Package enginetest has a platform in memory, for testing each part of the
// chat engine by itself. Package chattest tests the whole on real transports.
package enginetest

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/test/rig/harness"
)

// Post is a message of the bot's.
type Post struct {
	chat.Content
	ID    string
	Place chat.Place
	File  string // its name

	key string
}

// Platform keeps what is posted. Set its fields before it is used.
type Platform struct {
	// Facts are its traits.
	Facts chat.Traits
	// Before, if set, is called with the method and the text of each write, and can fail it.
	Before func(method, text string) error
	// Hosts receives the engine when it listens.
	Hosts chan chat.Host

	mu     sync.Mutex
	posts  []Post
	lastID int
}

// New returns a platform called "memory" that has plain text and posts once.
func New() *Platform {
	facts := chat.Traits{Name: "memory", Dialect: markup.Dialect{Limit: 1000}, PostsOnce: true, FileBytes: 1 << 20}
	return &Platform{Facts: facts, Hosts: make(chan chat.Host, 1)}
}

// Open returns the store and the sender of one copy of the platform's edge, and options for it.
func Open(t testing.TB, c *client.Client, p chat.Platform) (*store.Store, *send.Sender, chat.Options) {
	options := chat.Options{
		NotifyAfter:   time.Hour,
		ErrorDebounce: time.Hour,
		LongReply:     3,
		Log:           slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	s, err := store.Open(c, p.Traits().Name)
	harness.Must(t, err)
	sender, err := send.New(s, p, options)
	harness.Must(t, err)
	return s, sender, options
}

// Run runs a half of the engine until stop is called or the test ends.
func Run(t testing.TB, half func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- half(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		harness.Must(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// NextID returns an id that is later than all so far.
func (p *Platform) NextID() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	return strconv.Itoa(p.lastID)
}

// Posts lists the messages that have a text, oldest first.
func (p *Platform) Posts(text string) []Post {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.posts), func(m Post) bool { return !strings.Contains(m.Text+m.File, text) })
}

// See waits for a message that has a text, and returns the first.
func (p *Platform) See(t testing.TB, text string) Post {
	t.Helper()
	harness.Eventually(t, "a message with "+text, func() bool { return len(p.Posts(text)) > 0 })
	return p.Posts(text)[0]
}

// Traits implements [chat.Platform].
func (p *Platform) Traits() chat.Traits { return p.Facts }

// Listen implements [chat.Platform].
func (p *Platform) Listen(ctx context.Context, host chat.Host) error {
	p.Hosts <- host
	<-ctx.Done()
	return ctx.Err()
}

func (p *Platform) before(method, text string) error {
	if p.Before == nil {
		return nil
	}
	return p.Before(method, text)
}

func (p *Platform) add(m Post) string {
	m.ID = p.NextID()
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.posts, func(old Post) bool { return old.key == m.key }); i >= 0 && p.Facts.PostsOnce {
		return p.posts[i].ID
	}
	p.posts = append(p.posts, m)
	return m.ID
}

// Post implements [chat.Platform].
func (p *Platform) Post(_ context.Context, to chat.Place, once chat.Once, c chat.Content) (string, error) {
	if err := p.before("post", c.Text); err != nil {
		return "", err
	}
	return p.add(Post{Content: c, Place: to, key: once.Key}), nil
}

// Edit implements [chat.Platform].
func (p *Platform) Edit(_ context.Context, _ chat.Place, id string, c chat.Content) error {
	if err := p.before("edit", c.Text); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.posts, func(m Post) bool { return m.ID == id })
	if i < 0 {
		return chat.ErrNoMessage
	}
	p.posts[i].Content = c
	return nil
}

// Upload implements [chat.Platform].
func (p *Platform) Upload(_ context.Context, to chat.Place, once chat.Once, f chat.File) error {
	if err := p.before("upload", f.Name); err != nil {
		return err
	}
	p.add(Post{Place: to, File: f.Name, key: once.Key})
	return nil
}

// OpenThread implements [chat.Platform].
func (p *Platform) OpenThread(_ context.Context, chatID, root, _ string, _ chat.Once) (chat.Place, error) {
	return chat.Place{Chat: chatID, Thread: cmp.Or(root, p.NextID())}, nil
}

// Direct implements [chat.Platform].
func (p *Platform) Direct(_ context.Context, account string) (chat.Place, error) {
	return chat.Place{Chat: "@" + account}, nil
}

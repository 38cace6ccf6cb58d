package fakechat

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
)

// Pace is a pace of edits that suits the default scale of the rate limits.
const Pace = 50 * time.Millisecond

// Object is a JSON object.
type Object = map[string]any

// Protocol is what differs between services. Its functions are called under the lock.
type Protocol struct {
	// Account and Channel make ids from a number that is used once.
	Account func(n int) (id, direct string)
	Channel func(n int) string
	// MessageID gives a new message its id.
	MessageID func() string
	// Deliver and Press tell the bot what a person did.
	Deliver func(*Message)
	Press   func(Click)
	// Forward gives the messages that a client sends to pass one on.
	Forward func(Forward) []*Message
	// Cut gives the messages that a client sends for a text or some files. It may be nil.
	Cut func(chattest.Said) []*Message
	// Edit and Retract tell the bot that a person has changed a message, or deleted it. Retract may be nil.
	Edit, Retract func(*Message)
	// Limited is the service's 429, and ShortestLimit the least wait that it can express.
	Limited       func(retryAfter time.Duration) Reply
	ShortestLimit time.Duration
}

// Account is a person.
type Account struct {
	ID, Name string
	Direct   string // the chat of their direct messages
	Groups   []string
	Notices  []string
}

// Chat is a channel or a direct conversation.
type Chat struct {
	ID      string
	With    string       // the account, in a direct conversation
	Threads []chat.Place // those that the bot has opened or posted in

	nextLimit time.Duration
	limit     hold
}

// Message is a person's or, if From is empty, the bot's.
type Message struct {
	ID      string
	Place   chat.Place
	From    string
	Sent    time.Time
	Text    string // as a reader sees it
	Raw     string // as the bot sent it
	Tag     string // whatever else the service keeps for the bot
	Mention bool
	ReplyTo string
	Buttons []chat.Button
	Files   []chat.File
	// Extra has more of the service's own fields.
	Extra  Object
	Edited time.Time
	Voice  bool
}

// Click is a press of a button.
type Click struct {
	N             int
	At            time.Time
	From          *Account
	Place         chat.Place
	Message, Data string
}

// Core is the state behind a [World]. Its lock guards it and the state of the
// fake that holds it. Every method but Serve needs the lock held.
type Core struct {
	sync.Mutex
	URL string
	// Ctx ends with the test.
	Ctx      context.Context
	Accounts map[string]*Account
	Chats    map[string]*Chat
	Counts   map[string]int

	protocol   Protocol
	counter    int
	messages   map[chat.Place][]*Message
	byID       map[[2]string]*Message
	removed    map[chat.Place]bool
	faults     chattest.Faults
	random     *rand.Rand
	scale      float64
	buckets    map[string]*rate.Limiter
	violations []string
	refusals   []*Refusal
}

// Start serves handler on loopback until the test ends.
func Start(t testing.TB, p Protocol, handler http.Handler) (World, *Core) {
	ctx, cancel := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(func() {
		cancel()
		server.CloseClientConnections()
		server.Close()
	})
	c := &Core{
		Ctx: ctx, Accounts: map[string]*Account{}, Chats: map[string]*Chat{}, Counts: map[string]int{},
		protocol: p, messages: map[chat.Place][]*Message{}, byID: map[[2]string]*Message{}, removed: map[chat.Place]bool{},
		random: rand.New(rand.NewPCG(1, 2)), scale: 100, buckets: map[string]*rate.Limiter{},
	}
	server.Config.Handler = c.refusing(handler)
	server.Start()
	c.URL = server.URL
	return World{c}, c
}

// Next returns a number that is greater than any before it.
func (c *Core) Next() int {
	c.counter++
	return c.counter
}

// Pick returns a number below n.
func (c *Core) Pick(n int) int { return c.random.IntN(n) }

func (c *Core) copies() int {
	if c.faults.Twice {
		return 2
	}
	return 1
}

// Add gives a message its id and time, and stores it.
func (c *Core) Add(m *Message) *Message {
	m.ID, m.Sent = c.protocol.MessageID(), time.Now()
	c.messages[m.Place] = append(c.messages[m.Place], m)
	c.byID[[2]string{m.Place.Chat, m.ID}] = m
	if m.From == "" && m.Place.Thread != "" {
		c.OpenThread(m.Place)
	}
	return m
}

// OpenThread records that the bot has a thread.
func (c *Core) OpenThread(place chat.Place) {
	if parent := c.Chats[place.Chat]; !slices.Contains(parent.Threads, place) {
		parent.Threads = append(parent.Threads, place)
	}
}

// Messages lists a place's messages, oldest first. The caller must not change the list.
func (c *Core) Messages(in chat.Place) []*Message { return c.messages[in] }

// Find returns a message, or nil if it or its place is gone.
func (c *Core) Find(chatID, id string) *Message {
	if m := c.byID[[2]string{chatID, id}]; m != nil && !c.Gone(m.Place) {
		return m
	}
	return nil
}

// Gone reports whether a place was removed, or its chat never was.
func (c *Core) Gone(p chat.Place) bool {
	return c.Chats[p.Chat] == nil || c.removed[p] || c.removed[chat.Place{Chat: p.Chat}]
}

// Violate records something that the bot did wrong.
func (c *Core) Violate(format string, args ...any) {
	c.violations = append(c.violations, fmt.Sprintf(format, args...))
}

// Reply is an answer over HTTP.
type Reply struct {
	Status int
	Header http.Header
	// Body is sent as it is if it is []byte, and otherwise as JSON.
	Body any
	drop bool
}

// Serve calls answer under the lock, and sends what it returns.
func (c *Core) Serve(w http.ResponseWriter, answer func() Reply) {
	r := func() Reply {
		c.Lock()
		defer c.Unlock()
		r := answer()
		if _, raw := r.Body.([]byte); !raw && r.Body != nil {
			w.Header().Set("Content-Type", "application/json")
			r.Body = JSON(r.Body)
		}
		return r
	}()
	if r.drop {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	body, _ := r.Body.([]byte)
	_, _ = w.Write(body)
}

// JSON encodes a value that a fake built.
func JSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

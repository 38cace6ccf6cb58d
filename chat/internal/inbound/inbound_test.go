package inbound

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/enginetest"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var direct = chat.Place{Chat: "@kim"}

// world is the inbound half alone. Its one user is kim, an approver.
type world struct {
	*rig.Rig
	*enginetest.Platform
	t *testing.T
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Rig: rig.New(t), Platform: enginetest.New(), t: t}
	kim := events.User{Name: "kim", Role: events.Approver, Accounts: map[string]string{"memory": "kim"}}
	harness.Must(t, w.Client.AddUser(t.Context(), kim))
	return w
}

func (w *world) start() (host chat.Host, stop func()) {
	e, err := New(enginetest.Open(w.t, w.Client, w.Platform))
	harness.Must(w.t, err)
	stop = enginetest.Run(w.t, e.Run)
	return <-w.Hosts, stop
}

func (w *world) message(text string) chat.Message {
	return chat.Message{ID: w.NextID(), Place: direct, From: chat.Account{ID: "kim"}, Sent: time.Now(), Text: text, Direct: true}
}

// prompts starts an owner, and returns what each session was told once there are so many turns.
func (w *world) prompts(turns int) (all []string) {
	w.Owner(actors.Config{})
	harness.Eventually(w.t, "the turns", func() bool {
		all = nil
		page, err := w.Client.List(w.t.Context(), client.Query{})
		harness.Must(w.t, err)
		for _, summary := range page.Sessions {
			s, err := w.Client.Session(w.t.Context(), summary.ID)
			harness.Must(w.t, err)
			history, err := s.History(w.t.Context(), "", 100)
			harness.Must(w.t, err)
			var texts []string
			for _, turn := range history.Turns {
				texts = append(texts, turn.Admission.Prompt.Text)
			}
			all = append(all, strings.Join(texts, "|"))
		}
		return len(strings.FieldsFunc(strings.Join(all, "|"), func(r rune) bool { return r == '|' })) >= turns
	})
	slices.Sort(all)
	return all
}

func TestWhatIsForTheBot(t *testing.T) {
	set, err := newCommandSet(chat.Options{})
	harness.Must(t, err)
	thread := chat.Place{Chat: "c", Thread: "1"}
	alone := store.Conversation{Session: "s", Since: "5"}
	several := store.Conversation{Session: "s", Several: true, Cards: []store.Card{{Message: "6"}}}
	for name, c := range map[string]struct {
		msg  chat.Message
		conv store.Conversation
		want bool
	}{
		"a direct message":               {chat.Message{Text: "hi", Direct: true}, store.Conversation{}, true},
		"talk in a channel":              {chat.Message{Text: "hi"}, store.Conversation{}, false},
		"a mention":                      {chat.Message{Text: "hi", Mentioned: true}, store.Conversation{}, true},
		"Belay's command":                {chat.Message{Text: "!list"}, store.Conversation{}, true},
		"another bot's command":          {chat.Message{Text: "!roll"}, store.Conversation{}, false},
		"alone in a session's thread":    {chat.Message{ID: "7", Text: "hi", Place: thread}, alone, true},
		"there, before the session came": {chat.Message{ID: "4", Text: "hi", Place: thread}, alone, false},
		"there, with others":             {chat.Message{ID: "7", Text: "hi", Place: thread}, several, false},
		"a reply to a card":              {chat.Message{ID: "7", Text: "yes", Place: thread, ReplyTo: "6"}, several, true},
		"a reply to a person":            {chat.Message{ID: "7", Text: "yes", Place: thread, ReplyTo: "3"}, several, false},
	} {
		r := &reading{Engine: &Engine{commands: set}, job: &job{}, msg: c.msg, conv: c.conv}
		if c.conv.Session != "" {
			r.state = &events.State{}
		}
		if got := r.forBot(); got != c.want {
			t.Errorf("%s: for the bot is %v", name, got)
		}
	}
}

func TestEveryCopyIsHandedEveryMessage(t *testing.T) {
	w := newWorld(t)
	messages := []chat.Message{w.message("one"), w.message("!version"), w.message("two")}
	var copies sync.WaitGroup
	for range 3 {
		host, _ := w.start()
		copies.Go(func() {
			for _, m := range messages {
				if err := host.Receive(t.Context(), m); err != nil {
					t.Error(err)
				}
			}
		})
	}
	copies.Wait()
	if got := w.prompts(2); !slices.Equal(got, []string{"one|two"}) {
		t.Errorf("the sessions were told %q", got)
	}
	w.See(t, "Belay ")
	if n := len(w.Posts("")); n != 1 {
		t.Errorf("the command was answered %d times", n)
	}
}

func TestPromptWaitsForTheCommandBeforeItAcrossARestart(t *testing.T) {
	w := newWorld(t)
	host, stop := w.start()
	for _, text := range []string{"old", "!new", "new"} {
		harness.Must(t, host.Receive(t.Context(), w.message(text)))
	}
	stop()
	w.start()
	if got := w.prompts(2); !slices.Equal(got, []string{"new", "old"}) {
		t.Errorf("the sessions were told %q", got)
	}
}

// Two copies have one message, and the store has room for only the second.
func TestRefusalOfAPromptThatAnotherCopyStoresIsTakenBack(t *testing.T) {
	w := newWorld(t)
	host, _ := w.start()
	e := host.(*Engine)
	ctx := t.Context()
	harness.Must(t, host.Receive(ctx, w.message("first")))
	for _, told := range []bool{false, true} {
		m := w.message(fmt.Sprint("told ", told))
		key := messageKey(m.Place.Chat, m.ID)
		j, err := e.readNow(ctx, key, m)
		harness.Must(t, err)
		read, err := e.records.jobs.Create(ctx, key, lease.Record{Value: j.encode()})
		harness.Must(t, err)
		harness.Must(t, e.editJob(ctx, key, func(j *job) bool {
			j.refuse(events.ErrStoreFull)
			return true
		}))
		if told {
			harness.Must(t, e.finish(ctx, key))
		}
		_, err = e.actAtOnce(ctx, read, nil)
		harness.Must(t, err)
		harness.Must(t, e.finish(ctx, key))
	}
	posts := w.Posts("")
	if len(posts) != 2 || !strings.Contains(posts[0].Text, "full") || !strings.Contains(posts[1].Text, "after all") {
		t.Errorf("the place shows %+v", posts)
	}
	if got := w.prompts(3); !slices.Equal(got, []string{"first|told false|told true"}) {
		t.Errorf("the sessions were told %q", got)
	}
}

// This job is as the first release stores one.
func TestStoredJobKeepsItsForm(t *testing.T) {
	const stored = `{"key":"c/1","at":"2026-01-02T03:04:05Z","place":{"chat":"c"},"by":{"user":"kim"},"after":"c/0","session":"S",` +
		`"join":{"thread":{"title":"t","send":{"key":"k"}},"replace":true,"message":"1"},"answer":{"gate":"g1-1","verdict":"allow"},` +
		`"notes":[{"text":"hi","slots":[{"id":"2","sum":"ab"}]},{"session":"S","gate":"g1-1","file":{"problem":"p","slots":[{"lost":1}]}}],"await":"a"}`
	j, err := decodeJob([]byte(stored))
	if got := strings.TrimSpace(string(j.encode())); got != stored || err != nil {
		t.Errorf("it came back as %s, %v", got, err)
	}
}

package chattest

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
)

// worlds bounds the checks that run at once, over all platforms. Each has a store
// of its own, and too many would starve each other until their leases ran out.
var worlds = make(chan struct{}, 12)

// Run checks a platform. It calls newService once for each check, and runs the
// checks at the same time, since they mostly wait.
func Run(t *testing.T, newService func(t *testing.T) Service) {
	var checks sync.WaitGroup
	for name, check := range map[string]func(*world){
		"direct": direct, "thread": thread, "stranger": stranger, "outside": outside,
		"streaming": streaming, "markdown": markdown, "files": files,
		"buttons": buttons, "typed": typed, "notification": notification,
		"downtime": downtime, "rate limit": rateLimit, "gone": gone, "faults": faults,
	} {
		checks.Go(func() {
			worlds <- struct{}{}
			defer func() { <-worlds }()
			t.Run(name, func(t *testing.T) { check(newWorld(t, newService(t))) })
		})
	}
	checks.Wait()
}

func direct(w *world) {
	const awkward = `a <b> & "c" é 🙂`
	id := w.Say(w.kim, w.dm, Said{Text: awkward})
	w.see(w.dm, "echo: "+awkward)
	w.tell("again")
	w.see(w.dm, "echo: again")
	first := w.session()
	if r := w.state(first, "receipts", func(s *events.State) bool { return s.Tip == 2 }).Receipts[1]; !strings.HasSuffix(r.InputID, id) {
		w.t.Errorf("the input id is %q, want one made from the message's id %q", r.InputID, id)
	}

	w.tell("!new")
	w.tell("elsewhere")
	w.see(w.dm, "echo: elsewhere")
	w.tell("/list")
	w.see(w.dm, first.ID(), "2 turns", "1 turn,")
	w.tell("!attach " + first.ID())
	w.tell("back")
	w.see(w.dm, "echo: back")
	w.state(first, "a third turn", func(s *events.State) bool { return s.Tip == 3 })
	w.wantPrompts(awkward, "again", "elsewhere", "back")
}

func thread(w *world) {
	lee, channel := w.user("lee", events.Driver), chat.Place{Chat: w.NewChannel()}
	w.Say(w.kim, channel, Said{Text: "not for the bot"})
	p := w.thread(w.kim, "first")
	w.see(p, "echo: first")
	w.Say(w.kim, p, Said{Text: "alone", Mention: p.Thread == ""})
	w.see(p, "echo: alone")

	w.Say(lee, p, Said{Text: "from lee", Mention: true})
	w.see(p, "echo: from lee")
	w.Say(lee, p, Said{Text: "to kim"})
	w.Say(w.kim, p, Said{Text: "to lee"})
	w.Say(lee, p, Said{Text: "!status"})
	w.see(p, w.session().ID())
	w.Say(w.kim, p, Said{Text: "last", Mention: true})
	w.see(p, "echo: last")
	w.wantPrompts("first", "alone", "from lee", "last")
}

func stranger(w *world) {
	account := w.NewAccount("ann")
	p := w.DirectWith(account)
	w.Say(account, p, Said{Text: "let me in"})
	w.see(p, "not a user", account)
	w.Say(account, p, Said{Text: "please"})
	w.Say(account, p, Said{Text: "!pair 00000-00000"})
	w.see(p, "wrong, used or expired")

	w.must(w.client.AddUser(w.ctx, events.User{Name: "ann", Role: events.Driver}))
	code, err := pairing.Issue(w.ctx, w.client, w.client.Principal(), "ann", time.Hour)
	w.must(err)
	w.Say(account, p, Said{Text: "!pair " + code})
	w.see(p, "now ann")
	w.Say(account, p, Said{Text: "thanks"})
	w.see(p, "echo: thanks")
	if w.wantPrompts("thanks"); strings.Count(transcript(w.Shown(p)), "not a user") != 1 {
		w.t.Errorf("a stranger should be told their id once:\n%s", transcript(w.Shown(p)))
	}
}

// outside opens a thread for a session that began elsewhere.
func outside(w *world) {
	s := w.terminal("fix <the> build")
	p, err := chat.OpenThread(w.ctx, w.client, w.client.Principal(), w.traits.Name, w.NewChannel(), s.ID())
	w.must(err)
	w.submit(s, "from *afar*")
	w.see(p, "kim (cli)", "from *afar*")
	w.see(p, "echo: from afar")
	w.Say(w.kim, p, Said{Text: "from here", Mention: true})
	w.see(p, "echo: from here")
	w.Say(w.kim, p, Said{Text: "!detach", Mention: true})
	w.see(p, "Detached by kim")
	w.state(s, "the binding to end", func(s *events.State) bool { return len(s.Bindings) == 0 })
}

func streaming(w *world) {
	more := []chan struct{}{make(chan struct{}), make(chan struct{})}
	w.agent.on("stream", func(t turn) error {
		tool := events.Tool{ID: "1", Name: "Bash", Command: "make test", Status: events.ToolRunning}
		_, _, _ = t.Emit(events.ToolUpdated{Tool: tool}), t.say("one **two"), t.wait(more[0])
		tool.Status = events.ToolCompleted
		_, _, _ = t.Emit(events.ToolUpdated{Tool: tool}), t.say("** three"), t.wait(more[1])
		return t.say(" four")
	})
	w.tell("stream")
	first := w.see(w.dm, "one")
	close(more[0])
	w.see(w.dm, "one two three")
	w.see(w.dm, "✓", "make test")
	close(more[1])
	if last := w.see(w.dm, "one two three four"); last.ID != first.ID || len(w.Shown(w.dm)) != 2 {
		w.t.Errorf("want the tool call and one edited reply, and got:\n%s", transcript(w.Shown(w.dm)))
	}
}

// markdown relies on the service to report what is too long, malformed, or a ping.
func markdown(w *world) {
	text := "# Title\n@everyone @here @channel @someone <!channel> <!here> <@" + w.kim + "> <@&1> [x](tg://user?id=1)\n\n" +
		"| name | 数 |\n|-|-|\n| a<b | 1 & 2 |\n\n> quoted _it_ ~~gone~~ [link](https://example.com/?a=1&b=2)\n\n```go\n"
	var want []string
	for i := range 3 * w.traits.Dialect.Limit / 2 / 24 {
		want = append(want, fmt.Sprintf("L%04d<🙂&漢>*_", i))
	}
	w.agent.on("rich", func(t turn) error { return t.say(text + strings.Join(want, "\n") + "\nthe end") })
	w.tell("rich")
	w.see(w.dm, "the end")
	rest := transcript(w.Shown(w.dm))
	for _, line := range append([]string{"Title", "a<b", "1 & 2", "quoted"}, want...) {
		_, after, found := strings.Cut(rest, line)
		if rest = after; !found || strings.Contains(after, line) {
			w.t.Fatalf("%q is missing, repeated or out of order in:\n%.2000s", line, transcript(w.Shown(w.dm)))
		}
	}
}

func files(w *world) {
	if w.traits.FileBytes == 0 {
		w.t.Skip("the platform has no files")
	}
	picture := chat.File{Name: "dot.png", MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n\x00\xff pixels")}
	long := strings.Repeat("Many words make a long line. ", 4000)
	w.agent.on("look", func(t turn) error {
		if len(t.prompt.Attachments) != 1 {
			return fmt.Errorf("there are %d attachments", len(t.prompt.Attachments))
		}
		image := t.prompt.Attachments[0]
		image.Name = "back.png"
		_ = t.Emit(events.ImageShown{Image: image})
		return t.say(long)
	})
	w.Say(w.kim, w.dm, Said{Text: "look", Files: []chat.File{picture}})
	if got := w.seeFile(w.dm, "back.png"); !bytes.Equal(got.Data, picture.Data) {
		w.t.Errorf("the picture came back as %q", got.Data)
	}
	if got := w.seeFile(w.dm, "reply.md"); string(got.Data) != long {
		w.t.Errorf("the reply's file has %d bytes, want %d", len(got.Data), len(long))
	}
}

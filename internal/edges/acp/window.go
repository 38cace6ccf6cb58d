package acp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// window is one session as one editor sees it. Its methods need mu held,
// unless they take it themselves or do nothing but talk to Belay.
type window struct {
	// Fixed.
	editor  *editor
	id      string // what the editor calls the session
	session *client.Session
	ctx     context.Context
	cancel  context.CancelFunc

	line line // the reader's

	attaching sync.Mutex
	follower  *client.Follower // the pump's, unless that is paused
	pause     func()

	mu sync.Mutex
	// state is the log as far as it has been shown. Only the follower moves it.
	state *events.State
	transcript
	told    told
	greeted chan struct{}
	// unseen and advice wait for the editor to be ready for them.
	unseen *events.Turn
	advice []string

	prompts []*prompt
	own     map[string]standing // by admission, until it ends
	sent    map[string]bool     // the admissions that this connection has sent
	jumps   int                 // how often state has passed over events
	cards   map[string]*card    // by gate

	servers     []events.MCPServer
	withdrawMCP context.CancelFunc
	broken      error // why the session is not being followed
	closed      bool
}

func newWindow(e *editor, id string, s *client.Session) *window {
	w := &window{
		editor:  e,
		id:      id,
		session: s,
		pause:   func() {},
		own:     map[string]standing{},
		sent:    map[string]bool{},
		cards:   map[string]*card{},
	}
	w.ctx, w.cancel = context.WithCancel(e.present)
	return w
}

func (w *window) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// update writes a session/update. If that fails the editor has gone, which the reader will see.
func (w *window) update(kind string, u object) {
	if !w.closed {
		u = maps.Clone(u)
		u["sessionUpdate"] = kind
		_ = w.editor.conn.Notify(w.editor.ctx, "session/update", object{"sessionId": w.id, "update": u})
	}
}

// play starts the pump, which shows the log until the window is paused or closed.
func (w *window) play() {
	ctx, cancel := context.WithCancel(w.ctx)
	stopped := make(chan struct{})
	w.pause = func() { cancel(); <-stopped }
	w.editor.tasks.Go(func() {
		defer close(stopped)
		err := w.pump(ctx)
		if ctx.Err() == nil {
			w.locked(func() {
				w.tearDown(err)
				w.say("This session can no longer be shown: " + err.Error() + ". Open it again to retry.")
			})
		}
		if ctx.Err() == nil || w.ctx.Err() != nil {
			w.follower.Close()
			w.follower = nil
		}
	})
}

func (w *window) pump(ctx context.Context) (err error) {
	defer func() {
		if r := recover(); r != nil { // the editor's other sessions are worth keeping
			err = fmt.Errorf("internal error: %v", r)
		}
	}()
	select {
	case <-w.greeted:
	case <-time.After(greetingDelay):
		w.locked(w.greet)
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		cut := false
		u, err := persist(ctx, func() (client.Update, error) {
			u, err := w.follower.Next(ctx)
			cut = cut || errors.Is(err, events.ErrUnavailable)
			return u, err
		})
		if err != nil {
			return err
		}
		w.locked(func() {
			if cut || u.Resync {
				w.forgetDismissals()
			}
			w.apply(u, w.follower.State().Clone())
		})
	}
	return ctx.Err()
}

// greet sends, once, what follows the response that opened the window.
func (w *window) greet() {
	if w.isGreeted() {
		return
	}
	close(w.greeted)
	w.showSettings(w.state)
	w.showPresent()
	w.offerCards()
}

func (w *window) isGreeted() bool {
	select {
	case <-w.greeted:
		return true
	default:
		return false
	}
}

// showPresent shows the turn that the window was opened in the middle of.
func (w *window) showPresent() {
	if w.unseen != nil {
		w.showTurn(*w.unseen, true)
	}
	for _, text := range w.advice {
		w.say(text)
	}
	w.unseen = nil
	w.advice = nil
	w.explainLost()
}

// advise says something as soon as the editor is ready for it.
func (w *window) advise(text string) {
	w.advice = append(w.advice, text)
	if w.isGreeted() {
		w.showPresent()
	}
}

// tearDown leaves nothing open in the editor. It cancels nothing in Belay.
func (w *window) tearDown(cause error) {
	w.broken = cause
	w.withdrawCards(func(string) bool { return true })
	w.closeTools()
	w.settle()
}

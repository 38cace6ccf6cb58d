package acp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

const (
	// ownerWait is how long a request waits to hear whether an owner accepts it.
	// With no owner running it is stored all the same, and takes effect later.
	ownerWait = 10 * time.Second
	// greetingDelay lets an editor take in a response before the updates that
	// follow it. Zed drops those that come sooner.
	greetingDelay = 100 * time.Millisecond
)

// attachment is a request that opens a window: new, load, resume or fork.
type attachment struct {
	*call
	id, cwd string
	servers []events.MCPServer
	// replay shows the history before the response.
	replay bool
	// setup, if there is one, is the first command of a session that the request made.
	setup *events.Command
}

func (e *editor) attachment(c *call) (attachment, error) {
	var p struct {
		Cwd        string
		MCPServers []mcpServer
	}
	a := attachment{call: c}
	err := c.Decode(&p)
	if err == nil && c.Method != "session/new" {
		a.id, err = sessionOf(c.Request)
	}
	a.cwd = p.Cwd
	if err == nil && !isAbs(a.cwd) {
		err = invalid("cwd must be an absolute path, and is %q", events.Cut(a.cwd, 256))
	}
	if err == nil {
		a.servers, err = e.mcpServers(p.MCPServers)
	}
	if err == nil {
		err = e.connect(c.ctx)
	}
	return a, err
}

func (e *editor) newSession(c *call) (object, error) {
	a, err := e.attachment(c)
	if err != nil {
		return nil, err
	}
	spec := events.Spec{Agent: e.cfg.Agent, Workspace: e.cfg.Paths.toOwner(a.cwd), Runner: e.cfg.Runner}
	s, err := e.belay.Open(c.ctx, spec)
	if err != nil {
		return nil, err
	}
	a.id = s.ID()
	a.setup = &events.Command{Kind: events.KindOpen}
	if e.cfg.Mode != "" || e.cfg.Model != "" {
		// Naming a guarded model in the editor's settings is the confirmation.
		a.setup = &events.Command{Kind: events.KindConfigure, Change: &events.Change{Mode: e.cfg.Mode}, Confirm: true}
	}
	if e.cfg.Model != "" {
		a.setup.Change.Options = map[string]string{optionModel: e.cfg.Model}
	}
	return nil, e.attach(a, s)
}

// load is resume too. The editor may give a session's name for its id.
func (e *editor) load(c *call) (object, error) {
	a, err := e.attachment(c)
	if err != nil {
		return nil, err
	}
	s, err := e.belay.Session(c.ctx, a.id)
	a.replay = c.Method == "session/load"
	if err == nil {
		err = e.attach(a, s)
	}
	return nil, notFound(a.id, err)
}

func (e *editor) fork(c *call) (object, error) {
	a, err := e.attachment(c)
	if err != nil {
		return nil, err
	}
	parent, err := e.belay.Session(c.ctx, a.id)
	if err != nil {
		return nil, notFound(a.id, err)
	}
	child, err := parent.Fork(c.ctx, "", "")
	if err != nil {
		return nil, notFound(a.id, err)
	}
	if w := e.window(a.id); w != nil && len(a.servers) == 0 {
		w.locked(func() { a.servers = w.servers })
	}
	a.id = child.ID()
	a.setup = &events.Command{Kind: events.KindOpen}
	if !e.worksIn(child.Summary(), a.cwd) {
		// Nobody else is in the fork yet, so it may go where the editor is.
		a.setup = &events.Command{
			Kind:   events.KindConfigure,
			Change: &events.Change{Workspace: e.cfg.Paths.toOwner(a.cwd)},
		}
	}
	return nil, e.attach(a, child)
}

func (e *editor) worksIn(s events.Summary, cwd string) bool {
	for _, dir := range []string{e.cfg.Paths.toOwner(cwd), e.cfg.Paths.workspace(cwd)} {
		if dir == s.Workspace || dir == s.Origin {
			return true
		}
	}
	return false
}

// attach answers the request, unless it fails. A window that is open already
// keeps its prompts.
func (e *editor) attach(a attachment, s *client.Session) error {
	e.mu.Lock()
	w := e.windows[a.id]
	if w == nil {
		w = newWindow(e, a.id, s)
		e.windows[a.id] = w
	}
	e.mu.Unlock()

	w.attaching.Lock()
	defer w.attaching.Unlock()
	if e.window(a.id) != w { // it was closed while this request waited
		return e.attach(a, s)
	}
	w.pause()
	err := w.open(a)
	if w.follower == nil {
		e.detach(w)
	} else {
		w.play()
	}
	return err
}

// open needs the window paused. If it fails, the window is as it was.
func (w *window) open(a attachment) error {
	f := w.follower
	past := history{}
	anew := f == nil || a.replay
	if anew {
		var err error
		if f, err = w.session.Follow(a.ctx); err != nil {
			return err
		}
	}
	now, err := w.prepare(a)
	if err == nil && a.replay {
		past, err = w.readHistory(a.ctx, f.State())
	}
	if err != nil {
		if anew {
			f.Close()
		}
		return err
	}
	if anew && w.follower != nil {
		w.follower.Close()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.withdrawCards(func(string) bool { return true })
	w.follower = f
	w.state = f.State().Clone()
	w.broken = nil
	w.greeted = make(chan struct{})
	w.told = told{}
	if anew {
		w.transcript = newTranscript()
		w.unseen = w.state.Turn
	}
	if a.setup == nil && now.Settings.Workspace != "" && !w.editor.worksIn(now.Summary(), a.cwd) {
		w.advise(fmt.Sprintf("This session works in %s, not in %s. To move it for everyone, send `/move %s`.",
			w.editor.cfg.Paths.toEditor(now.Settings.Workspace), a.cwd, w.editor.cfg.Paths.toOwner(a.cwd)))
	}
	if a.setup != nil && now.Seq == 0 {
		w.advise("No owner has taken this session yet. Prompts are stored, and run when one does.")
	}
	if a.replay {
		w.replay(past)
		w.showPresent()
	}
	result := w.settings(now)
	if a.setup != nil {
		result["sessionId"] = w.id
	}
	_ = a.Reply(w.editor.ctx, result)
	w.jumped()
	return nil
}

// prepare sends the request's commands, and returns the session as they leave it.
func (w *window) prepare(a attachment) (*events.State, error) {
	var setup events.Receipt
	var err error
	if a.setup != nil {
		if setup, err = w.session.Post(a.ctx, *a.setup); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(a.ctx, ownerWait)
	defer cancel()
	w.useMCP(ctx, a.servers)
	if a.setup != nil {
		if err := w.verdictOn(ctx, setup); err != nil {
			return nil, err
		}
	}
	now, err := w.session.State(a.ctx)
	if err == nil && now.Deleted != nil {
		err = &now.Deleted.Cause
	}
	return now, err
}

// verdictOn returns why a stored command was refused, or nil if it was done or
// is still waiting for an owner at ctx's deadline.
func (w *window) verdictOn(ctx context.Context, stored events.Receipt) error {
	r, err := w.session.Wait(ctx, stored.InputID)
	if err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	return r.Err()
}

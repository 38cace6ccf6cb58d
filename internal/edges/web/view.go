package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	approval "github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

// frameGap is the least time between two of a page's updates.
const frameGap = 40 * time.Millisecond

// headView is all that a page shows of a session but its turns and gates.
type headView struct {
	events.Summary
	Settings events.Settings       `json:"settings"`
	Offers   events.AgentDescribed `json:"offers"`
	Branch   string                `json:"branch,omitempty"`
	Tip      uint64                `json:"tip"`
	Queue    []inputView           `json:"queue"`
	Waiting  string                `json:"waiting,omitempty"`
	Tasks    []events.Task         `json:"tasks,omitempty"`
	// Native says who has the session in the agent's own program.
	Native string `json:"native,omitempty"`
	// TasksStopped says why the agent's work in the background was cut short.
	TasksStopped string         `json:"tasks_stopped,omitempty"`
	Stopping     bool           `json:"stopping,omitempty"`
	Usage        events.Usage   `json:"usage"`
	Grants       []events.Grant `json:"grants,omitempty"`
	Deleted      string         `json:"deleted,omitempty"`
	// Leftovers is what a lost turn may have left half done.
	Leftovers string `json:"leftovers,omitempty"`
	// Undos counts those that a redo can take back.
	Undos int `json:"undos,omitempty"`
}

func drawHead(s *events.State) headView {
	v := headView{
		Summary: s.Summary(), Settings: s.Settings, Offers: s.Agent, Tip: s.Tip, Queue: []inputView{},
		Waiting: s.Waiting, Stopping: s.Stopping != nil, Usage: s.Usage, Grants: s.Grants,
		Tasks: s.Background, TasksStopped: s.BackgroundStopped,
	}
	// These would make it differ at every event.
	v.Seq = 0
	v.Updated = time.Time{}
	for _, a := range s.Queue {
		a.Prompt = events.Prompt{Text: describe.Brief(a.Prompt.Text, 200), Attachments: a.Prompt.Attachments}
		v.Queue = append(v.Queue, drawInput(a))
	}
	v.Native = describe.Native(s)
	v.Leftovers = drawLeftovers(s)
	v.Undos = len(s.Undos)
	if s.Worktree != nil {
		v.Branch = s.Worktree.Branch
	}
	if s.Deleted != nil {
		v.Deleted = s.Deleted.Cause.Message
	}
	return v
}

// picture is a session at one seq, drawn once for all its pages. It never changes.
type picture struct {
	summary     events.Summary
	head, gates json.RawMessage
	turn        *turnView
	ended       []*turnView
	// rightsKey changes with whatever in the session bears on a reader's rights.
	rightsKey string
	// took is how long drawing it took.
	took time.Duration
}

// painter keeps a hub's latest picture.
type painter struct {
	mu    sync.Mutex
	last  picture
	gates []string // the ids of those in last
}

// picture draws the session if it has changed. It is nil until the hub has begun.
func (h *hub) picture(ctx context.Context) (_ *picture, news <-chan struct{}, err error) {
	p := &h.painter
	p.mu.Lock()
	defer p.mu.Unlock()
	h.mu.Lock()
	session := h.session
	state := h.state
	ended := h.ended
	news = h.news
	err = h.err
	current := state != nil && p.last.head != nil && p.last.summary.Seq == state.Seq
	if state != nil && !current {
		state = state.Clone()
	}
	h.mu.Unlock()
	if state == nil || err != nil {
		return nil, news, err
	}
	if !current {
		err = p.draw(ctx, session, state, ended)
	}
	return new(p.last), news, err
}

func (p *painter) draw(ctx context.Context, s *client.Session, state *events.State, ended []events.Turn) error {
	began := time.Now()
	if state.Seq == 0 { // no owner has run it yet
		state.Spec = s.Summary().Spec
		state.Settings = events.Settings{Workspace: state.Spec.Workspace, Mode: events.ModeDefault}
	}
	next := picture{summary: state.Summary(), head: plain.JSON(drawHead(state)), gates: p.last.gates}
	if state.Turn != nil {
		next.turn = drawTurn(*state.Turn, p.last.turn)
	}
	for _, turn := range ended {
		if i := slices.IndexFunc(p.last.ended, func(v *turnView) bool { return v.Generation == turn.Generation }); i >= 0 {
			next.ended = append(next.ended, p.last.ended[i])
			continue
		}
		turn, err := client.Whole(ctx, s, turn)
		if err != nil {
			return err
		}
		next.ended = append(next.ended, drawTurn(turn, nil))
	}
	var ids []string
	for _, g := range state.Gates {
		ids = append(ids, g.ID+" "+g.Expires.String()) // a change of the timeout moves it
	}
	if next.gates == nil || !slices.Equal(ids, p.gates) {
		gates, err := drawGates(ctx, s, state.Gates)
		if err != nil {
			return err
		}
		next.gates = plain.JSON(gates)
	}
	next.rightsKey = state.Spec.Agent
	if len(state.Gates) > 0 {
		next.rightsKey += fmt.Sprint(ids, approval.Prompters(*state.Turn), state.Settings.Members)
	}
	next.took = time.Since(began)
	p.last = next
	p.gates = ids
	return nil
}

func drawGates(ctx context.Context, s *client.Session, gates []events.Gate) ([]gateView, error) {
	views := []gateView{}
	for _, g := range gates {
		g, err := client.Whole(ctx, s, g)
		if err != nil {
			return nil, err
		}
		views = append(views, drawGate(g))
	}
	return views, nil
}

// update takes a page from one picture to a later one. Head, Gates and Rights are
// left out if they are the same.
type update struct {
	Head   json.RawMessage `json:"head,omitempty"`
	Gates  json.RawMessage `json:"gates,omitempty"`
	Rights *client.Rights  `json:"rights,omitempty"`
	Turn   *turnView       `json:"turn"`
	Ended  []*turnView     `json:"ended,omitempty"`
}

func (p *picture) after(had *picture) update {
	u := update{Turn: p.turn.delta(had.turn)}
	if !bytes.Equal(p.head, had.head) {
		u.Head = p.head
	}
	if !bytes.Equal(p.gates, had.gates) {
		u.Gates = p.gates
	}
	for _, turn := range p.ended {
		if !slices.Contains(had.ended, turn) {
			u.Ended = append(u.Ended, turn.delta(had.turn))
		}
	}
	return u
}

// view sends whole states, so a slow page skips some and nothing queues for it.
func (c *call) view() error {
	// Access is checked at this seq, and after that on each picture.
	start, err := c.session.State(c.ctx)
	if err != nil {
		return err
	}
	floor := start.Seq
	return c.stream(func(s *stream) error {
		h, leave := s.hubs.join(s.Client, s.session.ID())
		defer leave()
		for had := new(picture); ; {
			now, news, err := h.picture(s.ctx)
			switch {
			case err != nil:
				return err
			case now == nil || now.summary.Seq < floor:
			case now.summary.Activity != events.ActivityDeleted && !now.summary.OpenTo(s.as.Principal()):
				return events.ErrForbidden.With("the session is no longer shared with %s", s.as.Principal().User)
			default:
				err = s.writeView(now, had)
				had = now
			}
			rest := time.Now().Add(max(frameGap, 4*had.took))
			if err == nil {
				err = s.wait(news)
			}
			if err != nil {
				return err
			}
			_ = retry.Sleep(s.ctx, time.Until(rest)) // the next write or wait sees that the call has ended
		}
	})
}

// writeView adds the reader's own rights to what every reader is sent.
func (s *stream) writeView(now, had *picture) error {
	u := now.after(had)
	if had.head == nil || now.rightsKey != had.rightsKey {
		rights, err := s.session.Rights(s.ctx)
		if err != nil {
			return err
		}
		u.Rights = &rights
	}
	return s.write(named("view", u))
}

type turnPage struct {
	Turns []*turnView `json:"turns"`
	Older string      `json:"older,omitempty"`
}

func (c *call) turns() error {
	h, err := c.readHistory()
	if err != nil {
		return err
	}
	page := turnPage{Turns: []*turnView{}, Older: h.Older}
	for _, turn := range h.Turns {
		page.Turns = append(page.Turns, drawTurn(turn, nil))
	}
	return c.ok(page)
}

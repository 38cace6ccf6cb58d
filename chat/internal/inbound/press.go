package inbound

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

// ackWait is how long a click is kept unacknowledged for the sake of a command that is already stored.
const ackWait = 2500 * time.Millisecond

var buttonAnswers = map[string]events.Answer{
	words.Allow:     {Verdict: events.Allow},
	words.AllowTool: {Verdict: events.Allow, Grant: events.ScopeTool},
	words.AllowDir:  {Verdict: events.Allow, Grant: events.ScopeDir},
	words.AllowAll:  {Verdict: events.Allow, Grant: events.ScopeAll},
	words.Deny:      {Verdict: events.Deny},
	words.Skip:      {Verdict: events.Skip},
}

var errOddButton = events.ErrInvalid.With("this button is not one of Belay's")

// press is a click from someone who may see its session, or review its gates.
type press struct {
	*Engine
	job     *job
	action  words.Action
	text    string // from a form
	session *client.Session
	state   *events.State
}

// Press implements [chat.Host].
func (e *Engine) Press(ctx context.Context, c chat.Click) (notice string, err error) {
	e.received.WithLabelValues("click").Inc()
	p, err := e.newPress(ctx, c)
	if err == nil {
		notice, err = p.handle(ctx)
	}
	if why := store.Refusal(err); why != nil {
		return events.Cut(words.Sentence(why.Message), 200), nil
	}
	return notice, err
}

func (e *Engine) newPress(ctx context.Context, c chat.Click) (*press, error) {
	by, err := e.identify(ctx, c.From.ID, c.Place)
	if err != nil {
		return nil, err
	}
	if by.Role == "" {
		return nil, events.ErrForbidden.With("you are not a user of this Belay. Your %s id is %s", e.store.Platform, c.From.ID)
	}
	action, ok := words.ParseAction(c.Data)
	if !ok {
		return nil, errOddButton
	}
	session, err := e.store.Client.As(by).Review(ctx, action.Session)
	if err != nil {
		return nil, err
	}
	state, err := session.State(ctx)
	if err != nil {
		return nil, err
	}
	if state.Deleted != nil {
		return nil, &state.Deleted.Cause
	}
	j := &job{Key: "click/" + messageKey(c.Place.Chat, c.ID), At: time.Now(), Place: c.Place, By: by}
	return &press{Engine: e, job: j, action: action, text: strings.TrimSpace(strings.ToValidUTF8(c.Text, "\uFFFD")), session: session, state: state}, nil
}

func (p *press) handle(ctx context.Context) (notice string, err error) {
	switch p.action.Verb {
	case words.Attach:
		return "", p.attach(ctx)
	case words.Discard, words.Continue:
		generation, err := strconv.ParseUint(p.action.Subject, 10, 64)
		if err != nil || generation == 0 {
			return "", errOddButton
		}
		return p.control(ctx, events.Command{Kind: events.Kind(p.action.Verb), Generation: generation})
	}
	return p.atGate(ctx)
}

func (p *press) atGate(ctx context.Context) (notice string, err error) {
	gate, err := p.gate(ctx)
	if err != nil {
		return "", err
	}
	if p.action.Verb == words.Show {
		return "", p.show(ctx, gate)
	}
	if by := p.job.By; gate.Kind != events.GateQuestion && !by.Role.AtLeast(events.Approver) {
		return "", events.ErrForbidden.With("answering this needs the approver role, and %s has %s", by.User, by.Role)
	}
	if p.action.Verb == words.Reason && p.text != "" {
		answer := events.Answer{Gate: gate.ID, Verdict: events.Deny, Reason: events.Cut(p.text, 4<<10)}
		return p.control(ctx, events.Command{Kind: events.KindAnswer, Answer: &answer})
	}
	if p.action.Verb == words.Reason {
		return "", p.askReason(ctx, gate)
	}
	answer, ok := answerOf(p.action.Verb, gate)
	if !ok {
		return "", errOddButton
	}
	if err := p.checkSteady(ctx, gate); err != nil {
		return "", err
	}
	answer.Gate = gate.ID
	return p.control(ctx, events.Command{Kind: events.KindAnswer, Answer: &answer})
}

// gate returns the whole of the gate that the button is for, or says what became of it.
func (p *press) gate(ctx context.Context) (events.Gate, error) {
	for _, g := range p.state.Gates {
		if words.GateToken(g.ID) == p.action.Subject {
			return client.Whole(ctx, p.session, g)
		}
	}
	for _, c := range p.state.Closed {
		if words.GateToken(c.Gate.ID) == p.action.Subject {
			return events.Gate{}, events.ErrGateClosed.With("this request was %s", describe.Closure(c))
		}
	}
	for _, r := range p.state.Settled {
		if words.GateToken(r.Gate) == p.action.Subject {
			return events.Gate{}, events.ErrGateSettled.With("this request was already %s", r)
		}
	}
	return events.Gate{}, events.ErrGateClosed.With("this request is closed: it was withdrawn, or its turn is over")
}

// steadyAfter is how long a new card takes no press, if it has come where another one was.
const steadyAfter = time.Second

var errMoved = events.ErrStale.With("this card has only just appeared, where another one was. Read it, and press again")

// checkSteady refuses a press that may have been aimed at another card. A new
// message pushes the rest up the screen, and its Allow lands where the last one's was.
func (p *press) checkSteady(ctx context.Context, gate events.Gate) error {
	earlier, err := p.records.job(ctx, p.job.Key)
	if err != nil {
		return err
	}
	if earlier.Failure != "" {
		return errMoved
	}
	conv, err := p.store.Conversation(ctx, p.job.Place)
	if err != nil || !p.displaced(conv.Cards, gate) {
		return err
	}
	// The refusal is stored, or the same press could be delivered again later and count.
	p.job.Failure = errMoved.Message
	return cmp.Or[error](p.storeJob(ctx), errMoved)
}

// displaced reports whether a gate's card has just appeared under one that the presser could have been about to press.
func (p *press) displaced(cards []store.Card, gate events.Gate) bool {
	i := slices.IndexFunc(cards, func(c store.Card) bool { return c.Is(p.state.ID, gate.ID) })
	if i < 0 {
		return false
	}
	shown := cards[i].Shown
	if cards[i].Message == "" {
		shown = time.Now()
	}
	return time.Since(shown) < steadyAfter && slices.ContainsFunc(cards, func(other store.Card) bool {
		if other.Is(p.state.ID, gate.ID) || other.Shown.IsZero() {
			return false
		}
		if other.Closed.IsZero() {
			return shown.Sub(other.Shown) > steadyAfter // cards that come together displace nothing
		}
		own := slices.ContainsFunc(p.state.Closed, func(c events.ClosedGate) bool {
			return other.Is(p.state.ID, c.Gate.ID) && typed.ClosedBy(c, p.job.By)
		})
		return !own && shown.Sub(other.LookedOpenUntil()) < steadyAfter
	})
}

func answerOf(verb string, gate events.Gate) (events.Answer, bool) {
	index, picked := strings.CutPrefix(verb, words.Pick)
	if !picked || len(gate.Questions) != 1 {
		answer, ok := buttonAnswers[verb]
		return answer, ok
	}
	choices := gate.Questions[0].Choices
	n, err := strconv.Atoi(index)
	if err != nil || n < 0 || n >= len(choices) {
		return events.Answer{}, false
	}
	return events.Answer{Verdict: events.Respond, Responses: []events.Response{{Choices: []string{choices[n].ID}}}}, true
}

// control stores a command. Its success needs no notice: the card changes when the log does.
func (p *press) control(ctx context.Context, c events.Command) (notice string, err error) {
	c.InputID = p.store.Qualify(p.job.Key)
	if _, err := p.session.Post(ctx, c); err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, ackWait)
	defer cancel()
	if err := awaitControl(limited, p.session, c.InputID); err == nil || store.Refusal(err) != nil {
		return "", err
	}
	p.job.Session = p.session.ID()
	p.job.Await = c.InputID
	return "That is stored, and waits for the session's owner.", p.storeJob(ctx)
}

func (p *press) storeJob(ctx context.Context) error {
	return p.accept(ctx, p.job.Key, func() (*job, error) { return p.job, nil })
}

// show posts the whole of a request, as a file if it would fill more than three messages.
func (p *press) show(ctx context.Context, gate events.Gate) error {
	whole := plain.Text(describe.Gate(gate))
	n := &note{Text: markup.Block("", whole)}
	if len(whole) > maxNote || len(p.sender.Split(n.Text)) > 3 {
		n = &note{Gate: gate.ID, Session: p.session.ID()}
	}
	p.job.Notes = []*note{n}
	return p.storeJob(ctx)
}

func (p *press) askReason(ctx context.Context, gate events.Gate) error {
	by := p.job.By
	return p.accept(ctx, p.job.Key, func() (*job, error) {
		p.job.say(words.Literal(by.User + ", your next message here is your reason for denying " + gate.ID + "."))
		return p.job, p.store.Edit(ctx, p.job.Place, func(c *store.Conversation) bool {
			if c.Reasons == nil {
				c.Reasons = map[string]store.AskedReason{}
			}
			maps.DeleteFunc(c.Reasons, func(_ string, old store.AskedReason) bool { return time.Since(old.At) > reasonWait })
			c.Reasons[by.Account] = store.AskedReason{Session: p.session.ID(), Gate: gate.ID, At: time.Now()}
			return true
		})
	})
}

// attach acts as if the person had typed the command. It is offered only in direct messages.
func (p *press) attach(ctx context.Context) error {
	direct, err := p.platform.Direct(ctx, p.job.By.Account)
	if send.Permanent(err) || err == nil && direct != p.job.Place {
		return errOddButton
	}
	if err != nil {
		return err
	}
	p.job.Unread = &chat.Message{
		ID:     "0",
		Place:  direct,
		From:   chat.Account{ID: p.job.By.Account},
		Text:   "!attach " + p.session.ID(),
		Direct: true,
		Slash:  true,
	}
	return p.accept(ctx, p.job.Key, func() (*job, error) {
		conv, err := p.store.Conversation(ctx, direct)
		p.job.After = conv.Busy
		return p.job, err
	})
}

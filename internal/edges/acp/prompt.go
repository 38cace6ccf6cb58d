package acp

import (
	"cmp"
	"errors"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// cancelGrace is how long a cancelled prompt waits for its turn to end. Past
// it the editor is answered, and the cancellation goes on without it.
const cancelGrace = 5 * time.Second

// prompt is a session/prompt that has yet to be answered.
type prompt struct {
	// Fixed.
	*call
	answered    chan struct{}
	traceparent string

	// The window's lock guards the rest.
	input, admission string
	command          bool
	// stored is set once the input is known to be in Belay, with this content.
	stored  bool
	jumps   int // the window's, when receipt was asked for
	receipt events.Receipt
	usage   events.Usage
}

// standing is what the editor knows of an admission that it sent.
type standing int

const (
	awaited   standing = iota + 1
	kept               // it was answered with a refusal, and stays queued behind a lost turn
	abandoned          // it was answered as cancelled before its ending was seen
)

func (e *editor) prompt(c *call) (object, error) {
	var params struct {
		Prompt []block
		Meta   struct {
			Belay       struct{ InputID string }
			Traceparent any // one of another type is passed over, as a malformed one is
		} `json:"_meta"`
	}
	var in client.Input
	err := c.Decode(&params)
	if err == nil {
		in, err = e.input(params.Prompt)
	}
	if err != nil {
		c.place.leave()
		return nil, err
	}
	in.ID = cmp.Or(params.Meta.Belay.InputID, client.NewID())
	w := c.window
	p := &prompt{call: c, answered: make(chan struct{})}
	p.traceparent, _ = params.Meta.Traceparent.(string)
	e.tasks.Go(func() { w.deliver(p, in) })

	select {
	case <-p.answered:
	case <-c.ctx.Done():
		select {
		case <-p.answered:
		case <-e.ctx.Done():
		case <-time.After(cancelGrace):
			w.locked(func() { w.abandon(p) })
		}
	}
	return nil, nil
}

// deliver stores a prompt, and then its cancellation if one comes. The two are
// sent by one goroutine, so that the cancellation is never ahead in the inbox.
func (w *window) deliver(p *prompt, in client.Input) {
	r, err := w.send(p, in)
	p.place.leave()
	doubtful := errors.Is(err, errInDoubt)
	w.locked(func() {
		if doubtful {
			w.abandon(p)
		} else {
			w.admit(p, r, err)
		}
	})
	select {
	case <-p.answered:
	case <-p.ctx.Done():
	case <-w.editor.present.Done():
	}
	if p.cancelled() && (doubtful || err == nil && r.Status != events.Terminal) {
		w.cancelAdmission(p.admission)
	}
	if w.editor.present.Err() != nil {
		w.locked(func() { w.finish(p, nil, errLeft) })
	}
}

var (
	// errInDoubt ends a send that was given up, and may or may not have been stored.
	errInDoubt = errors.New("the input may have been stored")
	errLeft    = errors.New("the connection was closed; the turn goes on in Belay")
)

func (w *window) send(p *prompt, in client.Input) (r events.Receipt, err error) {
	if err := p.place.wait(p.ctx); err != nil {
		return r, err
	}
	lost := false
	w.locked(func() {
		switch {
		case w.state == nil:
			err = notFound(w.id, events.ErrNotFound.With("the session is still being opened"))
		case w.state.Deleted != nil:
			err = notFound(w.id, &w.state.Deleted.Cause)
		default:
			err = w.broken
		}
		if err == nil {
			w.await(p, in.ID)
			w.greet()
			lost = blocked(w.state)
		}
	})
	if err != nil {
		return r, err
	}
	if !in.Literal {
		if err := w.typedAnswer(p, in.Text); err != nil {
			return r, err
		}
		var submit bool
		r, submit, err = w.command(p, &in)
		if !submit {
			return r, err
		}
	}
	if lost {
		if err := w.checkLost(p); err != nil {
			return r, err
		}
	}
	for _, f := range in.Files {
		a, err := persist(p.ctx, func() (events.Attachment, error) { return w.session.Upload(p.ctx, f) })
		if err != nil {
			return r, err
		}
		in.Attachments = append(in.Attachments, a)
	}
	in.Files = nil
	return w.submit(p, in)
}

// submit is never interrupted in the middle of a try, since a cancellation must follow the input.
func (w *window) submit(p *prompt, in client.Input) (events.Receipt, error) {
	if p.ctx.Err() != nil {
		return events.Receipt{}, p.ctx.Err()
	}
	w.locked(func() {
		// The prompt may have to wait behind a gate whose card was dismissed.
		w.forgetDismissals()
		w.offerCards()
	})
	warned := false
	r, err := persist(p.ctx, func() (events.Receipt, error) {
		r, err := w.session.Submit(client.WithTraceparent(w.editor.ctx, p.traceparent), in)
		if errors.Is(err, events.ErrUnavailable) && !warned {
			warned = true
			w.locked(func() {
				if p.ctx.Err() == nil {
					w.remark("Belay cannot be reached. The prompt will be sent as soon as it can; if Belay is not running, start it with `belay up`.")
				}
			})
		}
		return r, err
	})
	if errors.Is(err, events.ErrUnavailable) {
		err = errInDoubt
	}
	return r, err
}

// await makes an input the one that answers p.
func (w *window) await(p *prompt, input string) {
	if p.isAnswered() {
		return
	}
	w.prompts = append(w.prompts, p)
	p.jumps = w.jumps
	w.lastText = ""
	p.input = input
	p.admission = events.AdmissionID(w.session.ID(), input)
	w.own[p.admission] = awaited
	w.sent[p.admission] = true
}

func (p *prompt) isAnswered() bool {
	select {
	case <-p.answered:
		return true
	default:
		return false
	}
}

// cancelAdmission names one admission, so it can reach no other turn. If that
// one has ended or was never stored, the owner refuses and nothing changes.
func (w *window) cancelAdmission(admission string) {
	ctx := w.editor.ctx
	c := events.Command{Kind: events.KindCancel, InputID: client.NewID(), Target: admission}
	if _, err := persist(ctx, func() (events.Receipt, error) { return w.session.Post(ctx, c) }); err != nil && ctx.Err() == nil {
		w.locked(func() { w.say("The turn could not be stopped: " + err.Error() + ".") })
	}
}

func (w *window) cancelKept() {
	var admissions []string
	w.locked(func() {
		for admission, s := range w.own {
			if s == kept {
				admissions = append(admissions, admission)
			}
		}
	})
	for _, admission := range admissions {
		w.cancelAdmission(admission)
	}
}

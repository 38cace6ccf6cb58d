package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/wire"
)

// controlWait is how long a control waits for an owner's decision, unless told.
const controlWait = 30 * time.Second

// waitOptions say how far a receipt should come before the answer, and how long that may take.
type waitOptions struct {
	until client.Stage
	wait  time.Duration
}

func (c *call) readWaitOptions(p waitOptions) (waitOptions, error) {
	if text := c.query("until"); text != "" {
		p.until = client.Stage(slices.Index(wire.Stages[:], text))
		if p.until < 0 {
			return p, events.ErrInvalid.With("until must be stored, decided or settled")
		}
	}
	text := c.query("wait")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if text != "" {
		var err error
		p.wait, err = time.ParseDuration(text)
		if err != nil || p.wait < 0 {
			return p, events.ErrInvalid.With("wait is %q; write it like 30s", events.Cut(c.query("wait"), 64))
		}
	}
	p.wait = min(p.wait, wire.MaxWait)
	return p, nil
}

// await starts from a receipt that is known to be stored. If the wait runs out,
// or the store or the edge goes away, that or a later one is still the answer.
func (c *call) await(r events.Receipt, p waitOptions) (events.Receipt, error) {
	r, err := c.waitFor(r, p)
	if err != nil || r.Status != events.Terminal || r.Generation == 0 {
		return r, err
	}
	// How a turn ended is private, and the token may have ended before it did.
	return r, c.stillAdmitted()
}

func (c *call) waitFor(r events.Receipt, p waitOptions) (events.Receipt, error) {
	if p.wait == 0 || p.until.Reached(r) {
		return r, nil
	}
	intake.Release(c.r)
	ctx, cancel := context.WithTimeout(c.ctx, p.wait)
	defer cancel()
	later, err := c.session.Await(ctx, r.InputID, p.until)
	if cause := context.Cause(c.ctx); errors.Is(cause, events.ErrUnauthenticated) {
		return r, cause
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, events.ErrUnavailable) {
		return r, err
	}
	if err == nil || later.Status != "" && later.Status != events.Terminal {
		r = later
	}
	return r, nil
}

func withReceipt(err error, r events.Receipt) error {
	p := problemOf(err)
	p.Receipt = &r
	return p
}

// store sends a command and waits as the request asks.
func (c *call) store(command events.Command, p waitOptions) (events.Receipt, error) {
	p, err := c.readWaitOptions(p)
	if err != nil {
		return events.Receipt{}, err
	}
	began := time.Now()
	watchFor := client.Stored
	if p.wait >= wire.MinWatch {
		watchFor = p.until
	}
	r, err := c.session.Relay(c.ctx, command, watchFor)
	p.wait = max(p.wait-time.Since(began), 0)
	switch {
	case errors.Is(err, events.ErrConflict):
		return r, withReceipt(err, r)
	case err != nil:
		return r, err
	}
	hash := r.Hash
	r, err = c.await(r, p)
	if err == nil && r.Hash != "" && hash != "" && r.Hash != hash {
		err = withReceipt(events.ErrConflict, r)
	}
	return r, err
}

func (c *call) replyReceipt(r events.Receipt) error {
	if r.Status == events.Terminal {
		return c.ok(r)
	}
	return c.reply(http.StatusAccepted, r)
}

type promptBody struct {
	InputID     string              `json:"input_id,omitempty"`
	Text        string              `json:"text,omitempty"`
	Attachments []events.Attachment `json:"attachments,omitempty"`
	Literal     bool                `json:"literal,omitempty"`
	Yes         bool                `json:"yes,omitempty"`
	// Steer adds the prompt to the running turn, if the agent takes it in time.
	Steer bool `json:"steer,omitempty"`
}

func (c *call) prompt() error {
	var in promptBody
	if err := c.decodePrompt(&in); err != nil {
		return err
	}
	command := events.Command{
		Kind: events.KindSubmit, InputID: cmp.Or(in.InputID, c.r.Header.Get("Idempotency-Key")), Yes: in.Yes,
		Prompt: &events.Prompt{Text: in.Text, Attachments: in.Attachments, Literal: in.Literal},
	}
	if in.Steer {
		command.Kind = events.KindSteer
	}
	r, err := c.store(command, waitOptions{until: client.Settled})
	if err != nil {
		return err
	}
	return c.replyReceipt(r)
}

func (c *call) receipt() error {
	p, err := c.readWaitOptions(waitOptions{until: client.Settled})
	if err != nil {
		return err
	}
	r, err := c.session.Receipt(c.ctx, cmp.Or(c.r.PathValue("input_id"), c.query("input_id")))
	if err == nil {
		r, err = c.await(r, p)
	}
	if err != nil {
		return err
	}
	return c.ok(r)
}

// decide is store for a control, whose refusal is an error.
func (c *call) decide(command events.Command) (events.Receipt, error) {
	r, err := c.store(command, waitOptions{client.Decided, controlWait})
	if err == nil && r.Outcome == events.Refused {
		err = withReceipt(r.Err(), r)
	}
	return r, err
}

func (c *call) control(command events.Command) error {
	r, err := c.decide(command)
	if err != nil {
		return err
	}
	return c.replyReceipt(r)
}

type answerBody struct {
	InputID      string            `json:"input_id,omitempty"`
	Verdict      events.Verdict    `json:"verdict"`
	Reason       string            `json:"reason,omitempty"`
	Responses    []events.Response `json:"responses,omitempty"`
	Grant        events.Scope      `json:"grant,omitempty"`
	GrantSeconds int               `json:"grant_seconds,omitempty"`
}

func (c *call) answer() error {
	var in answerBody
	if err := c.decode(&in); err != nil {
		return err
	}
	if !slices.Contains([]events.Verdict{events.Allow, events.Deny, events.Respond, events.Skip}, in.Verdict) {
		return events.ErrInvalid.With("the verdict must be allow or deny, or for a question respond or skip")
	}
	return c.control(events.Command{Kind: events.KindAnswer, InputID: in.InputID, Answer: &events.Answer{
		Gate:         c.r.PathValue("gate"),
		Verdict:      in.Verdict,
		Reason:       in.Reason,
		Responses:    in.Responses,
		Grant:        in.Grant,
		GrantSeconds: in.GrantSeconds,
	}})
}

type changeBody struct {
	InputID string `json:"input_id,omitempty"`
	events.Change
	Revision uint64 `json:"revision,omitempty"`
	Confirm  bool   `json:"confirm,omitempty"`
}

func (c *call) configure() error {
	var in changeBody
	if err := c.decode(&in); err != nil {
		return err
	}
	return c.control(events.Command{
		Kind:     events.KindConfigure,
		InputID:  in.InputID,
		Change:   &in.Change,
		Revision: in.Revision,
		Confirm:  in.Confirm,
	})
}

func (c *call) deleteSession() error { return c.control(events.Command{Kind: events.KindDelete}) }

func (c *call) command() error {
	var in wire.Command
	if err := c.decodePrompt(&in); err != nil {
		return err
	}
	command := in.Whole()
	if err := c.needs(events.Driver); err != nil && (in != wire.Command{Kind: events.KindOpen, InputID: in.InputID}) {
		return err
	}
	if in.Kind == "" {
		return events.ErrInvalid.With("the command has no kind")
	}
	in.Prompt = nil
	if len(plain.JSON(in)) > smallBody/4 {
		return events.ErrTooLarge.With("apart from its prompt, a command may take %d bytes", smallBody/4)
	}
	return c.control(command)
}

func (c *call) offerMCP() error {
	var server events.MCPServer
	if err := c.decode(&server); err != nil {
		return err
	}
	stop, err := c.session.OfferMCP(server)
	if err != nil {
		return err
	}
	defer stop()
	return c.stream(func(s *stream) error { return s.wait(nil) })
}

package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// Session is one conversation, as a client's principal may use it. It holds
// nothing that needs closing, and is safe for concurrent use.
type Session struct {
	client *Client
	link   link
}

// ID is the session's id.
func (s *Session) ID() string { return s.link.summary().ID }

// Summary describes the session as it was when it was opened.
func (s *Session) Summary() events.Summary { return s.link.summary() }

// Input is a prompt.
type Input struct {
	// ID names the input, in up to 512 bytes of any text. Derive it from
	// whatever caused the prompt, and a retry can never run twice. If it is
	// empty, a new one is made.
	ID    string
	Text  string
	Files []File
	// Attachments are files that [Session.Upload] has stored already.
	Attachments []events.Attachment
	// Literal keeps the agent from reading Text as one of its slash commands.
	Literal bool
	// Yes allows each permission that this turn asks for. It needs the approver role.
	Yes bool
	// Kind may be [events.KindSteer] or [events.KindCompress].
	Kind events.Kind
	// ReplyTo is where an edge will send the input's ending; see [Client.Deliver].
	ReplyTo *events.ReplyTo
}

// File is an attachment to upload.
type File struct {
	Name string
	// MediaType is sniffed from Data if it is empty.
	MediaType string
	Data      []byte
}

// NewID returns an input id that has not been used.
func NewID() string { return ulid.Make().String() }

// Submit stores a prompt and returns its receipt as it stands. A refusal, like
// any other ending, is in the receipt. If the id was used before for other
// content, it returns that input's receipt and [events.ErrConflict].
func (s *Session) Submit(ctx context.Context, in Input) (events.Receipt, error) {
	return s.prompt(ctx, in, recovery.Stored)
}

// Run is [Session.Submit] and then [Session.Wait]. If ctx ends first, the turn goes on.
func (s *Session) Run(ctx context.Context, in Input) (events.Receipt, error) {
	return s.prompt(ctx, in, recovery.Settled)
}

// Receipt reads an input's receipt. It fails with [events.ErrNotFound] if the
// input was never stored.
func (s *Session) Receipt(ctx context.Context, inputID string) (events.Receipt, error) {
	return s.receipt(ctx, inputID, recovery.Stored)
}

// Wait returns an input's receipt once it is terminal, or cannot become so
// until a person acts: its status is unknown, or it is blocked behind a turn
// whose status is. With an error it returns the last receipt that it saw, if any.
func (s *Session) Wait(ctx context.Context, inputID string) (events.Receipt, error) {
	return s.receipt(ctx, inputID, recovery.Settled)
}

func (s *Session) receipt(ctx context.Context, inputID string, until recovery.Stage) (events.Receipt, error) {
	if err := events.CheckKey("input id", inputID); err != nil {
		return events.Receipt{}, err
	}
	return s.link.receipt(ctx, inputID, until)
}

// Upload stores a file for a later prompt.
func (s *Session) Upload(ctx context.Context, f File) (events.Attachment, error) {
	a := f.attachment()
	if err := s.client.options.Limits.checkFiles([]events.Attachment{a}); err != nil {
		return a, err
	}
	_, err := s.link.upload(ctx, f.Data)
	return a, err
}

func (f File) attachment() events.Attachment {
	return events.Attachment{Name: f.Name, MediaType: cmp.Or(f.MediaType, http.DetectContentType(f.Data)), Blob: events.BlobOf(f.Data)}
}

func (s *Session) prompt(ctx context.Context, in Input, until recovery.Stage) (events.Receipt, error) {
	p := &events.Prompt{Text: in.Text, Literal: in.Literal, Attachments: append([]events.Attachment(nil), in.Attachments...)}
	for _, f := range in.Files {
		p.Attachments = append(p.Attachments, f.attachment())
	}
	if in.Kind = cmp.Or(in.Kind, events.KindSubmit); in.Kind != events.KindSubmit && in.Kind != events.KindSteer && in.Kind != events.KindCompress {
		return events.Receipt{}, events.ErrInvalid.With("%q is not a kind of prompt", in.Kind)
	}
	return s.send(ctx, events.Command{Kind: in.Kind, InputID: in.ID, Prompt: p, Yes: in.Yes, ReplyTo: in.ReplyTo}, in.Files, recovery.Until(until))
}

// send is the one way in for every command.
func (s *Session) send(ctx context.Context, c events.Command, files []File, goal recovery.Goal) (r events.Receipt, err error) {
	if c.InputID == "" {
		c.InputID = NewID()
	}
	if err := s.client.options.Limits.check(c); err != nil {
		return r, err
	}
	c.By, c.Sent, c.Hash = s.client.by, time.Now().UTC(), c.ContentHash()
	for i := 0; i < len(files) && err == nil; i++ {
		_, err = s.link.upload(ctx, files[i].Data)
	}
	if err == nil {
		r, err = s.link.send(ctx, c, goal)
	}
	if errors.Is(err, events.ErrStoreFull) {
		// A retry needs no room if the first try was stored.
		if first, readErr := s.link.receipt(ctx, c.InputID, goal.Need); readErr == nil {
			r, err = first, nil
		}
	}
	if r.Hash != "" && r.Hash != c.Hash {
		err = conflict(c.InputID)
	}
	return r, err
}

func conflict(inputID string) error {
	return events.ErrConflict.With("admission_conflict: the input id %q was already used for other content", inputID)
}

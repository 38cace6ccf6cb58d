package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/tracing/tracecontext"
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
	mediaType := cmp.Or(f.MediaType, http.DetectContentType(f.Data))
	return events.Attachment{Name: f.Name, MediaType: mediaType, Blob: events.BlobOf(f.Data)}
}

func (s *Session) prompt(ctx context.Context, in Input, until recovery.Stage) (events.Receipt, error) {
	kind := cmp.Or(in.Kind, events.KindSubmit)
	if kind != events.KindSubmit && kind != events.KindSteer && kind != events.KindCompress {
		return events.Receipt{}, events.ErrInvalid.With("%q is not a kind of prompt", kind)
	}
	p := &events.Prompt{Text: in.Text, Literal: in.Literal}
	p.Attachments = append(p.Attachments, in.Attachments...)
	for _, f := range in.Files {
		p.Attachments = append(p.Attachments, f.attachment())
	}
	c := events.Command{Kind: kind, InputID: in.ID, Prompt: p, Yes: in.Yes, ReplyTo: in.ReplyTo}
	return s.send(ctx, c, in.Files, recovery.Until(until))
}

// send is the one way in for every command.
func (s *Session) send(
	ctx context.Context, c events.Command, files []File, goal recovery.Goal,
) (events.Receipt, error) {
	if c.InputID == "" {
		c.InputID = NewID()
	}
	if err := s.client.options.Limits.check(c); err != nil {
		return events.Receipt{}, err
	}
	c.By = s.client.by
	c.Sent = time.Now().UTC()
	c.Hash = c.ContentHash()
	c.Trace = tracecontext.From(ctx)
	r, err := s.store(ctx, c, files, goal)
	if errors.Is(err, events.ErrStoreFull) {
		// A retry needs no room if the first try was stored.
		if first, readErr := s.link.receipt(ctx, c.InputID, goal.Need); readErr == nil {
			r = first
			err = nil
		}
	}
	if r.Hash != "" && r.Hash != c.Hash {
		return r, conflict(c.InputID)
	}
	return r, err
}

// store uploads a command's files before the command, which may run at once.
func (s *Session) store(
	ctx context.Context, c events.Command, files []File, goal recovery.Goal,
) (events.Receipt, error) {
	for _, f := range files {
		_, err := s.link.upload(ctx, f.Data)
		if errors.Is(err, events.ErrDeleted) {
			break // the refusal is in the receipt, as for any command
		}
		if err != nil {
			return events.Receipt{}, err
		}
	}
	return s.link.send(ctx, c, goal)
}

func conflict(inputID string) error {
	return events.ErrConflict.With("admission_conflict: the input id %q was already used for other content", inputID)
}

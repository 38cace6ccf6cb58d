package web

import (
	"cmp"
	"errors"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/transport/wire"
)

func (c *call) open() error {
	var in wire.Open
	if err := c.decode(&in); err != nil {
		return err
	}
	// Edges find their sessions by key, so nobody may take one of theirs in advance.
	if by := c.as.Principal(); in.Key != "" && by.Role != events.Admin {
		in.Key = "user:" + by.Identity() + ":" + in.Key
	}
	return c.summary(c.as.Open(c.ctx, events.Spec{
		Name:       in.Name,
		Key:        in.Key,
		Agent:      in.Agent,
		Workspace:  in.Workspace,
		Pool:       in.Pool,
		OnLost:     in.OnLost,
		OwnFolder:  in.OwnFolder,
		Unattended: in.Unattended,
		Isolation:  in.Isolation,
		Base:       in.Base,
		Runner:     in.Runner,
	}))
}

func (c *call) lookup() error {
	review, err := c.flag("review", false)
	switch {
	case err != nil:
		return err
	case review:
		return c.summary(c.as.Review(c.ctx, c.query("session")))
	}
	return c.summary(c.as.Session(c.ctx, c.query("session")))
}

func (c *call) fork() error {
	var in wire.Fork
	if err := c.decode(&in); err != nil {
		return err
	}
	return c.summary(c.session.ForkAt(c.ctx, in.InputID, in.Name, in.Turn))
}

func (c *call) summary(s *client.Session, err error) error {
	if err != nil {
		return err
	}
	return c.ok(s.Summary())
}

func (c *call) list() error {
	limit, badLimit := c.number("limit", 0)
	waiting, badFlag := c.flag("waiting", false)
	if err := cmp.Or(badLimit, badFlag); err != nil {
		return err
	}
	q := client.Query{
		Cursor:       c.query("cursor"),
		Limit:        limit,
		OnlyArchived: c.query("archived") == "only",
		Waiting:      waiting,
		Workspace:    c.query("workspace"),
		Search:       c.query("search"),
	}
	if !q.OnlyArchived {
		q.Archived, badFlag = c.flag("archived", false)
	}
	if badFlag != nil {
		return events.ErrInvalid.With("archived must be true, false or only")
	}
	if text := c.query("before"); text != "" && q.Before.UnmarshalText([]byte(text)) != nil {
		return events.ErrInvalid.With("before is %q; write it like 2026-01-31T09:00:00Z", events.Cut(text, 64))
	}
	page, err := c.as.List(c.ctx, q)
	if err != nil {
		return err
	}
	return c.ok(page)
}

// sessionState is the state, and what a script would otherwise have to work out.
type sessionState struct {
	events.State
	Name   string          `json:"name,omitempty"`
	Status events.Activity `json:"status"`
	Gates  []events.Gate   `json:"gates"`
	Unread bool            `json:"unread"`
}

func (c *call) state() error {
	brief, err := c.flag("brief", false)
	if err != nil {
		return err
	}
	state, err := c.session.Brief(brief).State(c.ctx)
	if err != nil {
		return err
	}
	unread, err := c.unread(state.Summary())
	if err != nil {
		return err
	}
	return c.ok(sessionState{
		State: *state, Name: state.Spec.Name, Status: state.Activity(),
		Gates: append([]events.Gate{}, state.Gates...), Unread: unread,
	})
}

func (c *call) readHistory() (client.History, error) {
	limit, err := c.number("limit", 20)
	if err != nil {
		return client.History{}, err
	}
	return c.session.History(c.ctx, c.query("cursor"), limit)
}

func (c *call) upload() error {
	limit := c.as.Limits().AttachmentBytes
	data, err := c.body(limit, 1, events.ErrTooLarge.With("the attachment is past the limit of %d bytes (limits.attachment)", limit))
	if err != nil {
		return err
	}
	file := client.File{Name: c.query("name"), MediaType: c.r.Header.Get("Content-Type"), Data: data}
	if file.MediaType == string(octets) || file.MediaType == "application/x-www-form-urlencoded" {
		file.MediaType = "" // a tool's default says nothing about the file
	}
	stored, err := c.session.Upload(c.ctx, file)
	if err != nil {
		return err
	}
	return c.ok(stored)
}

var (
	sha256Hex = lazy.Regexp("^[0-9a-f]{64}$")
	// pictures cannot hold script. Anything else, SVG included, is only ever downloaded.
	pictures = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
)

func (c *call) blob() error {
	size, err := c.number("size", -1)
	if err != nil || size < 0 || !sha256Hex().MatchString(c.r.PathValue("sha256")) {
		return events.ErrInvalid.With("a blob is named by its SHA-256 in lower-case hex, and ?size= its length")
	}
	err = c.sendBlob(events.Blob{SHA256: c.r.PathValue("sha256"), Size: size})
	if errors.Is(err, events.ErrCorrupt) {
		return events.ErrNotFound.With("no stored bytes have that hash and that size")
	}
	return err
}

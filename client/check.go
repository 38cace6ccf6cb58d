package client

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

func checkSpec(spec events.Spec) error {
	keys := map[string]string{
		"session's name": spec.Name,
		"session's key":  spec.Key,
		"agent's name":   spec.Agent,
		"base branch":    spec.Base,
	}
	keys["runner's name"] = spec.Runner
	for what, value := range keys {
		if err := events.CheckKey(what, value); err != nil && value != "" {
			return err
		}
	}
	switch {
	case len(spec.Workspace) > 4096 || !utf8.ValidString(spec.Workspace):
		return events.ErrWorkspace.With("the workspace is not a path of up to 4096 bytes of UTF-8")
	case spec.OnLost != "" && spec.OnLost != events.OnLostDiscard && spec.OnLost != events.OnLostContinue:
		return events.ErrInvalid.With("%q is not a policy for lost turns; choose discard or continue", spec.OnLost)
	case spec.Isolation != "" && spec.Isolation != events.IsolationNone && spec.Isolation != events.IsolationWorktree:
		return events.ErrInvalid.With("%q is not a kind of isolation; choose none or worktree",
			events.Cut(string(spec.Isolation), 64))
	case spec.Base != "" && spec.Isolation == events.IsolationNone:
		return events.ErrInvalid.With("a base branch is for a session with a worktree")
	}
	return nil
}

// check refuses a command that is not worth storing. Its input id stays unused.
func (l Limits) check(c events.Command) error {
	if err := events.CheckKey("input id", c.InputID); err != nil {
		return err
	}
	if c.Change != nil && c.Change.Budget != nil {
		if cost := c.Change.Budget.Cost; math.IsNaN(cost) || math.IsInf(cost, 0) {
			return events.ErrInvalid.With("the budget's cost is not a number")
		}
	}
	p := c.Prompt
	if p == nil {
		return nil
	}
	switch {
	case len(p.Text) > l.PromptBytes:
		return events.ErrTooLarge.With("the prompt is %d bytes; the limit is %d (limits.prompt)",
			len(p.Text), l.PromptBytes)
	case !utf8.ValidString(p.Text):
		return events.ErrInvalid.With("the prompt is not UTF-8 text; send other data as an attachment")
	case p.Whole != nil:
		return events.ErrInvalid.With("the prompt is an abridged one; send the whole of it")
	case strings.TrimSpace(p.Text) == "" && len(p.Attachments) == 0 && c.Kind != events.KindCompress:
		return events.ErrInvalid.With("the prompt is empty")
	}
	return l.checkFiles(p.Attachments)
}

func (l Limits) checkFiles(files []events.Attachment) error {
	if len(files) > l.Attachments {
		return events.ErrTooLarge.With("the prompt has %d attachments; the limit is %d (limits.attachments)",
			len(files), l.Attachments)
	}
	for _, f := range files {
		if f.Blob.Size > l.AttachmentBytes {
			return events.ErrTooLarge.With("the attachment %q is %d bytes; the limit is %d (limits.attachment)",
				f.Name, f.Blob.Size, l.AttachmentBytes)
		}
		if len(f.Name)+len(f.MediaType) > 2*events.MaxKeyBytes {
			return events.ErrTooLarge.With("an attachment's name and type may take %d bytes", 2*events.MaxKeyBytes)
		}
	}
	return nil
}

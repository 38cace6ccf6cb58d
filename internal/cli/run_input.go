package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// input reads the prompt and its files, and refuses what is past a limit before a session is made for it.
func (f *runFlags) input(t *target, args []string) (in client.Input, err error) {
	limits := t.Limits()
	in = client.Input{ID: f.id, Text: strings.Join(args, " ")}
	if f.steer {
		in.Kind = events.KindSteer
	}
	if err := events.CheckKey("input id", f.id); err != nil {
		return in, err
	}
	if len(f.attach) > limits.Attachments {
		return in, events.ErrTooLarge.With("the prompt has %d attachments; the limit is %d (limits.attachments)",
			len(f.attach), limits.Attachments)
	}
	for _, path := range f.attach {
		file, err := readAttachment(path, limits.AttachmentBytes)
		if err != nil {
			return in, err
		}
		in.Files = append(in.Files, file)
	}
	if in.Text == "-" {
		in.Text, err = readPrompt(t.app.in, limits.PromptBytes)
	}
	switch {
	case err != nil:
		return in, err
	case len(in.Text) > limits.PromptBytes:
		return in, events.ErrTooLarge.With("the prompt is %d bytes; the limit is %d (limits.prompt)",
			len(in.Text), limits.PromptBytes)
	case !utf8.ValidString(in.Text):
		return in, events.ErrInvalid.With("the prompt is not UTF-8 text; send other data with --attach")
	case strings.TrimSpace(in.Text) == "" && len(in.Files) == 0:
		return in, events.ErrInvalid.With("the prompt is empty")
	}
	return in, nil
}

func readPrompt(r io.Reader, limit int) (string, error) {
	// UTF-16 with CRLF may take four bytes for each that is kept.
	most := 4*limit + 2
	data, err := io.ReadAll(io.LimitReader(r, int64(most)+1))
	if err != nil {
		return "", fmt.Errorf("reading standard input: %w", err)
	}
	if len(data) > most {
		return "", events.ErrTooLarge.With("the prompt is over %d bytes, which is the limit (limits.prompt)", limit)
	}
	text, err := plain.Decode(data)
	if err != nil {
		return "", events.ErrInvalid.With("standard input: %v, or send it with --attach", err)
	}
	return plain.Newlines(text), nil
}

func readAttachment(path string, limit int) (client.File, error) {
	data, err := readAtMost(path, limit)
	if err != nil {
		return client.File{}, usageError("--attach: %v", err)
	}
	if len(data) > limit {
		return client.File{}, events.ErrTooLarge.With(
			"the attachment %q is over %d bytes, which is the limit (limits.attachment)", path, limit)
	}
	return client.File{Name: filepath.Base(path), Data: data}, nil
}

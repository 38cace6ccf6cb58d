package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/attached"
	"github.com/belay/belay/internal/plain"
)

const (
	// inlineText is how much of a prompt its text files may take, all together.
	inlineText = 64 << 10
	// earlierFiles is how many of the latest attachments a primed agent is given.
	earlierFiles = 20
)

// imageTypes are those that every vendor's models take.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// attachments returns a block for each file: the file itself if the agent takes
// it so, and otherwise its path. No file goes as a blob, whatever the agent
// advertises: Claude Code drops most, and Codex pastes them in as base64.
func (a *agent) attachments(ctx context.Context, files []events.Attachment) ([]object, error) {
	var blocks []object
	room := inlineText
	for _, file := range files {
		file.Name = cmp.Or(file.Name, "attachment")
		data, err := a.launch.Host.Load(ctx, file.Blob)
		if err != nil {
			return nil, fmt.Errorf("reading the attachment %q: %w", file.Name, err)
		}
		block := a.media(file, data)
		if block == nil && len(data) <= room {
			block = a.textFile(file, data)
			if block != nil {
				room -= len(data)
			}
		}
		if block == nil {
			path, err := attached.Put(a.launch, file, data)
			block = textBlock(a.whereabouts(file, path, err))
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// media goes by an image's bytes, since a model refuses one whose stated type is wrong.
func (a *agent) media(file events.Attachment, data []byte) object {
	can := a.about.AgentCapabilities.PromptCapabilities
	sniffed := http.DetectContentType(data)
	switch {
	case can.Image && slices.Contains(imageTypes, sniffed):
		return object{"type": "image", "mimeType": sniffed, "data": base64.StdEncoding.EncodeToString(data)}
	case can.Audio && strings.HasPrefix(file.MediaType, "audio/"):
		return object{"type": "audio", "mimeType": file.MediaType, "data": base64.StdEncoding.EncodeToString(data)}
	}
	return nil
}

func (a *agent) textFile(file events.Attachment, data []byte) object {
	text, err := plain.Decode(data)
	switch {
	case err != nil, bytes.HasPrefix(data, []byte("%PDF-")): // A PDF may be all ASCII.
		return nil
	case a.about.AgentCapabilities.PromptCapabilities.EmbeddedContext:
		uri := "attachment:///" + url.PathEscape(file.Name)
		return object{"type": "resource", "resource": object{"uri": uri, "mimeType": file.MediaType, "text": text}}
	}
	return textBlock(fmt.Sprintf("The attachment %q holds:\n%s", file.Name, text))
}

// whereabouts tells the agent where a file is. If it could not be put anywhere,
// the people watching are told too.
func (a *agent) whereabouts(file events.Attachment, path string, err error) string {
	if err == nil {
		return attached.Note(file, path)
	}
	note := fmt.Sprintf("The attachment %q was left out, because it cannot be put in the workspace: %v.",
		file.Name, err)
	a.notice("attachment_skipped", "%s", note)
	return note
}

// earlierAttachments follows a transcript, which only names its files. A fork has
// no copy of them yet, and nor has a session that has moved.
func (a *agent) earlierAttachments(ctx context.Context, history []events.Turn) []object {
	var files []events.Attachment
	for _, turn := range history {
		files = append(files, turn.Admission.Prompt.Attachments...)
		for _, part := range turn.Parts {
			if part.Steer != nil {
				files = append(files, part.Steer.Prompt.Attachments...)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	lines := []string{"Copies of the files that were attached in those turns:"}
	for _, file := range files[max(len(files)-earlierFiles, 0):] {
		path, err := attached.Restore(ctx, a.launch, file)
		lines = append(lines, a.whereabouts(file, path, err))
	}
	return []object{textBlock(strings.Join(lines, "\n") + "\n")}
}

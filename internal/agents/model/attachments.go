package model

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/attached"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/plain"
)

const maxTextFile = 256 << 10

// unread is the kind of a block that stands for an attachment until that is
// read. Its ID is the attachment's key, and Failed says that no image may be sent.
const unread llm.Kind = -1

// file is an attachment as the model gets it, and what people should know of that.
type file struct {
	block  llm.Block
	notice events.Notice
}

// fillIn replaces the blocks that stand for attachments. It works from the
// newest, and reports whether older images had to be left out.
func (t *turn) fillIn(ctx context.Context, messages []llm.Message, files map[string]events.Attachment) (bool, error) {
	var count, bytes int
	crowded := false
	for _, m := range slices.Backward(messages) {
		for i, b := range slices.Backward(m.Blocks) {
			if b.Kind != unread {
				continue
			}
			a := files[b.ID]
			m.Blocks[i] = llm.Block{Text: fmt.Sprintf("[The attached image %q is no longer shown to you.]", a.Name)}
			hidden := b.Failed || crowded
			if hidden && slices.Contains(imageTypes, a.MediaType) {
				continue
			}
			f, err := t.file(ctx, a, false)
			if err != nil {
				return false, err
			}
			if f.block.Kind == llm.Image && !hidden {
				count++
				bytes += len(f.block.Data)
				crowded = count > maxImages || bytes > maxAllImageBytes
				hidden = crowded
			}
			if f.block.Kind != llm.Image || !hidden {
				m.Blocks[i] = f.block
			}
		}
	}
	return crowded, nil
}

// file reads an attachment once in a turn, and again if it is fresh: newly sent.
func (t *turn) file(ctx context.Context, a events.Attachment, fresh bool) (file, error) {
	if f, ok := t.files[a]; ok && !fresh {
		return f, nil
	}
	data, err := t.host.Load(ctx, a.Blob)
	if err != nil {
		return file{}, fmt.Errorf("cannot read the attachment %q: %w", a.Name, err)
	}
	t.files[a] = t.present(ctx, a, data, fresh)
	return t.files[a], nil
}

// present goes by an attachment's bytes, since servers refuse an image whose stated type is wrong.
func (t *turn) present(ctx context.Context, a events.Attachment, data []byte, fresh bool) file {
	why := "It takes PNG, JPEG, GIF and WebP images, and text up to 256 KiB."
	kind := http.DetectContentType(data)
	if slices.Contains(imageTypes, kind) {
		f, err := t.presentImage(a, data)
		if err == nil {
			return f
		}
		why = fmt.Sprintf("The image cannot be read: %v.", err)
	}
	text, err := plain.Decode(data)
	isText := err == nil && kind != "application/pdf" && !slices.Contains(imageTypes, kind) // Either may be all ASCII.
	reachable := t.toolsOpen(isText)
	limit := maxTextFile
	if reachable {
		limit = min(limit, int(t.window)*bytesPerToken/4)
	}
	switch {
	case isText && len(text) <= limit:
		return file{block: llm.Block{Text: fmt.Sprintf("[The attached file %q]\n%s\n[The end of the file]", a.Name, text)}}
	case reachable:
		return t.place(ctx, a, data, fresh)
	}
	return unshown(a, why+" The agent has no tool that could open the file.")
}

// toolsOpen reports whether any of the agent's tools could open such a file in the workspace.
func (t *turn) toolsOpen(isText bool) bool {
	local := func(server events.MCPServer) bool { return server.Transport == "stdio" }
	return slices.Contains(t.Tools, "shell") || slices.ContainsFunc(t.MCP, local) ||
		isText && (slices.Contains(t.Tools, "read") || slices.Contains(t.Tools, "search"))
}

// place puts a file in the workspace. That of an earlier turn is put there only
// if it is missing, as after a fork, since the model may have worked on it.
func (t *turn) place(ctx context.Context, a events.Attachment, data []byte, fresh bool) file {
	var path string
	var err error
	if fresh {
		path, err = attached.Put(t.launch, a, data)
	} else {
		path, err = attached.Restore(ctx, t.launch, a)
	}
	if err != nil {
		return unshown(a, fmt.Sprintf("It cannot be put in the workspace: %v.", err))
	}
	told := fmt.Sprintf("The model is not shown %q, but its tools can open it at %s.", a.Name, path)
	return file{
		block:  llm.Block{Text: attached.Note(a, path)},
		notice: events.Notice{Code: "attachment_placed", Text: told},
	}
}

func (t *turn) presentImage(a events.Attachment, data []byte) (file, error) {
	p, err := t.pictures.fit(a.Blob, data)
	if err != nil {
		return file{}, err
	}
	f := file{block: llm.Block{Kind: llm.Image, MediaType: http.DetectContentType(p.data), Data: p.data}}
	if p.size != p.original {
		f.notice.Code = "image_scaled"
		f.notice.Text = fmt.Sprintf("%q was scaled from %d×%d to %d×%d for the model.",
			a.Name, p.original.X, p.original.Y, p.size.X, p.size.Y)
	}
	return f, nil
}

func unshown(a events.Attachment, why string) file {
	return file{
		block: llm.Block{Text: fmt.Sprintf("[The attached file %q (%s) cannot be shown to you.]",
			a.Name, a.MediaType)},
		notice: events.Notice{Code: "attachments_ignored", Text: fmt.Sprintf("The model was not given %q. %s",
			a.Name, why)},
	}
}

// admit tells people what becomes of new attachments that the model will not see as they are.
func (t *turn) admit(ctx context.Context, prompts ...events.Prompt) error {
	images := false
	for _, prompt := range prompts {
		for _, a := range prompt.Attachments {
			f, err := t.file(ctx, a, true)
			if err != nil {
				return err
			}
			if f.notice.Code != "" {
				t.emit(f.notice)
			}
			images = images || f.block.Kind == llm.Image
		}
	}
	if !images {
		return nil
	}
	_, crowded, err := t.messages(ctx, t.view())
	if crowded {
		t.notice("images_dropped", "The model sees only the newest images: up to %d, and %d MiB in all.",
			maxImages, maxAllImageBytes>>20)
	}
	return err
}

package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// block is any of a prompt's content blocks.
type block struct {
	Type, Text, Data, MimeType, URI, Name string
	Resource                              struct {
		URI, MimeType, Blob string
		Text                *string
	}
}

// input reads a prompt. Files that the editor mentions stay at their place in
// the text, as links. Nothing is fetched.
func (e *editor) input(blocks []block) (in client.Input, err error) {
	var text strings.Builder
	add := func(gap, s string) {
		if before := text.String(); before != "" && s != "" && !strings.ContainsAny(before[len(before)-1:]+s[:1], " \t\n") {
			text.WriteString(gap)
		}
		text.WriteString(s)
	}
	for i, b := range blocks {
		var f client.File
		switch uri := e.cfg.Paths.uriToOwner(cmp.Or(b.URI, b.Resource.URI)); {
		case b.Type == "text":
			add("\n", b.Text)
			continue
		case uri != "" && (b.Type == "resource_link" || b.Type == "image" && b.Data == ""):
			add(" ", link(b.Name, uri))
		case b.Type == "image" || b.Type == "audio":
			f.Name = baseName(uri)
			f.MediaType = b.MimeType
			f.Data, err = decode(b.Data)
			// Models refuse an image whose type is not that of its bytes.
			if sniffed := http.DetectContentType(f.Data); b.Type == "image" && b.MimeType != "image/svg+xml" {
				f.MediaType = sniffed
			}
		case b.Type == "resource" && uri != "":
			add(" ", link("", uri))
			f.Name = baseName(uri)
			f.MediaType = b.Resource.MimeType
			if b.Resource.Text != nil {
				f.Data = []byte(*b.Resource.Text)
				f.MediaType = cmp.Or(f.MediaType, "text/plain")
			} else {
				f.Data, err = decode(b.Resource.Blob)
			}
		default:
			return in, invalid("block %d of the prompt is of the unknown type %q, or lacks its uri",
				i+1, events.Cut(b.Type, 64))
		}
		if err != nil {
			return in, invalid("block %d of the prompt is not base64: %v", i+1, err)
		}
		in.Literal = true
		if len(f.Data) > 0 {
			in.Files = append(in.Files, f)
		}
	}
	in.Text = text.String()
	if limit := e.belay.Limits().Attachments; len(in.Files) > limit {
		return in, events.ErrTooLarge.With("the prompt has %d attachments; the limit is %d (limits.attachments)",
			len(in.Files), limit)
	}
	return in, nil
}

// decode takes base64 with or without padding, or as a data URL.
func decode(data string) ([]byte, error) {
	if strings.HasPrefix(data, "data:") {
		_, data, _ = strings.Cut(data, ",")
	}
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(data, "=\r\n"))
}

func link(name, uri string) string { return fmt.Sprintf("[%s](%s)", cmp.Or(name, baseName(uri)), uri) }

func baseName(uri string) string {
	uri = strings.TrimSuffix(uri, "/")
	return events.Cut(uri[strings.LastIndexByte(uri, '/')+1:], 256)
}

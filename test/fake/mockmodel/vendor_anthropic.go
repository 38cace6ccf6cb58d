package mockmodel

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif" // These register their formats.
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"regexp"

	"github.com/tidwall/gjson"
)

// Claude is Anthropic's own API, with thoughts bound to their conversation.
var Claude = Vendor{bindsThoughts: true, Rules: []Rule{claudeSize, boundThoughts, claudeSchemas, claudeImages}}

func claudeSize(r Request) *Refusal {
	if len(r.Body) > 32_000_000 {
		return &Refusal{Status: http.StatusRequestEntityTooLarge, Message: "Request exceeds the maximum size"}
	}
	return nil
}

// signature is that of a thought which follows the request's first n messages.
func (r Request) signature(n int, thought string) string {
	if !r.vendor.bindsThoughts {
		return thoughtSignature
	}
	covered := []any{r.Model, r.Get("system").Value(), r.Get("tools").Value(), thought}
	for _, m := range r.Get("messages").Array()[:n] {
		covered = append(covered, m.Value())
	}
	return thoughtSignature + digest(covered...)
}

func (r Request) sign(reply Reply) string {
	return r.signature(int(r.Get("messages.#").Int()), join(reply.Think))
}

func boundThoughts(r Request) *Refusal {
	for i, m := range r.Get("messages").Array() {
		for j, b := range m.Get("content").Array() {
			if b.Get("type").Str == "thinking" && b.Get("signature").Str != r.signature(i, b.Get("thinking").Str) {
				return badRequest("messages.%d.content.%d: Invalid `signature` in `thinking` block. "+
					"The block is bound to a different conversation.", i, j)
			}
		}
	}
	return nil
}

var propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func claudeSchemas(r Request) *Refusal {
	for i, tool := range r.Get("tools").Array() {
		schema := tool.Get("input_schema")
		if hasAny(schema, "oneOf", "allOf", "anyOf") {
			return badRequest("tools.%d.custom.input_schema: "+
				"input_schema does not support oneOf, allOf, or anyOf at the top level", i)
		}
		for key := range schema.Get("properties").Map() {
			if !propertyKey.MatchString(key) {
				return badRequest("tools.%d.custom.input_schema.properties: "+
					"Property keys should match pattern '%s'", i, propertyKey)
			}
		}
	}
	return nil
}

func hasAny(value gjson.Result, keys ...string) bool {
	for _, key := range keys {
		if value.Get(key).Exists() {
			return true
		}
	}
	return false
}

func claudeImages(r Request) *Refusal {
	images := r.Get(`messages.#.content.#(type=="image")#.source.data|@flatten`).Array()
	if len(images) > 100 {
		return badRequest("Too much media: 0 document pages + %d images > 100", len(images))
	}
	side := 8000
	if len(images) > 20 {
		side = 2000
	}
	for _, encoded := range images {
		if len(encoded.Str) > 5<<20 {
			return badRequest("image exceeds 5 MB maximum: %d bytes > 5242880 bytes", len(encoded.Str))
		}
		data, err := base64.StdEncoding.DecodeString(encoded.Str)
		if err != nil {
			return badRequest("invalid base64 data")
		}
		size, _, err := image.DecodeConfig(bytes.NewReader(data))
		if err != nil {
			return badRequest("Could not process image")
		}
		if max(size.Width, size.Height) > side {
			return badRequest("At least one of the image dimensions exceed max allowed size: %d pixels", side)
		}
	}
	return nil
}

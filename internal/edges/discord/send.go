package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/chatio"
)

const (
	// nonceLife is less than the "few minutes" for which Discord remembers a nonce.
	nonceLife = time.Minute

	flagNoEmbeds  = 1 << 2
	flagEphemeral = 1 << 6
	flagVoice     = 1 << 13
)

type object = map[string]any

// payload allows no mentions. Without that, on an edit too, every one notifies.
func payload(c chat.Content) object {
	rows := []object{}
	for row := range slices.Chunk(c.Buttons, 5) {
		var buttons []object
		for _, b := range row {
			style := cmp.Or(map[chat.Style]int{chat.Primary: 1, chat.Danger: 4}[b.Style], 2)
			buttons = append(buttons, object{"type": 2, "style": style, "label": b.Label, "custom_id": b.Data})
		}
		rows = append(rows, object{"type": 1, "components": buttons})
	}
	return object{
		"content":          c.Text,
		"components":       rows,
		"flags":            flagNoEmbeds,
		"allowed_mentions": object{"parse": []string{}},
	}
}

func withNonce(body object, once chat.Once) object {
	if once.Key != "" {
		body["nonce"] = once.Key
		body["enforce_nonce"] = true
	}
	return body
}

// Post implements [chat.Platform].
func (p *Platform) Post(ctx context.Context, to chat.Place, once chat.Once, c chat.Content) (string, error) {
	id, err := p.findSent(ctx, to, once, func(m message) bool {
		return strings.TrimSpace(m.Content) == strings.TrimSpace(c.Text)
	})
	if id != "" || err != nil {
		return id, err
	}
	var sent message
	err = p.call(ctx, http.MethodPost, channelPath(to)+"/messages", withNonce(payload(c), once), &sent)
	return sent.ID, err
}

// Edit implements [chat.Platform]. A post wakes an archived thread, but an edit has to ask.
func (p *Platform) Edit(ctx context.Context, in chat.Place, id string, c chat.Content) error {
	path := channelPath(in) + "/messages/" + url.PathEscape(id)
	err := p.call(ctx, http.MethodPatch, path, payload(c), nil)
	if !is(err, threadArchived) {
		return err
	}
	if err := p.call(ctx, http.MethodPatch, channelPath(in), object{"archived": false}, nil); err != nil {
		return err
	}
	return p.call(ctx, http.MethodPatch, path, payload(c), nil)
}

// Upload implements [chat.Platform]. History omits nonces and Discord alters
// names, so the key also goes in the file's description.
func (p *Platform) Upload(ctx context.Context, to chat.Place, once chat.Once, f chat.File) error {
	name := cmp.Or(f.Name, "file")
	mark := "File " + once.Key
	id, err := p.findSent(ctx, to, once, func(m message) bool {
		return len(m.Attachments) == 1 && m.Attachments[0].Description == mark
	})
	if id != "" || err != nil {
		return err
	}
	fields := withNonce(payload(chat.Content{}), once)
	fields["attachments"] = []object{{"id": 0, "filename": name, "description": mark}}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	// Writes to a buffer cannot fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("payload_json", string(encoded))
	part, _ := form.CreateFormFile("files[0]", name)
	_, _ = part.Write(f.Data)
	_ = form.Close()
	err = p.do(ctx, http.MethodPost, channelPath(to)+"/messages", form.FormDataContentType(), body.Bytes(), nil)
	if is(err, missingPermission) { // The place is still good for text.
		return fmt.Errorf("%w: the bot lacks the Attach Files permission", chat.ErrRejected)
	}
	return err
}

// findSent returns the id of the bot's message that an earlier call with this key
// made, if any. It looks only when the nonce may have been forgotten.
func (p *Platform) findSent(
	ctx context.Context, in chat.Place, once chat.Once, matches func(message) bool,
) (string, error) {
	if once.Since.IsZero() || time.Since(once.Since) < nonceLife {
		return "", nil
	}
	me, err := p.whoAmI(ctx)
	if err != nil {
		return "", err
	}
	for after := max(number(once.After), idBefore(once.Since.Add(-chatio.ClockMargin))); ; {
		page, err := p.page(ctx, in, after)
		for _, m := range page {
			after = number(m.ID)
			if m.Author.ID == me.ID && matches(m) {
				return m.ID, nil
			}
		}
		if len(page) < pageSize {
			return "", err
		}
	}
}

// OpenThread implements [chat.Platform]. A thread always hangs under a message
// and takes its id, so opening it twice opens it once.
func (p *Platform) OpenThread(ctx context.Context, chatID, root, title string, once chat.Once) (chat.Place, error) {
	parent := chat.Place{Chat: chatID}
	c, err := p.channel(ctx, chatID)
	if err != nil || c.direct() {
		return parent, err
	}
	title = cmp.Or(strings.Join(strings.Fields(title), " "), "Session")
	if root == "" {
		if root, err = p.Post(ctx, parent, once, chat.Content{Text: renderLine([]markup.Span{{Text: title, Bold: true}})}); err != nil {
			return chat.Place{}, err
		}
	}
	const aWeek = 7 * 24 * 60 // Catching up reads only threads that are not archived.
	err = p.call(ctx, http.MethodPost, channelPath(parent)+"/messages/"+url.PathEscape(root)+"/threads", object{"name": title, "auto_archive_duration": aWeek}, nil)
	switch {
	case err == nil, is(err, threadExists):
		return chat.Place{Chat: chatID, Thread: root}, nil
	case is(err, wrongChannelType, missingPermission, missingAccess, tooManyThreads):
		return parent, nil
	}
	return chat.Place{}, err
}

// Direct implements [chat.Platform].
func (p *Platform) Direct(ctx context.Context, account string) (chat.Place, error) {
	var c channel
	err := p.call(ctx, http.MethodPost, "/users/@me/channels", object{"recipient_id": account}, &c)
	return c.place(), err
}

// Typing implements [chat.Typist]. The sign goes out by itself.
func (p *Platform) Typing(ctx context.Context, in chat.Place, on bool) error {
	if !on {
		return nil
	}
	return p.call(ctx, http.MethodPost, channelPath(in)+"/typing", nil, nil)
}

package telegram

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/belay/belay/chat"
)

const (
	maxPhotoBytes = 10_000_000
	// buttonsPerRow keeps labels readable on a phone.
	buttonsPerRow = 2
)

var noPreview = &models.LinkPreviewOptions{IsDisabled: new(true)}

// Post implements [chat.Platform].
func (p *Platform) Post(ctx context.Context, to chat.Place, _ chat.Once, c chat.Content) (string, error) {
	m, err := p.api.SendMessage(ctx, &bot.SendMessageParams{
		ChatID: to.Chat, MessageThreadID: number(to.Thread),
		Text: c.Text, ParseMode: models.ParseModeHTML, LinkPreviewOptions: noPreview, ReplyMarkup: keyboard(c.Buttons),
	})
	if err != nil {
		return "", p.failure(err)
	}
	return strconv.Itoa(m.ID), nil
}

// Edit implements [chat.Platform].
func (p *Platform) Edit(ctx context.Context, in chat.Place, id string, c chat.Content) error {
	_, err := p.api.EditMessageText(ctx, &bot.EditMessageTextParams{
		ChatID: in.Chat, MessageID: number(id),
		Text: c.Text, ParseMode: models.ParseModeHTML, LinkPreviewOptions: noPreview, ReplyMarkup: keyboard(c.Buttons),
	})
	if says(err, "message is not modified") {
		return nil
	}
	return p.failure(err)
}

// Upload implements [chat.Platform]. An image that Telegram refuses as a photo goes as a document.
func (p *Platform) Upload(ctx context.Context, to chat.Place, _ chat.Once, f chat.File) error {
	upload := func() models.InputFile {
		return &models.InputFileUpload{Filename: f.Name, Data: bytes.NewReader(f.Data)}
	}
	if (f.MediaType == "image/png" || f.MediaType == "image/jpeg") && len(f.Data) <= maxPhotoBytes {
		_, err := p.api.SendPhoto(ctx, &bot.SendPhotoParams{
			ChatID:          to.Chat,
			MessageThreadID: number(to.Thread),
			Photo:           upload(),
		})
		err = p.failure(err)
		if !errors.Is(err, chat.ErrRejected) {
			return err
		}
	}
	_, err := p.api.SendDocument(ctx, &bot.SendDocumentParams{
		ChatID:          to.Chat,
		MessageThreadID: number(to.Thread),
		Document:        upload(),
	})
	return p.failure(err)
}

// OpenThread implements [chat.Platform]. A topic stands by itself, never under a message.
// A private chat has topics too, if they are turned on for the bot.
func (p *Platform) OpenThread(ctx context.Context, chatID, _, title string, _ chat.Once) (chat.Place, error) {
	if strings.TrimSpace(title) == "" {
		title = "Session"
	}
	topic, err := p.api.CreateForumTopic(ctx, &bot.CreateForumTopicParams{ChatID: chatID, Name: title})
	switch {
	case says(err, "not a forum", "not a supergroup", "not enough rights"):
		return chat.Place{Chat: chatID}, nil
	case err != nil:
		return chat.Place{}, p.failure(err)
	}
	return chat.Place{Chat: chatID, Thread: strconv.Itoa(topic.MessageThreadID)}, nil
}

// Direct implements [chat.Platform]. A private chat has its user's id.
func (p *Platform) Direct(_ context.Context, account string) (chat.Place, error) {
	return chat.Place{Chat: account}, nil
}

// Typing implements [chat.Typist]. The sign goes out by itself.
func (p *Platform) Typing(ctx context.Context, in chat.Place, on bool) error {
	if !on {
		return nil
	}
	_, err := p.api.SendChatAction(ctx, &bot.SendChatActionParams{
		ChatID:          in.Chat,
		MessageThreadID: number(in.Thread),
		Action:          models.ChatActionTyping,
	})
	return p.failure(err)
}

// keyboard is nil for no buttons, which in an edit removes them.
func keyboard(buttons []chat.Button) models.ReplyMarkup {
	if len(buttons) == 0 {
		return nil
	}
	var keys []models.InlineKeyboardButton
	for _, b := range buttons {
		keys = append(keys, models.InlineKeyboardButton{Text: b.Label, CallbackData: b.Data, Style: string(b.Style)})
	}
	return &models.InlineKeyboardMarkup{InlineKeyboard: slices.Collect(slices.Chunk(keys, buttonsPerRow))}
}

// number is zero, which the API takes for none, for an empty id.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

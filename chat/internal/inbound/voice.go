package inbound

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

const (
	transcribeTimeout = 2 * time.Minute
	transcribeTries   = 3
)

func isVoice(a chat.Attachment) bool { return a.Voice }

// transcribe puts the words of a message's voice notes in their place, and plans to show them back.
// It returns those of the sender's own, which follow what they typed.
func (r *reading) transcribe(ctx context.Context) (spoken string, err error) {
	switch {
	case !slices.ContainsFunc(files(r.msg), isVoice):
		return "", nil
	case r.options.Transcribe == nil || !r.storable(r.msg):
		r.job.say(words.Warning("Voice notes are not turned into text here, so the agent gets only the recording, " +
			"which most agents cannot hear. An admin can set up `[transcribe]`"))
		return "", nil
	case !r.job.By.Role.AtLeast(events.Driver):
		return "", events.ErrForbidden.With("sending a voice note needs the driver role")
	}
	r.msg.Quotes = slices.Clone(r.msg.Quotes)
	for i := range r.msg.Quotes {
		q := &r.msg.Quotes[i]
		heard, err := r.hear(ctx, &q.Attachments)
		if err != nil {
			return "", err
		}
		q.Text = strings.TrimSpace(q.Text + "\n" + heard)
	}
	if spoken, err = r.hear(ctx, &r.msg.Attachments); err != nil {
		return "", err
	}
	return spoken, r.refuseSpokenAnswer(ctx, spoken)
}

// hear takes the voice notes out of a list of files, and returns their words.
func (r *reading) hear(ctx context.Context, list *[]chat.Attachment) (string, error) {
	var texts []string
	for _, a := range *list {
		if !a.Voice {
			continue
		}
		data, err := r.download(ctx, a)
		if err != nil {
			return "", err
		}
		text, err := r.recognise(ctx, chat.File{Name: a.Name, MediaType: a.MediaType, Data: data})
		if err != nil {
			return "", err
		}
		shown, _ := describe.Clip(text, 100, 6<<10)
		r.job.say("🎙️ " + words.Literal(shown))
		texts = append(texts, text)
	}
	*list = slices.DeleteFunc(slices.Clone(*list), isVoice)
	return strings.Join(texts, "\n"), nil
}

// recognise gives up after a few tries, since later messages in the place wait behind this one.
func (r *reading) recognise(ctx context.Context, recording chat.File) (string, error) {
	backoff := send.NewBackoff()
	for try := 1; ; try++ {
		limited, cancel := context.WithTimeout(ctx, transcribeTimeout)
		text, err := r.options.Transcribe(limited, recording)
		cancel()
		text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err == nil && text == "":
			return "", events.ErrInvalid.With("no words were heard in the voice note, so nothing was sent to the agent")
		case err == nil:
			return text, nil
		case try == transcribeTries || errors.Is(err, chat.ErrRejected) || limited.Err() == context.DeadlineExceeded:
			r.log.Warn("cannot transcribe a voice note", "error", err)
			return "", events.ErrInvalid.With("the voice note could not be turned into text, so nothing was sent to the agent: %v", err)
		}
		if err := backoff.Wait(ctx); err != nil {
			return "", err
		}
	}
}

// refuseSpokenAnswer keeps a transcript from answering a card, since it may have been
// misheard, and from reaching the agent later as a prompt.
func (r *reading) refuseSpokenAnswer(ctx context.Context, spoken string) error {
	cards, err := r.cards(ctx)
	if err != nil {
		return err
	}
	if typed.Read(typed.Text{Words: spoken}, func(string) bool { return false }, r.sort(cards)).Meant() {
		return events.ErrInvalid.With("A voice note cannot answer a request, so that did nothing. Type the answer, or use the card's buttons")
	}
	return nil
}

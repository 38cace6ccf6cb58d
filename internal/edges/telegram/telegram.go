// Package telegram connects the chat engine to Telegram's Bot API.
//
// Sends and types come from go-telegram/bot. Its poller and its webhook handler
// confirm an update before it is handled, so a crash would lose it; the ones here
// confirm only what is stored.
//
// Telegram has no idempotency key and lets a bot read no history, so a send whose
// answer was lost cannot be told from one that failed.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/lazy"
)

// Options say which bot to be.
type Options struct {
	Token string
	// APIURL replaces Telegram's own address.
	APIURL string
	// WebhookURL is the public address at which the Platform is served as an
	// [http.Handler]. Without one, it polls.
	WebhookURL string
	// Pace replaces the default of [chat.Traits.Pace].
	Pace time.Duration
	Log  *slog.Logger
}

// Platform is a Telegram bot.
type Platform struct {
	opts Options
	base string
	http *http.Client
	api  *bot.Bot
	// hooked is set while Listen waits on a webhook.
	hooked atomic.Pointer[listener]
}

var tokenShape = lazy.Regexp(`^[\w-]+:[\w-]+$`)

// New makes a platform. It does not call Telegram.
func New(opts Options) (*Platform, error) {
	// The token becomes part of every address, where another character would change the meaning.
	if !tokenShape().MatchString(opts.Token) {
		return nil, errors.New("the Telegram token should be a number, a colon and letters, as @BotFather gave it")
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	p := &Platform{
		opts: opts,
		base: chatio.BaseURL(opts.APIURL, "https://api.telegram.org", ""),
		http: chatio.NewClient(),
	}
	var err error
	p.api, err = bot.New(opts.Token, bot.WithSkipGetMe(), bot.WithServerURL(p.base), bot.WithHTTPClient(time.Minute, p.http),
		bot.WithErrorsHandler(func(err error) { opts.Log.Debug("the Telegram client failed", "error", p.failure(err)) }))
	return p, err
}

// Traits implements [chat.Platform]. The pace keeps within a group's 20 messages a minute.
func (p *Platform) Traits() chat.Traits {
	return chat.Traits{
		Name:      "telegram",
		Dialect:   Dialect,
		FileBytes: 50_000_000,
		Pace:      cmp.Or(p.opts.Pace, 3*time.Second),
		Typing:    4 * time.Second,
	}
}

// Check tries the token, and describes the bot that it belongs to.
func (p *Platform) Check(ctx context.Context) (string, error) {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return "", err
	}
	if !me.CanReadAllGroupMessages {
		return "@" + me.Username + " (privacy mode is on: in a group it reads only commands and replies, unless it is an admin. " +
			"If you turn it off, remove the bot from each group and add it again)", nil
	}
	return "@" + me.Username, nil
}

func (p *Platform) whoAmI(ctx context.Context) (*models.User, error) {
	me, err := p.api.GetMe(ctx)
	if errors.Is(err, bot.ErrorUnauthorized) || errors.Is(err, bot.ErrorNotFound) {
		return nil, fmt.Errorf("%w: Telegram does not know the token; get it again from @BotFather", chat.ErrRejected)
	}
	return me, p.failure(err)
}

// failure puts an error from the API in the engine's terms, and takes the token out of it.
func (p *Platform) failure(err error) error {
	if limit, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		return &chat.RateLimitError{RetryAfter: time.Duration(max(limit.RetryAfter, 1)) * time.Second}
	}
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		return fmt.Errorf("%w: the group became the supergroup %d", chat.ErrGone, moved.MigrateToChatID)
	}
	switch {
	case says(err, "TOPIC_CLOSED", "rights to send text", "have no rights to send", "CHAT_WRITE_FORBIDDEN", "CHAT_RESTRICTED"):
		err = fmt.Errorf("%w: %w", chat.ErrClosed, err)
	case errors.Is(err, bot.ErrorForbidden), says(err, "chat not found", "thread not found", "TOPIC_DELETED"):
		err = fmt.Errorf("%w: %w", chat.ErrGone, err)
	case says(err, "message to edit not found", "message can't be edited", "MESSAGE_ID_INVALID"):
		err = fmt.Errorf("%w: %w", chat.ErrNoMessage, err)
	case errors.Is(err, bot.ErrorBadRequest), err != nil && strings.Contains(err.Error(), "Request Entity Too Large"):
		err = fmt.Errorf("%w: %w", chat.ErrRejected, err)
	}
	return chatio.Redact(err, p.opts.Token)
}

// says reports whether err is a 400 with one of the phrases, which are all that tells such errors apart.
func says(err error, phrases ...string) bool {
	if !errors.Is(err, bot.ErrorBadRequest) {
		return false
	}
	for _, phrase := range phrases {
		if strings.Contains(err.Error(), phrase) {
			return true
		}
	}
	return false
}

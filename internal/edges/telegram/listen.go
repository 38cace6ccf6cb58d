package telegram

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-telegram/bot"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/retry"
)

const (
	fullBatch      = 100
	pollSeconds    = 30
	maxUpdateBytes = 1 << 20
)

var (
	wantedUpdates = []string{"message", "edited_message", "callback_query"}
	errWebhookSet = errors.New("a webhook is set")
)

// Listen implements [chat.Platform]. Telegram keeps unconfirmed messages for a
// day, so there is nothing else to catch up on.
func (p *Platform) Listen(ctx context.Context, host chat.Host) error {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return err
	}
	l := &listener{p, host, me}
	if p.opts.WebhookURL == "" {
		// A second poller would end the first one's request.
		return host.Lead(ctx, "poller", l.poll)
	}
	p.hooked.Store(l)
	defer p.hooked.Store(nil)
	_, err = p.api.SetWebhook(ctx, &bot.SetWebhookParams{
		URL:            p.opts.WebhookURL,
		SecretToken:    p.webhookSecret(),
		AllowedUpdates: wantedUpdates,
	})
	if err != nil {
		// Not ErrRejected: Telegram also refuses a name that does not resolve yet.
		return fmt.Errorf("set the webhook: %s", p.failure(err).Error())
	}
	host.CatchUp(ctx, l.awaitBacklog)
	return ctx.Err()
}

// longestBacklog is past the longest pause between Telegram's tries of a webhook.
const longestBacklog = 150 * time.Second

// awaitBacklog returns once Telegram has delivered what it kept while no edge answered.
func (l *listener) awaitBacklog(ctx context.Context, _ time.Time) error {
	for began := time.Now(); time.Since(began) < longestBacklog; {
		info, err := l.api.GetWebhookInfo(ctx)
		if err != nil || info.PendingUpdateCount == 0 {
			return l.failure(err)
		}
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// poll confirms a batch, by asking for what follows it, only once all of it is stored.
// An offset is used once and never kept: after an idle week Telegram numbers
// updates afresh, and an old offset would confirm new ones unseen.
func (l *listener) poll(ctx context.Context) error {
	lanes, ctx := chatio.NewLanes(ctx)
	var offset int64
	wait := 0 // until what Telegram has kept is all stored
	for {
		batch, err := l.nextBatch(ctx, offset, wait)
		if errors.Is(err, errWebhookSet) {
			l.opts.Log.Warn("removing the bot's webhook, because this edge is configured to poll")
			if _, err = l.api.DeleteWebhook(ctx, &bot.DeleteWebhookParams{}); err == nil {
				continue
			}
		}
		if err != nil {
			return lanes.Close(chatio.Redact(err, l.opts.Token))
		}
		offset = 0
		for _, u := range batch {
			offset = u.ID + 1
			lanes.Go(func(ctx context.Context) error { return l.handle(ctx, u) }, u.lane())
		}
		if err := lanes.Wait(); err != nil {
			return lanes.Close(err)
		}
		if wait == 0 && len(batch) < fullBatch {
			wait = pollSeconds
			lanes.CatchUp(l.host, func(context.Context, time.Time) error { return nil })
		}
	}
}

// nextBatch asks once more, without waiting or confirming, if the batch ends in what may be
// the comment on a forward. That round trip is about as long as a client takes between the two.
func (l *listener) nextBatch(ctx context.Context, offset int64, wait int) ([]update, error) {
	raw, err := l.getUpdates(ctx, offset, wait)
	if n := len(raw); n > 0 && n < fullBatch && l.decode(raw[n-1]).mayIntroduce() {
		if again, err := l.getUpdates(ctx, 0, 0); err == nil && len(again) > n {
			raw = again
		}
	}
	var batch []update
	for _, u := range raw {
		batch = append(batch, l.decode(u))
	}
	markComments(batch)
	return batch, err
}

func (p *Platform) getUpdates(ctx context.Context, offset int64, waitSeconds int) ([]json.RawMessage, error) {
	body, err := json.Marshal(map[string]any{
		"offset":          offset,
		"timeout":         waitSeconds,
		"allowed_updates": wantedUpdates,
	})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.base+"/bot"+p.opts.Token+"/getUpdates", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := p.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("getUpdates: %w", chatio.WithoutURL(err))
	}
	defer resp.Body.Close()
	var answer struct {
		OK          bool
		Description string
		Result      []json.RawMessage
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
	switch err := json.NewDecoder(resp.Body).Decode(&answer); {
	case err != nil:
		return nil, fmt.Errorf("getUpdates: %s: %w", resp.Status, err)
	case answer.OK:
		return answer.Result, nil
	case answer.Parameters.RetryAfter > 0:
		return nil, &chat.RateLimitError{RetryAfter: time.Duration(answer.Parameters.RetryAfter) * time.Second}
	case resp.StatusCode != http.StatusConflict:
		return nil, fmt.Errorf("getUpdates: %s", answer.Description)
	case strings.Contains(answer.Description, "webhook is active"):
		return nil, errWebhookSet
	default:
		return nil, fmt.Errorf("another program is polling with this bot's token: %s", answer.Description)
	}
}

// webhookSecret derives from the token, so that all copies agree on it with nothing more to configure.
func (p *Platform) webhookSecret() string {
	mac := hmac.New(sha256.New, []byte(p.opts.Token))
	mac.Write([]byte("belay webhook"))
	return hex.EncodeToString(mac.Sum(nil))
}

// ServeHTTP takes an update from Telegram's webhook. It answers 200 only once
// the update is stored; Telegram repeats it after any other answer.
func (p *Platform) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !hmac.Equal([]byte(r.Header.Get("X-Telegram-Bot-Api-Secret-Token")), []byte(p.webhookSecret())) {
		http.Error(w, "the secret token is wrong", http.StatusUnauthorized)
		return
	}
	intake.Trust(r)
	l := p.hooked.Load()
	if l == nil {
		http.Error(w, "the edge is not listening yet", http.StatusServiceUnavailable)
		return
	}
	raw, err := intake.Read(r, maxUpdateBytes, 2)
	if errors.Is(err, intake.ErrBusy) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if err != nil {
		http.Error(w, "the update is cut short or too large", http.StatusBadRequest)
		return
	}
	if err := l.handle(r.Context(), l.decode(raw)); err != nil {
		p.opts.Log.Warn("an update was not stored; Telegram will send it again", "error", err)
		http.Error(w, "the update was not stored", http.StatusServiceUnavailable)
	}
}

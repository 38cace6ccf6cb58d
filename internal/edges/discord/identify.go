package discord

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/retry"
)

// budget is Discord's count of Identifies. It resets the token of a bot that spends them all.
type budget struct {
	Total      int `json:"total"`
	Remaining  int `json:"remaining"`
	ResetAfter int `json:"reset_after"` // milliseconds
}

// wait says how long the next Identify must wait, given the time since the last.
// A tenth of the budget is never spent. Once half is gone, the rest is spread over
// the time left, so a crash loop slows down and never locks the bot out.
func (b budget) wait(sinceLast, gap time.Duration) time.Duration {
	reset := time.Duration(b.ResetAfter) * time.Millisecond
	spare := b.Remaining - b.Total/10
	switch {
	case b.Total > 0 && spare <= 0:
		return max(reset, gap)
	case b.Remaining < b.Total/2:
		gap = max(gap, reset/time.Duration(spare))
	}
	return gap - min(max(sinceLast, 0), gap)
}

// awaitIdentify returns the gateway's address once an Identify is affordable, and
// has stored that one is about to be spent.
func (l *listener) awaitIdentify(ctx context.Context) (string, error) {
	for {
		var gateway struct {
			URL    string `json:"url"`
			Budget budget `json:"session_start_limit"`
		}
		if err := chatio.Patiently(ctx, func() error { return l.call(ctx, http.MethodGet, "/gateway/bot", nil, &gateway) }); err != nil {
			return "", refusedToken(err)
		}
		var wait time.Duration
		err := l.host.Update(ctx, "identified", func(old []byte) ([]byte, error) {
			var last time.Time
			_ = last.UnmarshalText(old) // There is none before the first.
			// A time from a clock that ran ahead must not hold this copy for ever.
			if since := time.Since(last); since < -chatio.ClockMargin {
				last = time.Time{}
			}
			wait = gateway.Budget.wait(time.Since(last), l.opts.IdentifyGap)
			if wait > 0 {
				return nil, &chat.RateLimitError{RetryAfter: wait}
			}
			return time.Now().MarshalText()
		})
		if wait <= 0 {
			if err != nil {
				return "", fmt.Errorf("record an Identify: %w", err)
			}
			return gateway.URL, nil
		}
		if wait > l.opts.IdentifyGap {
			l.opts.Log.Warn("waiting to connect, because the bot has started many sessions today",
				"wait", wait, "remaining", gateway.Budget.Remaining)
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return "", err
		}
	}
}

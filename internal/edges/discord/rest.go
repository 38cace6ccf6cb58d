package discord

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

const (
	userAgent        = "DiscordBot (https://github.com/belay/belay, 1)"
	maxResponseBytes = 16 << 20
)

// Discord's error codes.
const (
	unknownChannel    = 10003
	unknownGuild      = 10004
	unknownMember     = 10007
	unknownMessage    = 10008
	unknownUser       = 10013
	alreadyAnswered   = 40060
	blockedByProxy    = 40333
	missingAccess     = 50001
	cannotMessageUser = 50007
	missingPermission = 50013
	wrongChannelType  = 50024
	invalidRecipient  = 50033
	threadArchived    = 50083
	noMutualGuild     = 50278
	threadExists      = 160004
	threadLocked      = 160005
	tooManyThreads    = 160006
)

// apiError is a refusal. It unwraps to the engine's word for it, if there is one.
type apiError struct {
	Status     int             `json:"-"`
	Code       int             `json:"code"`
	Message    string          `json:"message"`
	Details    json.RawMessage `json:"errors"`
	RetryAfter float64         `json:"retry_after"`
	Global     bool            `json:"global"`
}

func (e *apiError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("Discord answered %d, code %d: %s %s",
		e.Status, e.Code, e.Message, []byte(e.Details)))
}

func (e *apiError) Unwrap() error {
	switch e.Code {
	case unknownChannel, unknownGuild, unknownUser, cannotMessageUser, invalidRecipient, noMutualGuild:
		return chat.ErrGone
	case missingAccess, missingPermission, threadLocked:
		return chat.ErrClosed
	case unknownMessage:
		return chat.ErrNoMessage
	}
	// With no code of Discord's, a 403 or a 404 comes from something in between, and may pass.
	refused := (e.Status == http.StatusForbidden || e.Status == http.StatusNotFound) && e.Code != 0 && e.Code != blockedByProxy
	if refused || e.Status == http.StatusBadRequest || e.Status == http.StatusRequestEntityTooLarge {
		return chat.ErrRejected
	}
	return nil
}

// is reports whether Discord answered with one of the codes.
func is(err error, codes ...int) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, answer.Code)
}

// call sends body, if any, as JSON, and decodes the answer into out, if any.
func (p *Platform) call(ctx context.Context, method, path string, body, out any) error {
	if body == nil {
		return p.do(ctx, method, path, "", nil, out)
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return p.do(ctx, method, path, "application/json", data, out)
}

func (p *Platform) do(ctx context.Context, method, path, contentType string, body []byte, out any) error {
	route := routeOf(method, path)
	if err := p.limits.check(route); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, method, p.base+path, bytes.NewReader(body))
	if err != nil {
		return chatio.WithoutURL(err)
	}
	req.Header.Set("Authorization", "Bot "+p.opts.Token)
	req.Header.Set("User-Agent", userAgent)
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := p.http.Do(req)
	if err != nil {
		return fmt.Errorf("%s: %w", route, chatio.WithoutURL(err)) // An interaction's address holds its token.
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return fmt.Errorf("%s: %w", route, err)
	}
	header := func(name string) float64 {
		n, _ := strconv.ParseFloat(resp.Header.Get(name), 64)
		return n
	}
	if resp.Header.Get("X-RateLimit-Remaining") == "0" {
		p.limits.hold(route, seconds(header("X-RateLimit-Reset-After")))
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		if out == nil {
			return nil
		}
		return json.Unmarshal(data, out)
	}
	answer := &apiError{Status: resp.StatusCode}
	_ = json.Unmarshal(data, answer) // A proxy answers in HTML, which leaves the status.
	if resp.StatusCode != http.StatusTooManyRequests {
		return chatio.Redact(answer, p.opts.Token)
	}
	limit := &chat.RateLimitError{RetryAfter: seconds(answer.RetryAfter), Global: answer.Global}
	if limit.RetryAfter <= 0 {
		limit.RetryAfter = seconds(max(header("Retry-After"), 1))
	}
	if limit.Global {
		route = everyRoute
	}
	p.limits.hold(route, limit.RetryAfter)
	return limit
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

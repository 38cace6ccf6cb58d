package model

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/retry"
)

const (
	maxAttempts = 5
	// maxWait is the longest Retry-After that a turn waits for.
	maxWait = 2 * time.Minute
)

// final is a failure that must not be retried.
type final struct{ error }

// failure is the last error of a call, in words for people.
type failure struct {
	reason *events.Error
	cause  error
}

func (f failure) Error() string   { return f.reason.Message }
func (f failure) Unwrap() []error { return []error{f.reason, f.cause} }

func refusalOf(err error) llm.Error {
	if refusal, ok := errors.AsType[*llm.Error](err); ok {
		return *refusal
	}
	return llm.Error{Status: -1}
}

func transient(err error) bool {
	if _, ok := errors.AsType[final](err); ok {
		return false
	}
	switch status := refusalOf(err).Status; status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return !rejected(err)
	default:
		return status < 0 || status >= 500 && !rejected(err)
	}
}

// spent reports whether the account has no money or allowance left. Anthropic says so with a 400.
func spent(refusal llm.Error) bool {
	return refusal.Status == http.StatusPaymentRequired || noCredit().MatchString(wordsOf(refusal))
}

// rejected reports whether the fault was with what the request held.
func rejected(err error) bool {
	refusal := refusalOf(err)
	said := wordsOf(refusal)
	switch refusal.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return !spent(refusal)
	case http.StatusTooManyRequests: // One request is more than a minute's allowance, so waiting is no use.
		return overAllowance().MatchString(said)
	case http.StatusForbidden:
		return moderated().MatchString(said)
	case http.StatusNotFound, http.StatusInternalServerError: // as OpenRouter, llama.cpp and Ollama refuse
		return unsupported().MatchString(said) && len(knownRemedies(said)) > 0 || tooLong().MatchString(said)
	}
	return false
}

var (
	// unsupported keeps an outage from passing for a refusal because of a word in a model's name.
	unsupported = words(`support|image input|must alternate|unexpected role|requires|item with id`)
	tooLong     = words(`context.(length|size|window|limit)|(prompt|input) is too long|too many tokens|` +
		`input token count.*exceeds|maximum prompt length|reduce the length|request too large for`)
	overAllowance = words(`request too large for`)
	noCredit      = words(`credit balance|api usage limits|insufficient_quota`)
)

func overflowed(err error) bool {
	refusal := refusalOf(err)
	return refusal.Status == http.StatusRequestEntityTooLarge || rejected(err) && tooLong().MatchString(wordsOf(refusal))
}

// describe is an error's text without the key, which a server may repeat.
func (t *turn) describe(err error) string {
	if len(t.Secret) < 8 {
		return err.Error()
	}
	return strings.ReplaceAll(err.Error(), t.Secret, "[key]")
}

// call makes a request until it succeeds or cannot, and accounts for each try.
func (t *turn) call(ctx context.Context, try func() (llm.Reply, error)) (llm.Reply, error) {
	backoff := retry.Backoff{First: time.Second, Max: maxWait}
	for attempt := 1; ; attempt++ {
		// The actor has asked about the budget for a turn's first request.
		t.requests++
		if t.requests > 1 {
			if err := t.host.Afford(ctx); err != nil {
				return llm.Reply{}, err
			}
		}
		reply, err := try()
		t.account(reply.Usage)
		if stop := cmp.Or(t.err, context.Cause(ctx)); stop != nil || err == nil {
			return reply, stop
		}
		said := t.describe(err)
		refusal := refusalOf(err)
		fail := func(code *events.Error, format string, args ...any) (llm.Reply, error) {
			return llm.Reply{}, failure{code.With(format, args...), err}
		}
		switch {
		case refusal.Status == http.StatusUnauthorized:
			return fail(events.ErrAgentLogin, "the model's server refused the agent's api_key: %s", said)
		case spent(refusal):
			return llm.Reply{}, failure{t.usageLimit(refusal, said), err}
		case !transient(err):
			return fail(events.ErrAgentFailed, "the model %s failed: %s", t.model, said)
		case refusal.Status == http.StatusTooManyRequests && (attempt == maxAttempts || refusal.RetryAfter > maxWait):
			return llm.Reply{}, failure{t.usageLimit(refusal, said), err}
		case attempt == maxAttempts:
			return fail(events.ErrAgentFailed, "the model %s failed %d times: %s", t.model, attempt, said)
		case refusal.RetryAfter > maxWait:
			return fail(events.ErrAgentFailed, "the model's server takes no request for %s: %s",
				refusal.RetryAfter.Round(time.Second), said)
		}
		wait := backoff.Next()
		if refusal.RetryAfter > 0 {
			wait = retry.AtLeast(refusal.RetryAfter)
		}
		t.notice("model_retry", "The model failed (%s). Trying again in %s.", said, wait.Round(100*time.Millisecond))
		if err := t.sleep(ctx, wait); err != nil {
			return llm.Reply{}, err
		}
	}
}

func (t *turn) usageLimit(refusal llm.Error, said string) *events.Error {
	limit := events.ErrUsageLimit.With("the model %s has reached a usage limit: %s", t.model, said)
	if refusal.RetryAfter > 0 {
		limit.RetryAt = time.Now().Add(refusal.RetryAfter + time.Second).Truncate(time.Second)
	}
	return limit
}

func (t *turn) account(u llm.Usage) {
	usage := events.Usage{InputTokens: u.Input, OutputTokens: u.Output, CachedTokens: u.CacheRead + u.CacheWrite}
	if usage.Tokens() == 0 {
		return
	}
	t.used = usage.Tokens()
	usage.ContextUsed, usage.ContextSize = t.used, t.window
	t.emit(events.UsageAdded{Usage: usage, Model: t.model, CacheWrites: u.CacheWrite})
}

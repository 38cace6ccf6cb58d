package acp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/lazy"
)

const (
	codeAuthRequired = -32000
	// exitWait is how long an agent that has hung up gets to exit, so that the
	// error can say how it did.
	exitWait = 2 * time.Second
	// tailBytes of the agent's log are kept, and reasonBytes shown.
	tailBytes   = 16 << 10
	reasonBytes = 1 << 10
)

// refusalData has the fields in which agents say more about an error response.
type refusalData struct {
	Details, Message string
	// These name the kind of failure: for Claude Code, Codex and OpenCode.
	ErrorKind      string
	CodexErrorInfo any
	ErrorName      string
}

// loginWords are for an error whose code and fields say nothing. They are whole
// phrases, since any error may mention a key or authentication in passing.
var loginWords = lazy.Regexp(`(?i)\b(invalid|incorrect|missing) (x-)?api[ -]key\b|\bapi key (is )?(missing|invalid|not valid)|` +
	`\bnot logged in\b|\brun /login\b|\bno providers? (found|configured|available)`)

// needsLogin goes by codes and fields first, and by words only where there are none.
func needsLogin(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return false
	}
	var data refusalData
	decodeLeniently(refusal.Data, &data)
	switch {
	case refusal.Code == codeAuthRequired, refusal.Code == 401, data.ErrorName == "ProviderAuthError":
		return true
	case data.ErrorKind != "":
		return data.ErrorKind == "authentication_failed" || data.ErrorKind == "oauth_org_not_allowed"
	case data.CodexErrorInfo != nil:
		return data.CodexErrorInfo == "unauthorized"
	case refusal.Code > 401:
		return false // Gemini CLI passes on the HTTP status. Google answers a bad key with 400.
	}
	return loginWords().MatchString(detail(refusal))
}

// detail is an error response in words. Often its message is only "Internal error".
func detail(refusal *jsonrpc.Error) string {
	var data refusalData
	decodeLeniently(refusal.Data, &data)
	message := unwrapMessage(strings.TrimPrefix(refusal.Message, "Internal error: "))
	more := cmp.Or(data.Details, data.Message)
	if more == "" && data.ErrorKind == "" && data.ErrorName == "" {
		more = string(refusal.Data)
	}
	switch {
	case more == "null" || more == "{}" || strings.Contains(message, more):
		return message
	case message == "Internal error":
		return more
	}
	return message + ": " + more
}

// unwrapMessage takes the sentence from a model server's error body, which agents may pass on whole.
func unwrapMessage(text string) string {
	var body struct{ Error struct{ Message string } }
	decodeLeniently([]byte(text), &body)
	return cmp.Or(body.Error.Message, text)
}

// explain turns a failure into what people read.
func (a *agent) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if coded, ok := errors.AsType[*events.Error](err); ok {
		return coded
	}
	name := a.config.Name
	text := err.Error()
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		text = strings.Replace(text, refusal.Message, detail(refusal), 1)
	}
	text = events.Cut(a.secrets.hide(text), reasonBytes)
	switch {
	case needsLogin(err):
		advice := cmp.Or(a.config.Login, "Log in with the agent's own program, as the user that runs Belay.")
		return events.ErrAgentLogin.With("%s is not logged in (%s). %s", name, text, advice)
	case isUsageLimit(err):
		return a.usageLimit(text)
	case errors.Is(err, jsonrpc.ErrLineTooLong):
		return events.ErrAgentFailed.With("%s sent a message that is too long: %s", name, text)
	case errors.Is(err, io.EOF), errors.Is(err, jsonrpc.ErrNotSent):
		return events.ErrAgentFailed.With("%s %s", name, a.obituary(ctx))
	case errors.Is(err, jsonrpc.ErrClosed) && !errors.Is(context.Cause(a.life), jsonrpc.ErrClosed):
		return a.explain(ctx, context.Cause(a.life))
	}
	return events.ErrAgentFailed.With("%s failed: %s", name, text)
}

func (a *agent) obituary(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, exitWait)
	defer cancel()
	how := "closed its connection"
	select {
	case <-a.process.Done():
		how = fmt.Sprintf("exited (%v)", cmp.Or(a.process.Err(), errors.New("exit status 0")))
	case <-ctx.Done():
	}
	select {
	case <-a.logged:
	case <-ctx.Done():
	}
	// Hide first: a cut could leave half of a secret.
	last := lastBytes(strings.TrimSpace(a.secrets.hide(a.log.String())), reasonBytes)
	if last == "" {
		return how
	}
	return how + ": " + strings.ToValidUTF8(last, "")
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if len(t.data) > 2*tailBytes {
		t.data = bytes.Clone(t.data[len(t.data)-tailBytes:])
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

package push

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/allowlist"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/version"
)

const (
	sendTimeout = 10 * time.Second
	// keepFor is how long a notice is worth sending, and how long a service keeps it for a device that is off.
	keepFor = 24 * time.Hour
)

// ErrRefused says that a push service did not take a test.
var ErrRefused = &events.Error{Code: "push_failed", Message: "the push service did not take the notification"}

// message is what the service worker gets.
type message struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	// URL is the page to open, on the app's own origin.
	URL string `json:"url"`
	// Tag makes it replace an earlier notification, on the device and while it waits at the service.
	Tag string `json:"tag"`
	// Urgent has the service wake a device that is saving its battery.
	Urgent bool `json:"-"`
}

// newHTTPClient follows no redirect: a service has no reason to send one, and its target would be unchecked.
func newHTTPClient(allow allowlist.List) *http.Client {
	return &http.Client{
		Transport: allow.Transport(func(address string) error {
			return ErrNotAllowed.With("the push service's address, %s, is private and not in web.push_allow", address)
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       sendTimeout,
	}
}

// refusal is a service's answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the push service answered %d %s", r.status, http.StatusText(r.status)))
}

// isGone reports whether the service says that the subscription has ended.
func isGone(err error) bool {
	r, _ := errors.AsType[refusal](err)
	return r.status == http.StatusNotFound || r.status == http.StatusGone
}

// isTemporary reports whether the same message might get through later.
func isTemporary(err error) bool {
	if r, answered := errors.AsType[refusal](err); answered {
		return r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError
	}
	_, ours := errors.AsType[*events.Error](err)
	return err != nil && !ours
}

func (n *Notifier) post(ctx context.Context, key *ecdsa.PrivateKey, to subscription, m message) error {
	request, err := n.newRequest(ctx, key, to, m)
	if err != nil {
		return err
	}
	response, err := n.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the address, which is a secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 16<<10)) // so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // without one, the backoff will do
	return refusal{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

// newRequest checks the address again, since the operator's list may have changed.
func (n *Notifier) newRequest(
	ctx context.Context, key *ecdsa.PrivateKey, to subscription, m message,
) (*http.Request, error) {
	endpoint, err := n.checkEndpoint(to.Endpoint)
	if err != nil {
		return nil, err
	}
	browser, auth, err := to.Keys.decode()
	if err != nil {
		return nil, err
	}
	body, err := encrypt(plain.JSON(m), browser, auth)
	if err != nil {
		return nil, err
	}
	signed, err := authorization(key, endpoint, n.contact)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	h := request.Header
	h.Set("Authorization", signed)
	h.Set("Content-Encoding", "aes128gcm")
	h.Set("Content-Type", "application/octet-stream")
	h.Set("TTL", strconv.Itoa(int(keepFor.Seconds())))
	h.Set("Topic", events.Digest([]byte(to.Keys.Auth + m.Tag))[:32]) // it tells the service nothing
	h.Set("User-Agent", "Belay/"+version.String())
	if m.Urgent {
		h.Set("Urgency", "high")
	}
	return request, nil
}

// conclude acts on how the last attempt for a subscription went.
func (n *Notifier) conclude(ctx context.Context, to stored, result error) error {
	switch {
	case result == nil:
		n.sent.WithLabelValues("sent").Inc()
		return n.noteProblem(ctx, to, "")
	case isGone(result):
		n.sent.WithLabelValues("gone").Inc()
		n.log.Info("a browser's push subscription has ended", "user", to.Value.User, "token", to.Value.Token)
		return n.drop(ctx, to)
	}
	n.sent.WithLabelValues("failed").Inc()
	n.log.Warn("gave up on a notification", "user", to.Value.User, "token", to.Value.Token, "error", result)
	return n.noteProblem(ctx, to, events.Cut(result.Error(), 300))
}

// Test sends a token's subscription a notification, once, and says what became of it.
func (n *Notifier) Test(ctx context.Context, token string) error {
	own, err := n.ofToken(ctx, token)
	if err != nil {
		return err
	}
	if len(own) == 0 {
		return events.ErrNotFound.With("this sign-in has no push subscription")
	}
	key, err := n.signingKey(ctx)
	if err != nil {
		return err
	}
	m := message{Title: "Belay", Body: "Notifications reach this device.", URL: "/#/notifications", Tag: "test"}
	m.Urgent = true
	result := n.post(ctx, key, own[0].Value, m)
	if err := n.conclude(ctx, own[0], result); err != nil || result == nil {
		return err
	}
	return ErrRefused.Wrap(result)
}

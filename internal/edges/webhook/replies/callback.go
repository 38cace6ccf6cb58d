package replies

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/allowlist"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/schemes"
	"github.com/belay/belay/internal/edges/webhook/templates"
	"github.com/belay/belay/internal/lazy"
)

// maxURL leaves room in a stored target, even if JSON escapes much of it.
const maxURL = 2 << 10

// ErrNotAllowed says that a callback's address is not one that the route may call.
var ErrNotAllowed = &events.Error{
	Code:    "callback_not_allowed",
	Message: "the callback's address is not on the route's allowlist",
}

// callback posts a [Message] with a Standard Webhooks signature.
type callback struct {
	config config.Callback
	url    templates.Template
	// origin is set if the operator wrote the scheme, host and port. It needs no allowlist.
	origin  string
	allow   allowlist.List
	guarded *http.Transport
}

var wholeOrigin = lazy.Regexp(`^[^/]*//[^/?#]+[/?]`)

func newCallback(cfg config.Callback) (Sender, error) {
	allow, err := allowlist.Parse(cfg.Allow)
	if err != nil {
		return nil, fmt.Errorf("callback.allow: %w", err)
	}
	c := &callback{config: cfg, url: templates.Parse(cfg.URL), allow: allow}
	if c.url.Fixed() || wholeOrigin().MatchString(c.url.Prefix()) {
		u, err := allowlist.ParseURL(c.url.Prefix())
		if err != nil {
			return nil, fmt.Errorf("callback.url %w", err)
		}
		c.origin = allowlist.Origin(u)
	} else if len(c.allow) == 0 {
		return nil, errors.New(`callback.url takes its host from the payload, so it needs a list like allow = ["https://example.com/replies"]`)
	}
	c.guarded = allow.Transport(func(address string) error {
		return ErrNotAllowed.With(
			"the callback's host is at the private address %s, which is not in the route's callback.allow", address)
	})
	return c, nil
}

func (c *callback) Aim(p payloads.Payload, t Target) (_ Target, err error) {
	if c.url.Fixed() {
		return t, nil
	}
	t.URL, err = c.url.Strict(p, func(value string) string {
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	})
	switch {
	case err != nil:
		return t, err
	case len(t.URL) > maxURL:
		return t, events.ErrTooLarge.With("the callback's address is %d bytes; the limit is %d", len(t.URL), maxURL)
	}
	_, err = c.check(t.URL)
	return t, err
}

// check returns the transport for an address that may be called.
func (c *callback) check(address string) (http.RoundTripper, error) {
	u, err := allowlist.ParseURL(address)
	switch {
	case err != nil:
		return nil, ErrNotAllowed.With("the callback's address %v", err)
	case allowlist.Origin(u) == c.origin:
		return http.DefaultTransport, nil
	case !c.allow.Admits(u):
		return nil, ErrNotAllowed.With("the callback's address, at %s, is not in the route's callback.allow",
			events.Cut(allowlist.Origin(u), 200))
	}
	return c.guarded, nil
}

// RoundTrip checks every request, and so every redirect.
func (c *callback) RoundTrip(r *http.Request) (*http.Response, error) {
	transport, err := c.check(r.URL.String())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Del("Referer") // the last address may hold a token
	return transport.RoundTrip(r)
}

func (c *callback) Describe(t Target) string {
	return "callback to " + cmp.Or(t.URL, c.origin, c.config.URL)
}

func (c *callback) Ready() error {
	_, err := c.signer()
	return err
}

func (c *callback) signer() (*standardwebhooks.Webhook, error) {
	secret, err := c.config.Secret.Resolve()
	if err != nil {
		return nil, err
	}
	key, err := schemes.StandardKey(secret)
	if err != nil {
		return nil, fmt.Errorf("callback.secret: %w", err)
	}
	return standardwebhooks.NewWebhookRaw(key)
}

func (c *callback) retryFor() time.Duration { return cmp.Or(c.config.RetryFor.Std(), defaultRetryFor) }

func (c *callback) send(ctx context.Context, t Target, m Message) error {
	if t.Repo != "" || t.URL == "" && !c.url.Fixed() {
		return errSettingsChanged
	}
	signer, err := c.signer()
	if err != nil {
		return err
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(m.ID, now, body)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(t.URL, c.url.Prefix()), bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set(standardwebhooks.HeaderWebhookID, m.ID)
	r.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	err = do(&http.Client{Transport: c, CheckRedirect: keepsMethod}, r, nil)
	if errors.Is(err, ErrNotAllowed) {
		return permanentError{err}
	}
	return err
}

// Package chatio holds what the chat transports share:
// HTTP that keeps tokens out of errors, ordered hand-over to the engine, and a small cache.
package chatio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/chat"
)

// ClockMargin is how far a platform's clock may differ from this machine's.
const ClockMargin = time.Minute

// NewClient returns a client with connections of its own. Its timeout outlasts
// a long poll and a large upload.
func NewClient() *http.Client {
	return &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		ResponseHeaderTimeout: 45 * time.Second, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16,
	}}
}

// BaseURL returns the root of an API, with no final slash: the configured
// address, or else host. An address with no path gets path.
func BaseURL(configured, host, path string) string {
	if configured != "" {
		host = strings.TrimRight(configured, "/")
	}
	if u, err := url.Parse(host); err == nil && u.Path != "" {
		return host
	}
	return host + path
}

// Trusted reports whether address is on the API's own origin, or is HTTPS in one of the domains.
func Trusted(address, base string, domains ...string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	if strings.HasPrefix(base+"/", u.Scheme+"://"+u.Host+"/") {
		return true
	}
	for _, domain := range domains {
		if u.Scheme == "https" && strings.HasSuffix("."+u.Host, "."+domain) {
			return true
		}
	}
	return false
}

// Download fetches a file. It follows no redirect: one leads to a sign-in page
// rather than to the file, or to a host that nobody vouched for. Its errors omit
// the address, which may hold a token or a signature.
func Download(ctx context.Context, client *http.Client, address, authorization string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: the file's address is malformed", chat.ErrRejected)
	}
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := direct.Do(req)
	if err != nil {
		return nil, fmt.Errorf("download a file: %w", WithoutURL(err))
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	resp.Body.Close()
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("download a file: %s", resp.Status)
	}
	return nil, fmt.Errorf("%w: the bot may not download the file (%s)", chat.ErrRejected, resp.Status)
}

// WithoutURL returns the cause of an HTTP client's error, which names no address.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Redact returns an error that matches what err does, and whose text holds none of the secrets.
func Redact(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "[token]", url.QueryEscape(secret), "[token]").Replace(text)
		}
	}
	return redacted{text, err}
}

type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }

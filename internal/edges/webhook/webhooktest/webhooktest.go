// Package webhooktest has the two ends of a webhook, for tests: a sender, and a
// receiver that checks each callback with the Standard Webhooks library.
package webhooktest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/replies"
	"github.com/belay/belay/test/rig/harness"
)

const (
	// Token is the secret of a [Route], which [Post] sends.
	Token = "route-token"
	// Secret is what a [Receiver] expects callbacks to be signed with.
	Secret = "whsec_Y2FsbGJhY2sgc2VjcmV0IGZvciB0ZXN0cw=="
)

// Route begins the configuration of a bearer route whose prompt is the field text.
func Route(name string) string {
	return fmt.Sprintf("\n[routes.%s]\nscheme = \"bearer\"\nsecret = %q\nprompt = \"{text}\"\n", name, Token)
}

// Answer is whatever an edge answered.
type Answer struct {
	events.Receipt
	HTTP      int         `json:"-"`
	Header    http.Header `json:"-"`
	Body      string      `json:"-"`
	URL       string      `json:"receipt_url"`
	Duplicate bool        `json:"duplicate"`
}

// Post sends a body, or with none makes a GET. headers are names and values in turn.
func Post(ctx context.Context, url, body string, headers ...string) (a Answer, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, strings.NewReader(body))
	if err != nil {
		return a, err
	}
	if body != "" {
		r.Method = http.MethodPost
		r.Header = http.Header{"Authorization": {"Bearer " + Token}, "Content-Type": {"application/json"}}
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	a.HTTP = response.StatusCode
	a.Header = response.Header
	a.Body = string(data)
	if err == nil && a.HTTP < 300 {
		err = json.Unmarshal(data, &a)
	}
	return a, err
}

// Callback is a message, and the path that it came to.
type Callback struct {
	replies.Message
	Path string
}

// Receiver takes callbacks, and drops repeats as a real one must.
type Receiver struct {
	URL string
	// Status, unless zero, is the answer to every callback, none of which is then kept.
	Status atomic.Int32
	// Refused counts those.
	Refused atomic.Int32

	t   testing.TB
	mu  sync.Mutex
	got []Callback
}

// NewReceiver listens on loopback until the test ends.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// TOML is a route's callback: to the address in the field reply, which must be on this receiver.
func (r *Receiver) TOML() string {
	return fmt.Sprintf("callback = { url = \"{reply}\", secret = %q, allow = [%q] }\n", Secret, r.URL)
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the edge died while sending
	}
	verifier, _ := standardwebhooks.NewWebhook(Secret) // it is valid
	c := Callback{Path: req.URL.EscapedPath()}
	if err = verifier.Verify(body, req.Header); err == nil {
		err = json.Unmarshal(body, &c.Message)
	}
	if err != nil || c.ID != req.Header.Get("webhook-id") || req.Header.Get("Content-Type") != "application/json" {
		r.t.Errorf("a bad callback: %v: %.300s", err, body)
	}
	if status := r.Status.Load(); status != 0 {
		r.Refused.Add(1)
		w.WriteHeader(int(status))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.got, func(old Callback) bool { return old.ID == c.ID }); i < 0 {
		r.got = append(r.got, c)
	} else if r.got[i] != c {
		r.t.Errorf("a repeat differs: first %+v, then %+v", r.got[i], c)
	}
}

// Got is the callbacks so far, in the order in which each first came.
func (r *Receiver) Got() []Callback {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// Wait is [Receiver.Got] once there are at least n.
func (r *Receiver) Wait(n int) []Callback {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint(n, " callbacks"), func() bool { return len(r.Got()) >= n })
	return r.Got()
}

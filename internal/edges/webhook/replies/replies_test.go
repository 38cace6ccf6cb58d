package replies

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
)

func callbackTo(t *testing.T, address string, allow ...string) *callback {
	t.Helper()
	s, err := newCallback(config.Callback{URL: address, Secret: config.NewSecret("s"), Allow: allow})
	if err != nil {
		t.Fatal(err)
	}
	return s.(*callback)
}

func TestCallbackGoesOnlyWhereAllowed(t *testing.T) {
	var arrived, strayed atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/in", func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	mux.Handle("/moved", http.RedirectHandler("/in", http.StatusTemporaryRedirect))
	mux.Handle("/as-get", http.RedirectHandler("/in", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	good := httptest.NewServer(mux)
	defer good.Close()

	c := callbackTo(t, "{u}", good.URL)
	send := func(c *callback, address string) error {
		return c.send(t.Context(), Target{URL: address}, Message{ID: "m"})
	}
	if err := send(c, good.URL+"/moved"); err != nil {
		t.Error(err)
	}
	if err := send(c, good.URL+"/as-get"); err == nil {
		t.Error("a redirect that drops the body counted as a delivery")
	}
	for _, err := range []error{send(c, other.URL), send(c, good.URL+"/away"), send(callbackTo(t, good.URL+"/away"), "")} {
		if _, final := errors.AsType[permanentError](err); !errors.Is(err, ErrNotAllowed) || !final {
			t.Errorf("got %v", err)
		}
	}
	// As if an allowed name had resolved to the other server.
	address, _ := url.Parse(other.URL)
	if _, err := c.guarded.DialContext(t.Context(), "tcp", address.Host); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("dialling gave %v", err)
	}
	if transport, _ := c.check(good.URL); transport != c.guarded {
		t.Error("an address from a payload is dialled unguarded")
	}
	if arrived.Load() != 1 || strayed.Load() != 0 {
		t.Errorf("%d arrived and %d strayed", arrived.Load(), strayed.Load())
	}
}

func TestRetriesBackOffForADay(t *testing.T) {
	start, down := time.Unix(1e9, 0), errors.New("down")
	var state trouble
	now := start
	for wait := time.Duration(1); wait > 0; now = now.Add(wait) {
		if wait = state.fail(now, start, defaultRetryFor, down); wait > 36*time.Minute || state.Attempts == 1 && wait > 2*time.Second {
			t.Fatalf("wait %d is %s", state.Attempts, wait)
		}
	}
	if now.Sub(start) != defaultRetryFor || state.Attempts > 80 {
		t.Errorf("gave up after %s and %d attempts", now.Sub(start), state.Attempts)
	}
	if state.fail(now, start, defaultRetryFor, down) != 0 {
		t.Error("a reply that waited all that day gets another")
	}
	if wait := state.fail(now, now, defaultRetryFor, statusError{status: 429, retryAfter: time.Minute}); wait != time.Minute {
		t.Errorf("a new reply, told to wait a minute, waits %s", wait)
	}
}

func TestGitHubsRefusals(t *testing.T) {
	reset := strconv.FormatInt(time.Now().Add(20*time.Minute).Unix(), 10)
	for _, c := range []struct {
		status          int
		remaining, body string
		says            string
		least, most     time.Duration
	}{
		{401, "", `{"message":"Bad credentials"}`, "401 Unauthorized: Bad credentials", 1, time.Second},
		{403, "7", `{"message":"Resource not accessible\u001b"}`, `not accessible\x1b`, 1, time.Second},
		{403, "0", `{"message":"API rate limit exceeded"}`, "rate limit", 15 * time.Minute, 21 * time.Minute},
		{422, "7", `{"message":"Validation Failed","errors":[{"message":"Body is too long"},"odd"]}`, "Failed; Body is too long", 0, 0},
		{410, "7", `{"message":"Issues are disabled"}`, "disabled", 0, 0},
		{404, "7", `<html>`, "the token cannot see it", 0, 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Ratelimit-Remaining", c.remaining)
			w.Header().Set("X-Ratelimit-Reset", reset)
			http.Error(w, c.body, c.status)
		}))
		defer server.Close()
		g, err := newGitHub(config.GitHubReply{Token: config.NewSecret("t"), APIURL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		err = g.send(t.Context(), Target{Repo: "a/b", Number: "1"}, Message{Outcome: events.Completed, Text: "hi", Final: true})
		now := time.Now()
		wait := new(trouble).fail(now, now, defaultRetryFor, err)
		if err == nil || !strings.Contains(err.Error(), c.says) || wait < c.least || wait > c.most {
			t.Errorf("%d %s: got %v, and a wait of %s", c.status, c.body, err, wait)
		}
	}
}

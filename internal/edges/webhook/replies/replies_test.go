package replies

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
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

// This only compares text and numbers. Nothing is resolved or dialled.
func TestAllowlistMatching(t *testing.T) {
	l := callbackTo(t, "{u}", "https://a.example/replies/", "*.b.example", "c.example:81", "127.0.0.1:9000", "10.1.0.0/16").allow
	for address, want := range map[string]bool{
		"https://a.example/replies": true, "https://A.example.:443/replies/7?x": true, "http://a.example/replies": false,
		"https://a.example:444/replies": false, "https://a.example/replies2": false, "https://a.example/replies/%2e%2e/x": false,
		"https://a.example.d.example/replies": false, "https://a.example@d.example/replies": false, "https://u@a.example/replies": false,
		"http://x.y.b.example:1": true, "http://b.example": false, "http://xb.example": false, "http://c.example:81": true, "http://c.example": false,
		"http://127.0.0.1:9000": true, "http://127.0.0.1:9001": false, "http://10.1.2.3": true, "http://10.2.0.1": false, "ftp://x.b.example": false,
		"http://./": false,
	} {
		if u, err := parseURL(address); (err == nil && l.admits(u)) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
	for address, want := range map[string]bool{
		"203.0.113.9:443": true, "10.1.2.3:1": true, "127.0.0.1:9000": true, "[::ffff:127.0.0.1]:9001": false, "[::1]:9000": false,
		"10.2.0.1:1": false, "[fe80::1]:1": false, "0.0.0.0:9000": false, "100.64.0.1:1": false,
	} {
		if l.reaches(netip.MustParseAddrPort(address)) != want {
			t.Errorf("dialling %s: want %v", address, want)
		}
	}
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
		if _, final := errors.AsType[hopeless](err); !errors.Is(err, ErrNotAllowed) || !final {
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
		if wait = state.fail(now, start, defaultPatience, down); wait > 36*time.Minute || state.Attempts == 1 && wait > 2*time.Second {
			t.Fatalf("wait %d is %s", state.Attempts, wait)
		}
	}
	if now.Sub(start) != defaultPatience || state.Attempts > 80 {
		t.Errorf("gave up after %s and %d attempts", now.Sub(start), state.Attempts)
	}
	if state.fail(now, start, defaultPatience, down) != 0 {
		t.Error("a reply that waited all that day gets another")
	}
	if wait := state.fail(now, now, defaultPatience, statusError{status: 429, retryAfter: time.Minute}); wait != time.Minute {
		t.Errorf("a new reply, told to wait a minute, waits %s", wait)
	}
}

func TestFinalMessage(t *testing.T) {
	for script, want := range map[string]string{
		"text:looking tool: text:done": "done", "text:a thought: text:b tool:": "b", "text:a notice:n text:b": "ab", "text:a tool: text:\n": "a", "tool:": "",
	} {
		var turn events.Turn
		for word := range strings.SplitSeq(script, " ") {
			kind, text, _ := strings.Cut(word, ":")
			turn.Parts = append(turn.Parts, events.Part{Kind: events.PartKind(kind), Text: text})
		}
		if got := finalMessage(turn); got != want {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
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
		wait := new(trouble).fail(now, now, defaultPatience, err)
		if err == nil || !strings.Contains(err.Error(), c.says) || wait < c.least || wait > c.most {
			t.Errorf("%d %s: got %v, and a wait of %s", c.status, c.body, err, wait)
		}
	}
}

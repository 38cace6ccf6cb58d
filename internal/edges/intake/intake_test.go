package intake

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

const (
	mib = 1 << 20
	// With this budget, the pools for any body hold 16 MiB for the trusted and 8 for strangers.
	testBudget = 32 * mib
	testLimit  = 20 * mib
)

// site reads a body as an edge does. Paths below /trusted stand for a credential,
// those that end in /keep hold their room until the sender leaves, and /ignore reads nothing.
type site struct {
	*Guard
	*httptest.Server
	t *testing.T
}

func newSite(t *testing.T, secure bool, adjust ...func(*Guard)) *site {
	s := &site{Guard: New(testBudget, nil), t: t}
	for _, f := range adjust {
		f(s.Guard)
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(handle))
	s.Listener = Listener(s.Listener)
	s.Protect(s.Config)
	if secure {
		s.EnableHTTP2 = true
		s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func handle(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/ignore" {
		http.Error(w, "no token", http.StatusUnauthorized)
		return
	}
	if strings.HasPrefix(r.URL.Path, "/trusted") {
		Trust(r)
	}
	data, err := Read(r, testLimit, 1)
	switch {
	case errors.Is(err, ErrBusy):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, ErrTooLarge):
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case strings.HasSuffix(r.URL.Path, "/keep"):
		<-r.Context().Done()
	default:
		fmt.Fprint(w, len(data))
	}
}

// sender is an HTTP/1 client that writes before it reads.
type sender struct {
	net.Conn
	t *testing.T
}

func (s *site) dial() sender {
	s.t.Helper()
	c, err := net.Dial("tcp", s.Listener.Addr().String())
	harness.Must(s.t, err)
	s.t.Cleanup(func() { c.Close() })
	harness.Must(s.t, c.SetDeadline(time.Now().Add(harness.Patience)))
	if s.TLS != nil {
		config := s.Client().Transport.(*http.Transport).TLSClientConfig
		c = tls.Client(c, &tls.Config{RootCAs: config.RootCAs, ServerName: "127.0.0.1"})
	}
	return sender{c, s.t}
}

// begin announces a body of size bytes, and sends some of them.
func (s *site) begin(path string, size, sent int) sender {
	s.t.Helper()
	c := s.dial()
	_, err := fmt.Fprintf(c, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", path, size)
	harness.Must(s.t, err)
	c.send(sent)
	return c
}

var zeros = make([]byte, mib)

func (c sender) send(n int) {
	c.t.Helper()
	for ; n > 0; n -= mib {
		_, err := c.Write(zeros[:min(n, mib)])
		harness.Must(c.t, err)
	}
}

func (c sender) want(status int, text string) {
	c.t.Helper()
	res, err := http.ReadResponse(bufio.NewReader(c), nil)
	harness.Must(c.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != status || !strings.Contains(string(body), text) {
		c.t.Fatalf("got %d %q (%v), want %d %q", res.StatusCode, body, err, status, text)
	}
}

func (c sender) wantClosed() {
	c.t.Helper()
	_, err := io.Copy(io.Discard, c)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		c.t.Fatal("the connection is still open")
	}
}

func (s *site) wantTaken(path string, size int) {
	s.t.Helper()
	s.begin(path, size, size).want(http.StatusOK, fmt.Sprint(size))
}

func (s *site) awaitUsed(bytes int64) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(bytes, " bytes to be held"), func() bool { return s.budget.used() == bytes })
}

// awaitArrived waits until no stranger's body can be evicted. Its last byte is counted a moment before that.
func (s *site) awaitArrived() {
	s.t.Helper()
	harness.Eventually(s.t, "every body to have arrived", func() bool {
		s.budget.mu.Lock()
		defer s.budget.mu.Unlock()
		small, _ := s.budget.strangers.small.mostWasteful()
		large, _ := s.budget.strangers.any.mostWasteful()
		return small == nil && large == nil
	})
}

// age makes every body look as if nothing had come for a while.
func (s *site) age(by time.Duration) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	for _, p := range []*pool{&s.budget.strangers.small, &s.budget.strangers.any} {
		for c := range p.claims {
			c.moved = time.Now().Add(-by)
		}
	}
}

func TestAFullBudgetRefusesBeforeTheBodyIsSent(t *testing.T) {
	s := newSite(t, false)
	holder := s.begin("/trusted/keep", 16*mib, 16*mib)
	s.awaitUsed(16 * mib)
	s.begin("/trusted", 2*mib, 0).want(http.StatusServiceUnavailable, "limits.bodies")
	s.wantTaken("/trusted", 1000)
	s.wantTaken("/stranger", 2*mib)
	holder.Close()
	s.awaitUsed(0)
	s.wantTaken("/trusted", 2*mib)
}

func TestOneBodyMayBeLargerThanItsPool(t *testing.T) {
	s := newSite(t, false)
	for _, path := range []string{"/trusted", "/stranger"} {
		s.wantTaken(path, testLimit)
		s.awaitUsed(0)
	}
}

func TestStrangersCannotCrowdOutTokens(t *testing.T) {
	s := newSite(t, false)
	for range 12 {
		s.begin("/stranger/keep", mib, mib)
	}
	s.awaitUsed(12 * mib)
	s.awaitArrived()
	s.begin("/stranger", 10, 10).want(http.StatusServiceUnavailable, "limits.bodies")
	s.wantTaken("/trusted", 16*mib)
	s.wantTaken("/trusted", 10)
}

func TestAStrangerPaysOnlyForWhatHasArrived(t *testing.T) {
	s := newSite(t, false)
	for range 50 {
		s.begin("/stranger", testLimit, 10)
	}
	s.awaitUsed(500)
	s.wantTaken("/stranger", 7*mib)
}

func TestBodiesThatSitThereGiveWay(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"small": 1000, "large": 6 * mib} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, false)
			large := s.begin("/stranger", 9*mib, 8*mib)
			s.awaitUsed(8 * mib)
			for range 8 {
				s.begin("/stranger", mib, mib/2)
			}
			s.awaitUsed(12 * mib)
			s.age(time.Second)
			s.wantTaken("/stranger", size)
			if size > mib {
				large.want(http.StatusServiceUnavailable, "limits.bodies")
			}
		})
	}
}

func TestTheOlderOfTwoThatKeepPaceFinishes(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	older := s.begin("/stranger", 6*mib, 2*mib)
	s.awaitUsed(2 * mib)
	younger := s.begin("/stranger", 6*mib, 5*mib)
	s.awaitUsed(7 * mib)
	s.age(-time.Hour)
	s.begin("/stranger", 6*mib, 6*mib).want(http.StatusServiceUnavailable, "limits.bodies")
	older.send(4 * mib)
	older.want(http.StatusOK, fmt.Sprint(6*mib))
	younger.want(http.StatusServiceUnavailable, "limits.bodies")
}

func TestAClientThatWritesFirstReadsItsRefusal(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		s := newSite(t, secure)
		s.begin("/stranger", 100*mib, 100*mib).want(http.StatusRequestEntityTooLarge, "too large")
		s.begin("/ignore", 30*mib, 30*mib).want(http.StatusUnauthorized, "no token")
	}
}

func TestHalfSentRequestsEnd(t *testing.T) {
	for _, secure := range []bool{false, true} {
		// One that is refused unread is not waited for at all.
		c := newSite(t, secure, func(g *Guard) { g.stall = time.Hour }).begin("/ignore", 100, 50)
		c.want(http.StatusUnauthorized, "no token")
		c.wantClosed()

		s := newSite(t, secure, func(g *Guard) { g.stall = 50 * time.Millisecond })
		for _, path := range []string{"/stranger", "/trusted"} {
			c := s.begin(path, 100, 50)
			c.want(http.StatusBadRequest, "too slowly")
			c.wantClosed()
		}
		s.awaitUsed(0)
	}
}

func TestAConnectionOutlivesABodyThatWasRead(t *testing.T) {
	c := newSite(t, false).begin("/trusted", 5, 5)
	c.want(http.StatusOK, "5")
	fmt.Fprint(c, "POST /trusted HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n")
	c.want(http.StatusOK, "2")
	fmt.Fprint(c, "GET /ignore HTTP/1.1\r\nHost: x\r\n\r\n")
	c.want(http.StatusUnauthorized, "no token")
}

func TestHTTP2(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, func(g *Guard) { g.stall = 2 * time.Second })
	never, unblock := io.Pipe()
	defer unblock.Close()
	for _, c := range []struct {
		path   string
		body   io.Reader
		status int
	}{
		{"/trusted", bytes.NewReader(zeros), http.StatusOK},
		{"/stranger", bytes.NewReader(zeros), http.StatusOK},
		{"/trusted", io.MultiReader(bytes.NewReader(make([]byte, testLimit+1))), http.StatusRequestEntityTooLarge},
		{"/stranger", never, http.StatusBadRequest},
	} {
		res, err := s.Client().Post(s.URL+c.path, "", c.body)
		harness.Must(t, err)
		res.Body.Close()
		if res.StatusCode != c.status || res.ProtoMajor != 2 {
			t.Errorf("%s: got %s %d, want %d", c.path, res.Proto, res.StatusCode, c.status)
		}
	}
	s.awaitUsed(0)
}

func TestTheOldestStrangerIsDropped(t *testing.T) {
	s := newSite(t, false, func(g *Guard) { g.crowd.limit = 5 })
	known := s.begin("/trusted", 10, 5)
	s.awaitUsed(10)
	oldest := s.begin("/stranger", 10, 5)
	s.awaitUsed(15)
	for range 5 {
		s.dial()
	}
	oldest.wantClosed()
	s.wantTaken("/trusted", 10)
	known.send(5)
	known.want(http.StatusOK, "10")
}

func TestStreamsOfOneConnectionCountAsStrangers(t *testing.T) {
	s := newSite(t, true, func(g *Guard) { g.crowd.limit = 5 })
	var requests sync.WaitGroup
	for i := range 5 {
		s.awaitUsed(int64(i))
		requests.Go(func() {
			req, _ := http.NewRequestWithContext(harness.Context(t), http.MethodPost, s.URL+"/stranger/keep", strings.NewReader("x"))
			res, err := s.Client().Do(req)
			if err == nil {
				res.Body.Close()
			}
			if err == nil || req.Context().Err() != nil {
				t.Errorf("the connection was kept: %v", err)
			}
		})
	}
	requests.Wait()
}

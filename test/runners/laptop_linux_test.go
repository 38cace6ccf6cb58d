package runners

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/test/rig/harness"
)

const team = "[users.kim]\nrole = \"approver\"\n[users.lee]\nrole = \"approver\"\n"

// laptop is kim's `belay runner`, with a home of its own. It reaches a server through a proxy.
type laptop struct {
	// Belay has its folders and its file, and is never started.
	*harness.Belay
	t       *testing.T
	server  *harness.Belay
	proxy   *proxy
	token   string
	process *harness.Process
}

// newLaptop does not start it. toml goes on from inside [owner].
func newLaptop(t *testing.T, server *harness.Belay, toml string) *laptop {
	t.Helper()
	l := &laptop{Belay: harness.New(t, ""), t: t, server: server, proxy: newProxy(t, server)}
	l.configure(toml)
	l.token = runnerToken(t, server, "kim", "laptop")
	return l
}

func runnerToken(t *testing.T, server *harness.Belay, user, name string) string {
	t.Helper()
	return strings.TrimSpace(server.Run("token", "create", user, "--runner", name).Want(0, "can only be").Stdout)
}

func (l *laptop) configure(toml string) {
	l.Configure(fmt.Sprintf("[owner]\nworkspaces = [%q]\n%s", l.Workspace, toml))
}

func (l *laptop) spawn() *harness.Process {
	cmd := l.Command("runner", "--url", l.proxy.URL, "--config", l.Config)
	cmd.Env = append([]string{"BELAY_TOKEN=" + l.token}, l.Env...)
	return harness.Start(l.t, cmd)
}

func (l *laptop) start() *laptop {
	l.t.Helper()
	l.process = l.spawn()
	l.process.WaitFor("The runner laptop is online.")
	return l
}

// kim runs a command on the server, as kim.
func (l *laptop) kim(args ...string) harness.Result {
	l.t.Helper()
	return l.server.Run(append([]string{"--as", "kim"}, args...)...)
}

// submit starts a turn of kim's in a session on the laptop.
func (l *laptop) submit(name, id, text string) *client.Session {
	l.t.Helper()
	return submitOn(l.t, l.server, "kim", events.Spec{Name: name, Runner: "laptop"}, id, text)
}

func submitOn(t *testing.T, server *harness.Belay, user string, spec events.Spec, id, text string) *client.Session {
	t.Helper()
	ctx := harness.Context(t)
	c, err := server.Client().AsUser(ctx, user)
	harness.Must(t, err)
	s, err := c.Open(ctx, spec)
	harness.Must(t, err)
	_, err = s.Submit(ctx, client.Input{ID: id, Text: text})
	harness.Must(t, err)
	return s
}

func awaitOffline(t *testing.T, s *client.Session) {
	t.Helper()
	harness.Until(t, s, "the runner to be offline", func(s *events.State) bool { return s.Offline })
}

// proxy is a reverse proxy that follows a server across its restarts, and can show an error page instead.
type proxy struct {
	*httptest.Server

	mu     sync.Mutex
	status int
	pages  int // how many it has shown with that status
	conns  []net.Conn
}

func newProxy(t *testing.T, server *harness.Belay) *proxy {
	p := &proxy{}
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			info, _ := connect.ReadInfo(server.Data)
			target, _ := url.Parse(info.URL)
			r.SetURL(target)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := p.page(); status != 0 {
			w.Header().Set("Location", "/portal")
			http.Error(w, "<html><h1>Connect to the VPN</h1></html>", status)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	p.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.conns = append(p.conns, c)
		return ctx
	}
	p.Start()
	t.Cleanup(func() {
		p.answer(http.StatusBadGateway)
		p.Close()
	})
	return p
}

func (p *proxy) page() (status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages++
	return p.status
}

// answer drops every connection, and gives later requests a page with a status. With zero it passes them on.
func (p *proxy) answer(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
	p.pages = 0
	for _, c := range p.conns {
		c.Close()
	}
	p.conns = nil
}

// show returns once the runner has been given such a page.
func (p *proxy) show(t *testing.T, status int) {
	t.Helper()
	p.answer(status)
	harness.Eventually(t, "the runner to try again", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.pages > 0
	})
}

func readFile(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	harness.Must(t, err)
	return string(data)
}

//go:build interop

package web

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/test/rig/harness"
)

// office is one browser and one Belay for many subtests, with a network between them that a test can break.
// The default pool has the scripted ACP agent, and the pools "shell" and "demo" have those agents.
type office struct {
	*tab
	stage *stage
	wire  *wire
}

// newOffice returns nil when [browser] does.
func newOffice(t *testing.T, script play) *office {
	b := browser(t)
	if b == nil {
		return nil
	}
	s := newStage(t, actors.Config{})
	s.Owner(script.owner("demo"))
	drivers := map[string]agents.Driver{"sh": shell.New(agents.Program{})}
	s.Owner(actors.Config{Pool: "shell", DefaultAgent: "sh", Drivers: drivers})
	o := &office{tab: b, stage: s, wire: newWire(t, s.edge.URL)}
	o.signIn(b, events.Operator)
	return o
}

// try runs a subtest, and then puts back whatever it may have changed.
func (o *office) try(name string, test func(*testing.T, *office)) {
	parent := o.t
	use := func(t *testing.T) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.t = t
		o.stage.t = t
	}
	parent.Run(name, func(t *testing.T) {
		use(t)
		defer use(parent)
		test(t, o)
	})
	o.wire.set(nil)
	o.desktop()
	eval[bool](o.tab, `sessionStorage.clear(), localStorage.clear(), true`)
	if !eval[bool](o.tab, `text("nav footer .name") === "admin"`) {
		o.signIn(o.tab, events.Operator)
	}
}

func (o *office) link(user string) string {
	link, err := web.Link(harness.Context(o.t), o.stage.Client, o.wire.URL, user, "")
	harness.Must(o.t, err)
	return link
}

func (o *office) signIn(b *tab, user string) {
	b.open(o.link(user))
	b.shows("nav footer", user)
}

// visit loads the app afresh, at what follows the #.
func (o *office) visit(path string) { o.open(o.wire.URL + "/#" + path) }

func (o *office) reload() { o.do(chromedp.Reload()) }

func (o *office) phone() { o.do(chromedp.EmulateViewport(390, 800)) }

func (o *office) desktop() { o.do(chromedp.EmulateViewport(1280, 800)) }

func (o *office) create(pool string) *client.Session {
	session, err := o.stage.Client.Open(harness.Context(o.t), events.Spec{Pool: pool})
	harness.Must(o.t, err)
	return session
}

// watch shows a session, and waits until the page is following it.
func (o *office) watch(session *client.Session) *client.Session {
	o.visit("/s/" + session.ID())
	o.count(".page[data-status]", 1)
	return session
}

func (o *office) share(session *client.Session, users ...string) {
	_, err := session.Configure(harness.Context(o.t), events.Change{Share: users})
	harness.Must(o.t, err)
}

func (o *office) sessions() int {
	page, err := o.stage.Client.List(harness.Context(o.t), client.Query{Limit: 500, Archived: true})
	harness.Must(o.t, err)
	return len(page.Sessions)
}

// attach picks a new file in the message box.
func (o *office) attach(name string, size int) {
	file := filepath.Join(o.t.TempDir(), name)
	harness.Must(o.t, os.WriteFile(file, make([]byte, size), 0o600))
	o.count("input[type=file]", 1)
	o.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	o.shows(".composer .chip", name)
}

// holds waits until a field has a value.
func (b *tab) holds(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%s)[0]?.value === %s`, quote(selector), quote(value)))
}

// reads waits until the elements that match have just these texts, in order.
func (b *tab) reads(selector string, texts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`text(%s) === %s`, quote(selector), quote(strings.Join(texts, "\n"))))
}

// ready waits until a button would take a key.
func (b *tab) ready(selector string) {
	b.t.Helper()
	b.settle()
	b.until(fmt.Sprintf(`all(%s)[0]?.ariaDisabled === "false"`, quote(selector)))
}

// inView waits until the top of an element is within the page's scrolling part.
func (b *tab) inView(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`((box, view) => box && box.top >= view.top - 1 && box.top < view.bottom - 10)(
		all(%s)[0]?.getBoundingClientRect(), all(".scroller")[0]?.getBoundingClientRect())`, quote(selector)))
}

// wire is a proxy on loopback.
type wire struct {
	*httptest.Server
	mu    sync.Mutex
	fault fault
}

// fault handles a request in the proxy's place. It may pass it on.
type fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

func newWire(t *testing.T, edge string) *wire {
	target, err := url.Parse(edge)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	w := &wire{}
	w.Server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		fault := w.fault
		w.mu.Unlock()
		if fault == nil {
			proxy.ServeHTTP(response, r)
		} else {
			fault(response, r, proxy)
		}
	}))
	t.Cleanup(func() {
		_ = w.Listener.Close()
		w.CloseClientConnections()
		w.Close()
	})
	return w
}

func (w *wire) set(f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = f
}

// cut breaks every call to the API. The app itself still loads, so that a test can reload meanwhile.
func (w *wire) cut() {
	w.set(func(response http.ResponseWriter, r *http.Request, pass http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			panic(http.ErrAbortHandler)
		}
		pass.ServeHTTP(response, r)
	})
	w.CloseClientConnections()
}

// losing lets the requests whose path has an ending arrive, and answers them as a failing gateway does.
func losing(ending string) fault {
	return func(response http.ResponseWriter, r *http.Request, pass http.Handler) {
		if !strings.HasSuffix(r.URL.Path, ending) {
			pass.ServeHTTP(response, r)
			return
		}
		pass.ServeHTTP(httptest.NewRecorder(), r)
		response.WriteHeader(http.StatusBadGateway)
	}
}

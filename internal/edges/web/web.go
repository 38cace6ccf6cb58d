// Package web is the edge that serves the HTTP API and the web app.
//
// It keeps nothing between requests but caches, so any edge can serve any
// request. Each request is authenticated against the store, and then uses a
// client that acts as its user.
//
// To add a route, list it in routes.go: the role check, the OpenAPI document
// and the access test all follow from that table. To add a page, put a script
// in app/views and a sheet in app/styles; see app/views.js.
package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/push"
	"github.com/belay/belay/internal/identity/login"
	"github.com/belay/belay/internal/identity/signon"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/upkeep/audit"
)

type edge struct {
	edges.Env
	registry   *commands.Registry
	hubs       hubs
	watches    watches
	bearers    rounds[bearer]
	handles    handles
	rejections *audit.Rejections
	agents     cached[[]string]
	document   func() []byte
	// notifier is nil if the operator has turned notifications off.
	notifier *push.Notifier

	logins *login.Logins
	// provider is nil unless single sign-on is configured.
	provider *signon.Provider
	// signOnFailures limits what strangers can have logged.
	signOnFailures rate.Sometimes

	streams   prometheus.Gauge
	fallbacks prometheus.Counter
}

// Start adds the API and the app to env's mux.
func Start(_ context.Context, env edges.Env) error {
	registry, err := commands.New(env.Config.Commands)
	if err != nil {
		return err
	}
	m := promauto.With(env.Metrics)
	e := &edge{
		Env:        env,
		registry:   registry,
		document:   sync.OnceValue(openAPI),
		rejections: audit.NewRejections(env.Client, env.Log),
		streams:    m.NewGauge(prometheus.GaugeOpts{Name: "belay_web_streams", Help: "Open event streams."}),
		fallbacks:  m.NewCounter(prometheus.CounterOpts{Name: "belay_web_catch_ups_total", Help: "Times that a reader was behind the shared follower, and read the log by itself."}),
	}
	e.hubs.count = m.NewGauge(prometheus.GaugeOpts{
		Name: "belay_web_followers",
		Help: "Sessions that this edge follows for its readers.",
	})
	requests := m.NewCounterVec(prometheus.CounterOpts{Name: "belay_web_requests_total", Help: "API requests answered."}, []string{"operation", "code"})

	if err := e.startSigningIn(); err != nil {
		return err
	}
	if env.Config.Web.Push {
		e.notifier, err = push.Start(env)
		if err != nil {
			return err
		}
	}

	api := http.NewServeMux()
	for _, r := range routes {
		api.Handle(r.pattern, promhttp.InstrumentHandlerCounter(requests.MustCurryWith(prometheus.Labels{"operation": r.name}), e.handler(r)))
	}
	api.Handle("/v1/", e.handler(route{role: events.Viewer, handle: func(c *call) error { return noRoute(api, c) }}))
	env.Mux.Handle("/v1/", e.guard(api))
	return errors.Join(e.servePages(), e.serveInstallation())
}

func noRoute(api *http.ServeMux, c *call) error {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete}, func(method string) bool {
		_, pattern := api.Handler(&http.Request{Method: method, URL: c.r.URL})
		return pattern == "/v1/"
	})
	if len(allowed) == 0 {
		return events.ErrNotFound.With("there is no such route; /v1/openapi.json lists them")
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return errMethod.With("this route takes %s", strings.Join(allowed, " and "))
}

// call is one request.
type call struct {
	*edge
	w http.ResponseWriter
	r *http.Request
	// ctx ends with the request, or when its token or its user's role changes.
	ctx context.Context

	token client.Token
	watch *watch
	// as acts as the caller, unlike edge.Client.
	as      *client.Client
	session *client.Session
}

func (e *edge) handler(r route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		c := &call{edge: e, w: w, r: req, ctx: req.Context()}
		if err := c.serve(r); err != nil {
			c.fail(err)
		}
	})
}

func (c *call) serve(r route) error {
	if r.role == "" {
		return r.handle(c)
	}
	release, err := c.authenticate()
	if err != nil {
		return err
	}
	defer release()
	if err := c.needs(r.role); err != nil {
		return err
	}
	if id := c.r.PathValue("session"); id != "" {
		c.session, err = c.handles.open(c.ctx, c.as, id)
		if r.reviewers && (errors.Is(err, events.ErrForbidden) || errors.Is(err, events.ErrNotFound)) {
			c.session, err = c.as.Review(c.ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return r.handle(c)
}

func (c *call) needs(role events.Role) error {
	if by := c.as.Principal(); !by.Role.AtLeast(role) {
		return events.ErrForbidden.With("this needs the %s role, and %s has %s", role, by.User, by.Role)
	}
	return nil
}

func ended(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

package web

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// policy lets a page load only this edge's own files. Trusted Types make the browser refuse
// innerHTML and its kin outright. The one policy yields only the service worker's address.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"manifest-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types service-worker"

// guard keeps other sites' pages from using a person's browser against the edge.
func (e *edge) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-DNS-Prefetch-Control", "off")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if err := e.check(r); err != nil {
			writeProblem(w, problemOf(err))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (e *edge) check(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !e.knownHost(host) {
		return errHost.With("this edge does not answer to the name %q; add it to web.hosts", events.Cut(host, 256))
	}
	if origin := r.Header.Get("Origin"); origin != "" && !e.ownOrigin(r, origin) {
		return errOrigin.With("pages from %q may not call this edge", events.Cut(origin, 256))
	}
	// Cookies ignore ports, so SameSite alone would trust every other server on this host.
	if site := r.Header.Get("Sec-Fetch-Site"); (site == "cross-site" || site == "same-site") && strings.HasPrefix(r.URL.Path, "/v1/") {
		return errOrigin.With("pages from other sites may not call this edge")
	}
	return nil
}

// knownHost accepts any address, because DNS rebinding needs a name.
func (e *edge) knownHost(host string) bool {
	public, _ := url.Parse(e.Config.Web.URL) // the configuration has checked it
	names := append([]string{"localhost", public.Hostname()}, e.Config.Web.Hosts...)
	return net.ParseIP(host) != nil || host != "" && slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, host)
	})
}

// ownOrigin allows https on a plain connection, since a proxy may have ended TLS.
func (e *edge) ownOrigin(r *http.Request, origin string) bool {
	return strings.EqualFold(origin, e.Config.Web.URL) || strings.EqualFold(origin, "https://"+r.Host) ||
		r.TLS == nil && strings.EqualFold(origin, "http://"+r.Host)
}

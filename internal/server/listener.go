package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/config"
)

// listener is a process's HTTP side: the health routes, and whatever its edges add.
type listener struct {
	mux     *http.ServeMux
	metrics *prometheus.Registry
	// url is empty if the process does not listen.
	url string

	log    *slog.Logger
	socket net.Listener
	server *http.Server
	cancel context.CancelFunc // ends the context of every request
}

// listen takes the address at once, so that a clash is the first thing reported.
func listen(addr string, log *slog.Logger) (*listener, error) {
	l := &listener{mux: http.NewServeMux(), metrics: prometheus.NewRegistry(), log: log}
	l.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if addr != "" {
		var err error
		if l.socket, err = net.Listen("tcp", addr); err != nil {
			return nil, fmt.Errorf("cannot listen: %w", err)
		}
		at := *l.socket.Addr().(*net.TCPAddr)
		if at.IP.IsUnspecified() {
			at.IP = net.IPv4(127, 0, 0, 1)
		}
		l.url = "http://" + at.String()
	}
	// This comes last because it lasts, and after a clash the caller may try another address.
	if err := serveProfiles(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// secure turns TLS on if the configuration has a certificate.
func (l *listener) secure(cfg config.Web) error {
	if l.socket == nil {
		return nil
	}
	if cfg.TLSCert == "" {
		if !l.socket.Addr().(*net.TCPAddr).IP.IsLoopback() && !strings.HasPrefix(cfg.URL, "https:") {
			l.log.Warn("listening beyond this machine without TLS, so tokens cross the network in the clear; set web.tls_cert, or use a proxy")
		}
		return nil
	}
	cert, err := tls.LoadX509KeyPair(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return fmt.Errorf("web.tls_cert and web.tls_key: %w", err)
	}
	l.socket = tls.NewListener(l.socket, &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}})
	l.url = "https" + strings.TrimPrefix(l.url, "http")
	return nil
}

func (l *listener) serve(ready func(context.Context) error) {
	if l.socket == nil {
		return
	}
	l.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	l.mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	l.mux.Handle("GET /metrics", promhttp.HandlerFor(l.metrics, promhttp.HandlerOpts{}))

	var base context.Context
	base, l.cancel = context.WithCancel(context.Background())
	l.server = &http.Server{
		Handler: l.mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return base }, ErrorLog: slog.NewLogLogger(l.log.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := l.server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
			l.log.Error("the HTTP server stopped", "error", err)
		}
	}()
}

// close gives requests a moment to finish, and then ends the waits and streams that are left.
func (l *listener) close() {
	switch {
	case l.server != nil:
		defer time.AfterFunc(250*time.Millisecond, l.cancel).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if l.server.Shutdown(ctx) != nil {
			l.server.Close()
		}
		l.cancel()
	case l.socket != nil:
		l.socket.Close()
	}
}

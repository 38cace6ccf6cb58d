package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/tracing/tracecontext"
)

// closeGrace is how long requests get to finish before their contexts end.
const closeGrace = 250 * time.Millisecond

// listener is a process's HTTP side: the health routes, and whatever its edges add.
type listener struct {
	mux     *http.ServeMux
	metrics *prometheus.Registry
	// url is empty if the process does not listen.
	url string
	// traced has requests pass their trace context on.
	traced bool

	log    *slog.Logger
	tcp    *net.TCPListener
	socket net.Listener // tcp, with limits and perhaps TLS
	// unread has the connections that were accepted and have yet to send a request.
	unread    sync.Map
	server    *http.Server
	accepting sync.WaitGroup
	cancel    context.CancelFunc // ends the context of every request
}

// listen takes the address at once, so that a clash is the first thing reported.
// After a reload it goes on with the socket that it is handed.
func listen(addr string, before handover, log *slog.Logger) (*listener, error) {
	l := &listener{mux: http.NewServeMux(), metrics: prometheus.NewRegistry(), log: log}
	l.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if addr != "" {
		socket, err := openSocket(addr, before)
		if err != nil {
			return nil, fmt.Errorf("cannot listen: %w", err)
		}
		l.tcp = socket.(*net.TCPListener)
		l.socket = intake.Listener(socket)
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

func openSocket(addr string, before handover) (net.Listener, error) {
	if before.Socket == 0 {
		return net.Listen("tcp", addr)
	}
	file := os.NewFile(uintptr(before.Socket), "socket")
	defer file.Close()
	return net.FileListener(file)
}

func loadCertificate(cfg config.Web) (tls.Certificate, error) {
	cert, err := tls.LoadX509KeyPair(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return cert, fmt.Errorf("web.tls_cert and web.tls_key: %w", err)
	}
	return cert, nil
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
	cert, err := loadCertificate(cfg)
	if err != nil {
		return err
	}
	l.socket = tls.NewListener(l.socket, &tls.Config{
		Certificates: []tls.Certificate{cert},
		NextProtos:   []string{"h2", "http/1.1"},
	})
	l.url = "https" + strings.TrimPrefix(l.url, "http")
	return nil
}

func (l *listener) serve(limits config.Limits, ready func(context.Context) error) {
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
		Handler:     l.mux,
		BaseContext: func(net.Listener) context.Context { return base },
		ConnState:   l.track,
		ErrorLog:    slog.NewLogLogger(l.log.Handler(), slog.LevelDebug),
	}
	if l.traced {
		l.server.Handler = tracecontext.Handler(l.server.Handler)
	}
	intake.New(int64(limits.Bodies), l.metrics).Protect(l.server)
	l.accepting.Go(func() {
		if err := l.server.Serve(l.socket); !errors.Is(err, net.ErrClosed) {
			l.log.Error("the HTTP server stopped", "error", err)
		}
	})
}

func (l *listener) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		l.unread.Store(conn, nil)
	} else {
		l.unread.Delete(conn)
	}
}

// stopAccepting returns once the connections that were accepted have sent their
// requests, or have had a moment to. A shutdown would hang up on them unanswered.
func (l *listener) stopAccepting() {
	l.socket.Close()
	l.accepting.Wait()
	deadline := time.Now().Add(closeGrace)
	l.unread.Range(func(conn, _ any) bool {
		for _, waiting := l.unread.Load(conn); waiting && time.Now().Before(deadline); _, waiting = l.unread.Load(conn) {
			time.Sleep(time.Millisecond)
		}
		return true
	})
	time.Sleep(time.Millisecond) // a connection counts as active just before its request is read
}

// close gives requests a moment to finish, and then ends the waits and streams that are left.
func (l *listener) close() {
	switch {
	case l.server != nil:
		defer time.AfterFunc(closeGrace, l.cancel).Stop()
		l.stopAccepting()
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

package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/index"
)

// RunEdges runs edges on the configured NATS until it is told to stop. With no
// kinds, it serves only the health routes.
func RunEdges(signals Signals, cfg *config.Config, kinds []string, addr string, log *slog.Logger) error {
	return finish(runEdges(signals, cfg, kinds, addr, log))
}

func runEdges(signals Signals, cfg *config.Config, kinds []string, addr string, log *slog.Logger) (*successor, error) {
	guard, signals := newGuard(signals, waitsForRepair, log)
	reloads := newReloader(signals, cfg, log)
	web, err := listen(addr, takeHandover(), log)
	if err != nil {
		return nil, err
	}
	defer web.close()
	if err := web.secure(cfg.Web); err != nil {
		return nil, err
	}
	nc, err := dial(signals.Stop, cfg, "belay edge", log)
	if nc == nil {
		return nil, err
	}
	defer nc.Close()
	if err := awaitStore(signals.Stop, nc, cfg, log); err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	defer guard.close()
	if err := guard.admitEdge(nc); err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	ix, err := startIndex(nc, cfg, strings.Join(append([]string{"edge"}, kinds...), "-"), "", log)
	if err != nil {
		return nil, err
	}
	defer ix.Close()
	running, err := startEdges(signals.Stop, nc, cfg, kinds, web, ix, log)
	if err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	defer running.stop()
	web.serve(cfg.Limits, func(ctx context.Context) error {
		if signals.Stop.Err() != nil {
			return errors.New("the edge is stopping")
		}
		// While one edge works the process stays ready, so that a revoked chat
		// token does not take the web app out of a load balancer.
		if len(kinds) > 0 && int(running.halted.Load()) == len(kinds) {
			return fmt.Errorf("every edge here has stopped (%s); the log says why", strings.Join(kinds, ", "))
		}
		return guard.ready(ctx)
	})
	log.Info("the edge is ready", "kinds", kinds, "url", web.url)
	next := reloads.await(func() error { return nil })
	if next != nil {
		next.takeSocket(web)
	}
	web.close()
	return next, guard.damaged()
}

type runningEdges struct {
	env    edges.Env
	cancel context.CancelFunc
	work   sync.WaitGroup
	halted atomic.Int32
}

// ClientOptions are the options of a client that works under cfg.
func ClientOptions(cfg *config.Config) client.Options {
	l := cfg.Limits
	return client.Options{
		Pool:   cfg.Owner.Pool,
		Brief:  true,
		Limits: client.Limits{PromptBytes: int(l.Prompt), AttachmentBytes: int(l.Attachment), Attachments: l.Attachments},
	}
}

func startEdges(
	ctx context.Context, nc *nats.Conn, cfg *config.Config, kinds []string, web *listener, ix *index.Index,
	log *slog.Logger,
) (*runningEdges, error) {
	options := ClientOptions(cfg)
	options.Log = log
	c, err := client.New(nc, options)
	if err != nil {
		return nil, err
	}
	web.traced = cfg.Traces.On
	background, cancel := context.WithCancel(context.Background())
	r := &runningEdges{cancel: cancel}
	r.env = edges.Env{
		Client: c, Config: cfg, Log: log, Metrics: web.metrics, Mux: web.mux, URL: web.url, Index: ix.Ask,
		Go: func(work func(context.Context)) { r.work.Go(func() { work(background) }) },
	}
	up := promauto.With(web.metrics).NewGaugeVec(prometheus.GaugeOpts{Name: "belay_edge_up", Help: "1 while an edge runs, and 0 once it has stopped for good."}, []string{"kind"})
	for _, name := range kinds {
		env := r.env
		env.Log = log.With("edge", name)
		env.Halt = func(cause error) {
			env.Log.Error("the edge has stopped; mend this and start it again", "error", cause)
			r.halted.Add(1)
			up.WithLabelValues(name).Set(0)
		}
		up.WithLabelValues(name).Set(1)
		if err := edgeKinds[name].start(ctx, env); err != nil {
			r.stop()
			return nil, fmt.Errorf("the %s edge: %w", name, err)
		}
	}
	return r, nil
}

func (r *runningEdges) stop() {
	r.cancel()
	r.work.Wait()
	r.env.Client.Close()
}

package server

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/tracing"
	"github.com/belay/belay/streams"
)

const (
	// flushWithin is how long the collector may hold up a stop, or put off a reload.
	flushWithin = 5 * time.Second
	// pausedFlushWithin is for the few traces that end as a reload begins, when turns wait too.
	pausedFlushWithin = 250 * time.Millisecond
)

// traceSettings returns nil if tracing is off.
func traceSettings(cfg config.Traces) (*tracing.Settings, error) {
	if !cfg.On {
		return nil, nil
	}
	headers := map[string]string{}
	for name, secret := range cfg.Headers {
		value, err := secret.Resolve()
		if err != nil {
			return nil, fmt.Errorf("traces.headers: %w", err)
		}
		headers[name] = value
	}
	settings, err := tracing.LoadSettings(cfg.Endpoint, headers)
	return settings, configError(err)
}

func checkTraces(cfg *config.Config) error {
	_, err := traceSettings(cfg.Traces)
	return err
}

// ownerTraces is an owner's tracer, which is nil if tracing is off.
type ownerTraces struct {
	*tracing.Tracer
	// flushed says that the collector kept up just before the reload.
	flushed, reloading bool
}

func (s ownerSetup) startTraces(store *streams.Store) (*ownerTraces, error) {
	settings, err := traceSettings(s.cfg.Traces)
	if err != nil || settings == nil {
		return new(ownerTraces), err
	}
	return &ownerTraces{Tracer: tracing.Start(settings, store, s.log, s.metrics)}, nil
}

// beforeReload sends what is waiting while turns still run.
func (t *ownerTraces) beforeReload() { t.flushed = t.Tracer != nil && t.Flush(flushWithin) }

func (t *ownerTraces) close() {
	switch {
	case t.Tracer == nil:
	case !t.reloading:
		t.Close(flushWithin)
	case t.flushed:
		t.Close(pausedFlushWithin)
	default:
		t.Close(0) // turns are paused, and the collector has been too slow already
	}
}

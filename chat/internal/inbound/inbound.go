// Package inbound is the half of the chat engine that listens. It turns messages
// and clicks into commands to sessions, each exactly once.
//
// What a message means is decided once, and stored as a [job] under the
// message's id, before the platform is told that it has arrived. A repeat of
// the message finds that job and never decides again, whatever has changed
// since. Each of the job's steps is safe to repeat, so any copy may finish it.
package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/upkeep/audit"
)

// Engine is one running copy of the inbound half. It implements [chat.Host].
type Engine struct {
	// Fixed.
	store      *store.Store
	records    records
	sender     *send.Sender
	platform   chat.Platform
	options    chat.Options
	log        *slog.Logger
	commands   *commandSet
	rejections *audit.Rejections
	hearing    *hearing
	received   *prometheus.CounterVec
	replies    sync.Map     // a replyFunc by job
	leading    atomic.Int32 // the leases of [Engine.Lead] that this copy holds

	// life ends when the engine stops. Jobs run under it, not under their message's context.
	life context.Context

	mu      sync.Mutex
	working map[string]bool // the jobs that have a goroutine here; nil once the engine has stopped
	workers sync.WaitGroup
}

// records are the parts of the store that only this half uses.
type records struct {
	jobs    client.KV[lease.Record] // by the job's key
	pending client.KV[string]       // the keys of jobs that are acknowledged and unfinished
	// waiting is pending for jobs that the first release cannot read. It would take them
	// for finished, and strike them off.
	waiting   client.KV[string]
	strangers client.KV[string] // by account: the job that told them their id
	leads     client.KV[lease.Record]
	values    client.KV[[]byte] // the platform's own
	listened  client.KV[listened]
}

func openRecords(s *store.Store) (records, error) {
	var r records
	err := cmp.Or(
		store.OpenBucket(s, "jobs", &r.jobs),
		store.OpenBucket(s, "pending", &r.pending),
		store.OpenBucket(s, "waiting", &r.waiting),
		store.OpenBucket(s, "strangers", &r.strangers),
		store.OpenBucket(s, "leads", &r.leads),
		store.OpenBucket(s, "values", &r.values),
		store.OpenBucket(s, "times", &r.listened),
	)
	return r, err
}

// New checks the options, which must have their defaults filled in.
func New(s *store.Store, sender *send.Sender, options chat.Options) (*Engine, error) {
	if _, ok := sender.Platform.(chat.Grouper); !ok && len(options.Groups) > 0 {
		return nil, fmt.Errorf("%s has no groups to give a role to", s.Platform)
	}
	records, err := openRecords(s)
	if err != nil {
		return nil, err
	}
	set, err := newCommandSet(options)
	if err != nil {
		return nil, err
	}
	return &Engine{
		store:      s,
		records:    records,
		sender:     sender,
		platform:   sender.Platform,
		options:    options,
		log:        options.Log,
		commands:   set,
		rejections: audit.NewRejections(s.Client, options.Log),
		hearing:    newHearing(),
		received: send.Metrics(options, s.Platform).NewCounterVec(prometheus.CounterOpts{
			Name: "belay_chat_messages_total",
			Help: "What a chat platform has handed over, repeats included, by kind: message, edit, deletion or click.",
		}, []string{"kind"}),
		working: map[string]bool{},
	}, nil
}

// Run listens until ctx ends. It returns an error only if the platform can never listen.
func (e *Engine) Run(ctx context.Context) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	e.life = life
	ctx, stop := context.WithCancel(ctx)
	e.workers.Go(func() { e.sweep(ctx) })
	e.workers.Go(func() { e.setMenu(ctx) })
	err := e.listen(ctx)

	stop()
	e.mu.Lock()
	e.working = nil
	e.mu.Unlock()
	defer time.AfterFunc(finishGrace, end).Stop()
	e.workers.Wait()
	return err
}

// finishGrace lets the jobs at hand finish when the engine stops. Most take less, and
// would otherwise wait for another copy's sweep.
const finishGrace = 500 * time.Millisecond

// setMenu gives the platform's own menu the commands.
func (e *Engine) setMenu(ctx context.Context) {
	menu, ok := e.platform.(chat.Menu)
	if !ok {
		return
	}
	backoff := send.NewBackoff()
	for {
		err := menu.SetCommands(ctx, e.commands.list())
		if send.Permanent(err) {
			e.log.Warn("the platform's menu of commands cannot be set; typed commands still work", "error", err)
		}
		if err == nil || send.Permanent(err) || retry.Sleep(ctx, send.Pause(backoff, err)) != nil {
			return
		}
	}
}

func (e *Engine) listen(ctx context.Context) error {
	backoff := send.NewBackoff()
	for {
		began := time.Now()
		err := e.platform.Listen(ctx, e)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, chat.ErrRejected) {
			return fmt.Errorf("cannot listen to %s: %w", e.store.Platform, err)
		}
		if time.Since(began) > time.Minute {
			backoff.Reset()
		}
		e.log.Warn("stopped listening, and will start again", "error", err)
		if retry.Sleep(ctx, send.Pause(backoff, err)) != nil {
			return nil
		}
	}
}

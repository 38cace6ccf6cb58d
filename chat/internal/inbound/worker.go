package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/retry"
)

const (
	sweepEvery  = 2 * time.Second
	forgetEvery = 10 * time.Minute
)

// accept stores the job that decide makes, unless its key has one. decide may
// return nil for nothing to do.
//
// When accept returns nil the job is finished or is listed as pending, where any
// copy's sweep finds it. Only then may the platform be told that the message has
// arrived: a crash before that has it delivered again, and accept goes on from
// the stored job.
func (e *Engine) accept(ctx context.Context, key string, decide func() (*job, error)) error {
	stored, err := e.records.jobs.Get(ctx, key)
	if err != nil {
		return err
	}
	var opened *client.Session
	if stored.Revision == 0 {
		j, err := decide()
		if j == nil || err != nil {
			return err
		}
		opened = j.opened
		if stored, err = e.records.jobs.Create(ctx, key, lease.Record{Value: j.encode()}); err != nil {
			return err
		}
	}
	j, err := e.actAtOnce(ctx, stored, opened)
	if err != nil || j.done() {
		return err
	}
	list := e.records.pending
	if len(j.Held) > 0 || j.Change != nil || j.Private {
		list = e.records.waiting
	}
	if _, err := list.Create(ctx, key, key); err != nil {
		return err
	}
	defer e.start(key)
	if !j.unread() {
		return nil
	}
	return e.store.Edit(ctx, j.Place, func(c *store.Conversation) bool {
		isLast := c.Busy == j.After
		if isLast {
			c.Busy = key
		}
		if j.Gathering {
			c.NoteGathering(j.Sender, key)
		}
		return isLast || j.Gathering
	})
}

// actAtOnce stores a job's commands if that needs no lease, as with an ordinary prompt or answer.
// opened, if not nil, is the session that this copy chose. Another copy's choice may have been stored first.
func (e *Engine) actAtOnce(
	ctx context.Context, stored client.Entry[lease.Record], opened *client.Session,
) (*job, error) {
	j, err := decodeJob(stored.Value.Value)
	if err != nil || j.acted() || j.needsLease() {
		return j, err
	}
	if opened != nil && opened.ID() == j.Session {
		j.opened = opened
	}
	if err := e.act(ctx, j); err != nil || stored.Value.Held {
		return j, err
	}
	_, err = e.records.jobs.Put(ctx, j.Key, stored.Revision, lease.Record{Value: j.encode()})
	if errors.Is(err, client.ErrChanged) && j.Failure == "" {
		return e.overruleRefusal(ctx, j)
	}
	return j, store.Ignore(err, client.ErrChanged)
}

// overruleRefusal is for a job whose commands were stored here while another copy was refused
// them, as happens when the store is all but full. Its sender would otherwise send them again.
// It returns the job as it now stands.
func (e *Engine) overruleRefusal(ctx context.Context, acted *job) (*job, error) {
	result := acted
	err := e.editJob(ctx, acted.Key, func(stored *job) bool {
		if stored.Failure == "" {
			return false
		}
		refusal := stored.Notes
		*stored = *acted
		if len(refusal) == 0 || slices.ContainsFunc(refusal, (*note).Begun) {
			stored.Notes = refusal
			stored.say("ℹ️ That has reached the session after all, so do not send it again.")
		}
		result = stored
		return true
	})
	return result, err
}

// start gives a pending job a goroutine, unless it has one here.
func (e *Engine) start(key string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.working == nil || e.working[key] {
		return
	}
	e.working[key] = true
	e.workers.Go(func() {
		backoff := send.NewBackoff()
		for {
			err := e.finish(e.life, key)
			if err == nil || retry.Sleep(e.life, send.Pause(backoff, err)) != nil {
				break
			}
			if !send.Limited(err) {
				e.log.Warn("a message could not be dealt with, and will be tried again", "message", key, "error", err)
			}
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.working, key)
	})
}

// finish returns nil once the job is done, here or elsewhere.
func (e *Engine) finish(ctx context.Context, key string) error {
	if err := e.awaitParts(ctx, key); err != nil {
		return err
	}
	l, err := lease.Acquire(ctx, e.records.jobs, key, func(data json.RawMessage) bool {
		j, err := decodeJob(data)
		return err != nil || !j.done()
	})
	if l != nil {
		err = l.During(ctx, func(ctx context.Context) error { return e.work(ctx, l) })
	}
	if err != nil {
		return err
	}
	for _, list := range e.records.unfinished() {
		entry, err := list.Get(ctx, key)
		if entry.Revision != 0 {
			err = list.Delete(ctx, key, entry.Revision)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r records) unfinished() []client.KV[string] {
	return []client.KV[string]{r.pending, r.waiting}
}

// work takes a leased job's steps, and saves it after each.
func (e *Engine) work(ctx context.Context, l *lease.Lease) error {
	j, err := decodeJob(l.Value())
	if err != nil {
		return err
	}
	w := e.sender.NewWriter(func(ctx context.Context) error { return l.Save(ctx, j.encode()) })
	for !j.done() {
		w.Place = j.Place
		if err := e.step(ctx, j, w); err != nil {
			// What the step got done need not be in doubt next time.
			return errors.Join(err, w.SaveIfDirty(ctx))
		}
		if err := w.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) step(ctx context.Context, j *job, w *send.Writer) error {
	switch {
	case j.Change != nil:
		return e.applyChange(ctx, j)
	case j.unread():
		return e.readLate(ctx, j)
	case j.Join != nil && j.Join.Thread != nil:
		return e.openThread(ctx, j, w)
	case !j.acted():
		return e.act(ctx, j)
	case len(j.Notes) > 0:
		return e.sendNote(ctx, j, w)
	}
	return e.await(ctx, j)
}

// sweep takes up the jobs that other copies left, and now and then forgets old ones.
func (e *Engine) sweep(ctx context.Context) {
	forgot := time.Now()
	for {
		for _, list := range e.records.unfinished() {
			for entry, err := range list.All(ctx) {
				if err == nil {
					e.start(entry.Value)
				}
			}
		}
		if time.Since(forgot) > forgetEvery {
			forgot = time.Now()
			if err := e.records.forgetJobs(ctx, forgot.Add(-keepJobs)); err != nil && ctx.Err() == nil {
				e.log.Warn("cannot forget old messages", "error", err)
			}
		}
		if retry.Sleep(ctx, sweepEvery) != nil {
			return
		}
	}
}

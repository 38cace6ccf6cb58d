// Package retention deletes whole sessions that have been idle for too long.
package retention

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// Idle yields the sessions that have nothing running, queued, held or lost, and
// no event since a time. An error is the last thing yielded.
func Idle(ctx context.Context, c *client.Client, since time.Time) iter.Seq2[events.Summary, error] {
	return func(yield func(events.Summary, error) bool) {
		for q := (client.Query{Archived: true, Limit: 500, Before: since}); ; {
			page, err := c.List(ctx, q)
			if err != nil {
				yield(events.Summary{}, err)
				return
			}
			for _, s := range page.Sessions {
				if s.Activity == events.ActivityIdle && !touchedSince(ctx, c, s, since) && !yield(s, nil) {
					return
				}
			}
			q.Cursor = page.Next
			if q.Cursor == "" {
				return
			}
		}
	}
}

// touchedSince also counts what a list leaves out of a session's age, such as being forked or
// attached to a thread. A log that cannot be read is left for [Delete] to report.
func touchedSince(ctx context.Context, c *client.Client, listed events.Summary, since time.Time) bool {
	if !listed.Updated.Before(since) {
		return true
	}
	s, err := c.Session(ctx, listed.ID)
	if err != nil {
		return false
	}
	state, err := s.State(ctx)
	return err == nil && !state.Updated.Before(since)
}

// Delete stores the command that deletes an idle session, and returns its input
// id. The command is refused if the session has been used since it was listed.
func Delete(ctx context.Context, c *client.Client, idle events.Summary) (*client.Session, string, error) {
	s, err := c.Session(ctx, idle.ID)
	if err != nil {
		return nil, "", err
	}
	state, err := s.State(ctx)
	if err != nil {
		return nil, "", err
	}
	// Every owner that prunes derives the same id, so they send one command between them.
	id := fmt.Sprint("prune:", idle.Seq)
	_, err = s.Post(ctx, events.Command{
		Kind: events.KindDelete, InputID: id, Generation: idle.Turns, Revision: state.Settings.Revision,
		Reason: "idle since " + idle.Updated.Format(time.DateOnly),
	})
	return s, id, err
}

// Run prunes one pool now and then every so often, until ctx ends.
func Run(ctx context.Context, c *client.Client, pool string, age time.Duration, log *slog.Logger) {
	for {
		for s, err := range Idle(ctx, c, time.Now().Add(-age)) {
			if err == nil && s.Pool == pool {
				_, _, err = Delete(ctx, c, s)
			}
			if err != nil && ctx.Err() == nil && !errors.Is(err, events.ErrDeleted) {
				log.Warn("could not prune", "session", s.ID, "error", err)
			}
		}
		if retry.Sleep(ctx, min(max(age/4, time.Second), time.Hour)) != nil {
			return
		}
	}
}

package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/schedules"
)

// Schedule is a prompt that is sent at set times.
type Schedule struct {
	action
	Config config.Schedule
	Times  schedules.Times

	catchUp time.Duration
}

func newSchedule(name string, c config.Schedule, cfg *config.Config) (s *Schedule, err error) {
	s = &Schedule{Config: c, catchUp: max(cmp.Or(c.CatchUp.Std(), time.Hour), time.Minute)}
	s.Times, err = schedules.Parse(c.Cron, c.TimeZone)
	if err != nil {
		return nil, err
	}
	s.action, err = newAction("schedule", name, c.Action, cfg)
	if err != nil {
		return nil, err
	}
	switch {
	case len(c.Conversation) > events.MaxKeyBytes:
		return nil, fmt.Errorf("conversation is longer than %d bytes", events.MaxKeyBytes)
	case !c.GitHub.Token.IsZero() && (c.GitHub.Repo == "" || c.GitHub.Number == ""):
		return nil, errors.New("github needs repo and number, since a schedule has no payload to take them from")
	}
	if _, err := s.plan(time.Now()); err != nil {
		return nil, fmt.Errorf("prompt could never be sent: %w", err)
	}
	return s, nil
}

// plan's text is all the operator's, so it may be a command for the agent or the shell.
func (s *Schedule) plan(due time.Time) (Plan, error) {
	plan := Plan{ID: s.Name + "@" + due.UTC().Format(time.RFC3339)}
	if name := strings.TrimSpace(s.Config.Conversation); name != "" {
		plan.parts = []string{name}
	}
	return s.complete(plan, payloads.Of(map[string]string{"schedule": s.Name, "due": due.Format(time.RFC3339), "date": due.Format(time.DateOnly)}))
}

// firstSeen is when any edge first had a schedule's times, or when the store was
// restored. What was due before then never was, or may have run since the backup.
func firstSeen(ctx context.Context, c *client.Client, s *Schedule) (time.Time, error) {
	bucket, err := client.Bucket[time.Time](c, "schedules", s.Name)
	if err != nil {
		return time.Time{}, err
	}
	entry, err := bucket.Create(ctx, s.Config.Cron+"\n"+s.Config.TimeZone, time.Now().UTC())
	if err != nil {
		return time.Time{}, err
	}
	restored, err := c.Restored(ctx)
	return slices.MaxFunc([]time.Time{entry.Value, restored}, time.Time.Compare), err
}

func (e *edge) run(ctx context.Context, s *Schedule, since time.Time) {
	s.Times.Run(ctx, since, s.catchUp, func(due time.Time) error {
		plan, err := s.plan(due)
		var got accepted
		if err == nil {
			got, err = e.ledger.accept(ctx, &s.action, plan)
		}
		e.note(s.source(), got, err)
		return err
	})
}

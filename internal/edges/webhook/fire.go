package webhook

import (
	"context"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Fire sends the schedule's prompt now, as a due time would, and returns its receipt as
// it stands. c must be an admin's client on NATS, and the system log says whose.
//
// The same id fires once. No id can be a due time's, so the timetable is as it was.
func (s *Schedule) Fire(ctx context.Context, c *client.Client, id string) (events.Receipt, error) {
	plan, err := s.plan(time.Now().In(s.Times.Zone()))
	if err != nil {
		return events.Receipt{}, err
	}
	plan.ID = s.Name + "@manual:" + id
	if err := events.CheckKey("id", plan.ID); err != nil {
		return events.Receipt{}, err
	}
	// The turn is the schedule's, so only this says who was behind it.
	// It comes first: after a crash, a spare entry is better than none.
	act := events.AdminAct{Act: "schedule.fired", Subject: s.Name, Detail: plan.ID}
	if err := c.RecordAct(ctx, act); err != nil {
		return events.Receipt{}, err
	}
	got, err := (&ledger{c}).accept(ctx, &s.action, plan)
	return got.receipt, err
}

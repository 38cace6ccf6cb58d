package tally

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

// liftKey takes the name of a day or a month.
func liftKey(period string) string { return "lift/" + period }

// Unlisted reports whether a spender needs no entry in the user directory.
func Unlisted(spender string) bool {
	return spender == events.Operator || strings.Contains(spender, ":")
}

// Lifting is an admin's order to raise a cap to an amount, or with zero without limit.
type Lifting struct {
	By, Spender events.Principal
	Period      string
	To          float64
}

// Lift raises a cap until its period ends, in each of the pools where that is a
// rise. It replaces any earlier lift. The caller has checked that it is an admin's.
func Lift(ctx context.Context, pools []*Tally, l Lifting, now time.Time) error {
	refusal := events.ErrNotFound.With("%s has no %s cap", l.Spender.User, l.Period)
	lifted := false
	for _, t := range pools {
		all, err := t.Standings(ctx, l.Spender, now)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(s spending.Standing) bool { return s.Period == l.Period })
		if i < 0 {
			continue
		}
		if limit := all[i].Limit; l.To != 0 && l.To < limit {
			refusal = events.ErrInvalid.With(
				"%s is below the %s cap of %s; give the new cap, and not what to add to it",
				spending.Money(l.To), l.Period, spending.Money(limit))
			continue
		}
		if err := t.lift(ctx, l, all[i], now); err != nil {
			return err
		}
		lifted = true
	}
	if lifted {
		return nil
	}
	return refusal
}

func (t *Tally) lift(ctx context.Context, l Lifting, before spending.Standing, now time.Time) error {
	if before.LiftedBy != "" && before.LiftedTo == l.To {
		return nil
	}
	extent := "without limit"
	if l.To != 0 {
		extent = "to " + spending.Money(l.To)
	}
	detail := fmt.Sprintf("the %s cap of %s, %s, until %s",
		l.Period, spending.Money(before.Limit), extent, before.Until())
	// Logging comes first, so that no lift holds which the log does not have.
	act := events.AdminAct{Act: "cap.lifted", Subject: l.Spender.User, Detail: detail, By: l.By}
	if err := t.store.RecordAct(ctx, act); err != nil {
		return err
	}
	lift := record{
		Key:      liftKey(spending.Name(l.Period, t.Day(now))),
		User:     l.Spender.User,
		UserID:   l.Spender.UserID,
		Day:      t.Day(now),
		LiftedBy: l.By.User,
		LiftedTo: l.To,
	}
	replace := func(streams.Entry[record]) (record, error) { return lift, nil }
	return t.bucket(lift.month(), l.Spender.Identity()).Update(ctx, lift.Key, replace)
}

// Package tally counts what has been spent under caps, in the bucket "spending".
//
// The logs cannot do that job, since a deleted session's is erased, and the index
// may not, since it decides nothing. The bucket has a part for each month and
// spender, and in it a record for each day and session. So no two sessions write
// one key, and a record can name the last event that it includes, which makes a
// repeated charge harmless. A reader keeps each part's sums, and asks the leader
// only for the records that were written since it last looked.
package tally

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"
	_ "time/tzdata" // caps name a zone, and a small image may have no database

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

const bucketName = "spending"

// record is what one session spent on one day, or else a lift.
type record struct {
	Key    string `json:"key"`
	User   string `json:"user"`
	UserID string `json:"user_id,omitempty"`
	Day    string `json:"day"`

	Cost float64 `json:"cost,omitempty"`
	// Unpriced counts, by agent, the turns that had no cost.
	Unpriced map[string]int `json:"unpriced,omitempty"`
	// Seq is the session's last event that these two include.
	Seq uint64 `json:"seq,omitempty"`

	LiftedBy string  `json:"lifted_by,omitempty"`
	LiftedTo float64 `json:"lifted_to,omitempty"`
}

func (r record) month() string { return spending.Name(spending.Monthly, r.Day) }

func (r record) spender() events.Principal { return events.Principal{User: r.User, UserID: r.UserID} }

// Tally is the count as one pool's caps see it. It is safe for concurrent use.
type Tally struct {
	store *streams.Store
	pool  string
	caps  spending.Caps
	zone  *time.Location

	mu       sync.Mutex
	month    string              // that accounts are of
	accounts map[string]*account // by identity
	pruned   string              // the month in which old ones were last removed
}

// New reads nothing yet.
func New(store *streams.Store, pool string, caps spending.Caps) (*Tally, error) {
	zone, err := time.LoadLocation(caps.Zone)
	if err != nil {
		return nil, fmt.Errorf("the time zone of the caps: %w", err)
	}
	return &Tally{store: store, pool: pool, caps: caps, zone: zone}, nil
}

// Day is the date that a moment counts for.
func (t *Tally) Day(now time.Time) string { return now.In(t.zone).Format(time.DateOnly) }

func (t *Tally) bucket(part ...string) streams.Bucket[record] {
	return streams.NewBucket[record](t.store, bucketName, part...)
}

var errCounted = errors.New("the event has been counted")

// Charge counts the event seq of a log, unless it or a later one has been counted.
// log must change whenever the session's numbers may repeat, as after a restore.
func (t *Tally) Charge(ctx context.Context, log string, seq uint64, report events.UsageAdded) error {
	c := report.Charge
	first := record{Key: c.Day + "/" + log, User: c.User, UserID: c.UserID, Day: c.Day}
	bucket := t.bucket(first.month(), first.spender().Identity())
	err := bucket.Update(ctx, first.Key, func(e streams.Entry[record]) (record, error) {
		if e.Value.Seq >= seq {
			return record{}, errCounted
		}
		r := first
		r.Seq = seq
		r.Cost = e.Value.Cost + report.Usage.Cost
		r.Unpriced = map[string]int{}
		maps.Copy(r.Unpriced, e.Value.Unpriced)
		if c.Unpriced != "" {
			r.Unpriced[c.Unpriced]++
		}
		return r, nil
	})
	if errors.Is(err, errCounted) {
		return nil
	}
	return err
}

// Standings has one for each of a spender's caps. They include every charge and
// lift that had returned, in any process, before the call. With no cap it reads nothing.
func (t *Tally) Standings(ctx context.Context, spender events.Principal, now time.Time) ([]spending.Standing, error) {
	if len(t.caps.Of(spender.User)) == 0 {
		return nil, nil
	}
	month := spending.Name(spending.Monthly, t.Day(now))
	a := t.account(month, spender.Identity())
	a.mu.Lock()
	defer a.mu.Unlock()
	for e, err := range t.bucket(month, spender.Identity()).After(ctx, a.revision) {
		if err != nil {
			return nil, err
		}
		a.add(e)
	}
	return t.standings(a, spender.User, now), nil
}

func (t *Tally) account(month, identity string) *account {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.month != month {
		t.month = month
		t.accounts = map[string]*account{}
	}
	if t.accounts[identity] == nil {
		t.accounts[identity] = newAccount()
	}
	return t.accounts[identity]
}

func (t *Tally) standings(a *account, spender string, now time.Time) (all []spending.Standing) {
	for _, period := range spending.Periods {
		limit, capped := t.caps.Of(spender)[period]
		if !capped {
			continue
		}
		name := spending.Name(period, t.Day(now))
		lift := a.records[liftKey(name)]
		s := spending.Standing{
			Spender:  spender,
			Pool:     t.pool,
			Period:   period,
			Limit:    limit,
			Spent:    math.Round(a.costs[name]*1e9) / 1e9, // so that ten times 0.10 reach 1.00
			Ends:     spending.End(period, now.In(t.zone)),
			Zone:     t.zone.String(),
			LiftedBy: lift.LiftedBy,
			LiftedTo: lift.LiftedTo,
			Unpriced: maps.Clone(a.unpriced[name]),
		}
		s.Reached = s.Allowed() > 0 && s.Spent >= s.Allowed()
		all = append(all, s)
	}
	return all
}

// Prune removes the months before the last. It reads only on its first call of a month.
func (t *Tally) Prune(ctx context.Context, now time.Time) error {
	year, month, _ := now.In(t.zone).Date()
	keep := time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
	t.mu.Lock()
	due := t.pruned < keep
	t.pruned = max(t.pruned, keep)
	t.mu.Unlock()
	for due {
		due = false
		for oldest, err := range t.bucket().All(ctx) {
			if err != nil || oldest.Value.month() >= keep {
				return err
			}
			if err := t.bucket(oldest.Value.month()).Clear(ctx); err != nil {
				return err
			}
			due = true
			break
		}
	}
	return nil
}

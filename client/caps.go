package client

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/internal/tally"
	"github.com/belay/belay/internal/transport/wire"
)

// Cap is a limit on what one user, route or schedule may spend in a day or a
// month, and how near they are to it. Amounts are in US dollars.
type Cap struct {
	// Spender is a user's name, "route:NAME" or "schedule:NAME".
	Spender string `json:"spender"`
	// Pool is the one whose owners have this cap.
	Pool string `json:"pool"`
	// Period is "daily" or "monthly".
	Period string `json:"period"`
	// Limit is the configured one.
	Limit float64 `json:"limit"`
	Spent float64 `json:"spent"`
	// Reached says that the spender's prompts are being refused, with [events.ErrOverCap].
	Reached bool `json:"reached"`
	// Ends is when the count starts again, and any lift ends. Zone names the time zone of the period.
	Ends time.Time `json:"ends"`
	Zone string    `json:"time_zone"`
	// LiftedBy is the admin who has lifted the cap, if one has: to LiftedTo or, if that is zero, without limit.
	LiftedBy string  `json:"lifted_by,omitempty"`
	LiftedTo float64 `json:"lifted_to,omitempty"`
	// Unpriced counts, by agent, the period's turns that had no cost to count.
	Unpriced map[string]int `json:"unpriced,omitempty"`
}

// Caps is a list of them, by pool and then by spender.
type Caps struct {
	Caps []Cap `json:"caps"`
}

// Lift raises a [Cap] until its period ends, in place of any earlier lift.
type Lift struct {
	Spender string `json:"spender"`
	Period  string `json:"period"`
	// To is the new limit, which is at least the configured one. Zero is no limit.
	To float64 `json:"to,omitempty"`
}

// Caps lists those of the client's user or, for an admin, everyone's. It needs no index and no owner.
func (c *Client) Caps(ctx context.Context) (Caps, error) {
	c, err := c.current(ctx)
	if err != nil {
		return Caps{}, err
	}
	return c.transport.caps(ctx, c.by)
}

// LiftCap is for admins, and is recorded in the system log. Repeating it changes
// nothing. It returns the spender's caps as they then are.
func (c *Client) LiftCap(ctx context.Context, lift Lift) (Caps, error) {
	c, err := c.current(ctx)
	switch {
	case err != nil:
		return Caps{}, err
	case c.by.Role != events.Admin:
		return Caps{}, events.ErrForbidden.With("only an admin can lift a cap")
	case !slices.Contains(spending.Periods, lift.Period):
		return Caps{}, events.ErrInvalid.With("a cap is daily or monthly, and not %q", events.Cut(lift.Period, 64))
	case lift.To < 0 || math.IsNaN(lift.To) || math.IsInf(lift.To, 0):
		return Caps{}, events.ErrInvalid.With("a cap cannot be lifted to %v; give an amount of dollars", lift.To)
	}
	if err := events.CheckKey("spender", lift.Spender); err != nil {
		return Caps{}, err
	}
	return c.transport.liftCap(ctx, c.by, lift)
}

func (d *direct) caps(ctx context.Context, by events.Principal) (Caps, error) {
	pools, err := tally.Pools(ctx, d.store)
	if err != nil {
		return Caps{}, err
	}
	if by.Role != events.Admin || len(pools) == 0 {
		return capsOf(ctx, pools, by)
	}
	users, err := d.directory.Users(ctx)
	if err != nil {
		return Caps{}, err
	}
	return collectCaps(pools, func(pool *tally.Tally) ([]spending.Standing, error) {
		return pool.Everyone(ctx, users, time.Now())
	})
}

func capsOf(ctx context.Context, pools []*tally.Tally, spender events.Principal) (Caps, error) {
	return collectCaps(pools, func(pool *tally.Tally) ([]spending.Standing, error) {
		return pool.Standings(ctx, spender, time.Now())
	})
}

func collectCaps(pools []*tally.Tally, read func(*tally.Tally) ([]spending.Standing, error)) (Caps, error) {
	all := []Cap{}
	for _, pool := range pools {
		standings, err := read(pool)
		if err != nil {
			return Caps{}, err
		}
		for _, standing := range standings {
			all = append(all, Cap(standing))
		}
	}
	return Caps{Caps: all}, nil
}

func (d *direct) liftCap(ctx context.Context, by events.Principal, lift Lift) (Caps, error) {
	spender := events.Principal{User: lift.Spender}
	if !tally.Unlisted(lift.Spender) {
		user, err := d.directory.User(ctx, lift.Spender)
		if errors.Is(err, events.ErrNotFound) {
			err = events.ErrNotFound.With("there is no user %q; write a route as route:NAME", lift.Spender)
		}
		if err != nil {
			return Caps{}, err
		}
		spender.UserID = user.ID
	}
	pools, err := tally.Pools(ctx, d.store)
	if err != nil {
		return Caps{}, err
	}
	lifting := tally.Lifting{By: by, Spender: spender, Period: lift.Period, To: lift.To}
	if err := tally.Lift(ctx, pools, lifting, time.Now()); err != nil {
		return Caps{}, err
	}
	return capsOf(ctx, pools, spender)
}

func (r *remote) caps(ctx context.Context, by events.Principal) (caps Caps, err error) {
	err = r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/caps"}, &caps)
	return caps, err
}

func (r *remote) liftCap(ctx context.Context, by events.Principal, lift Lift) (caps Caps, err error) {
	err = r.call(ctx, by, wire.Request{Method: http.MethodPost, Path: "/v1/caps/lifts", Body: lift}, &caps)
	return caps, err
}

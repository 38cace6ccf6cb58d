package commands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/internal/surface/describe"
)

// listedCaps is how many a reply has. An admin's may be hundreds.
const listedCaps = 20

func (c *call) caps(ctx context.Context) (Result, error) {
	if c.args != "" {
		return c.liftCap(ctx)
	}
	found, err := c.Client.Caps(ctx)
	if err != nil {
		return Result{}, err
	}
	caps := found.Caps
	me := c.Client.Principal().User
	if c.Public {
		caps = slices.DeleteFunc(caps, func(other client.Cap) bool { return other.Spender != me })
	}
	if len(caps) == 0 {
		return say("%s has no cap on spending.", me)
	}
	lines := CapLines(NearestFirst(caps)[:min(len(caps), listedCaps)])
	if more := len(caps) - listedCaps; more > 0 {
		lines = append(lines, fmt.Sprintf("The web app's Spending page has %d more.", more))
	}
	return sayLines(lines)
}

func (c *call) liftCap(ctx context.Context) (Result, error) {
	words := strings.Fields(c.args)
	if !strings.EqualFold(words[0], "lift") {
		return Result{}, c.misused()
	}
	lift, err := ParseLift(words[1:])
	if err != nil {
		return Result{}, err
	}
	lifted, err := c.Client.LiftCap(ctx, lift)
	if err != nil {
		return Result{}, err
	}
	return sayLines(CapLines(lifted.Caps))
}

// ParseLift reads "WHO daily|monthly [AMOUNT]". It goes from the end, since a name may have spaces.
func ParseLift(words []string) (lift client.Lift, err error) {
	isPeriod := func(word string) bool { return slices.Contains(spending.Periods, strings.ToLower(word)) }
	if n := len(words); n > 2 && !isPeriod(words[n-1]) && isPeriod(words[n-2]) {
		lift.To, err = strconv.ParseFloat(strings.TrimPrefix(words[n-1], "$"), 64)
		// To the client zero is no limit, which nobody means by typing it.
		if err != nil || !(lift.To > 0) || math.IsInf(lift.To, 0) {
			const fix = "give dollars above zero, like 25 or 7.50, or leave it out for no limit"
			return client.Lift{}, events.ErrInvalid.With("%q is not an amount; %s", events.Cut(words[n-1], 64), fix)
		}
		words = words[:n-1]
	}
	n := len(words)
	if n < 2 || !isPeriod(words[n-1]) {
		return client.Lift{}, events.ErrInvalid.With("name the spender, the period and any amount: kim daily 25")
	}
	lift.Spender = strings.Join(words[:n-1], " ")
	lift.Period = strings.ToLower(words[n-1])
	return lift, nil
}

// NearestFirst sorts caps by the share that is spent.
func NearestFirst(caps []client.Cap) []client.Cap {
	share := func(c client.Cap) float64 {
		if allowed := spending.Standing(c).Allowed(); allowed > 0 {
			return c.Spent / allowed
		}
		return 0
	}
	slices.SortStableFunc(caps, func(a, b client.Cap) int { return cmp.Compare(share(b), share(a)) })
	return caps
}

// CapLines has a line for each cap. They name pools only if there are several.
func CapLines(caps []client.Cap) (lines []string) {
	pools := slices.ContainsFunc(caps, func(c client.Cap) bool { return c.Pool != caps[0].Pool })
	for _, c := range caps {
		s := spending.Standing(c)
		line := s.Spender + ", " + s.Period
		if pools {
			line += " in pool " + s.Pool
		}
		line += ": " + spending.Money(s.Spent)
		if s.Allowed() > 0 {
			line += " of " + spending.Money(s.Allowed())
		} else {
			line += " with no limit"
		}
		line += " until " + s.Until()
		if notes := CapNotes(c); notes != "" {
			line += "; " + notes
		}
		lines = append(lines, line)
	}
	return lines
}

// CapNotes says whether a cap is reached or lifted, and what it could not count.
func CapNotes(c client.Cap) string {
	var notes []string
	if c.Reached {
		notes = append(notes, "reached")
	}
	if c.LiftedBy != "" {
		notes = append(notes, fmt.Sprintf("lifted from %s by %s", spending.Money(c.Limit), c.LiftedBy))
	}
	for _, agent := range slices.Sorted(maps.Keys(c.Unpriced)) {
		notes = append(notes, fmt.Sprintf("%s of %s had no cost", describe.Count(c.Unpriced[agent], "turn"), agent))
	}
	return strings.Join(notes, "; ")
}

package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

// GrantName is what to type to revoke a grant from within a session. A grant
// has its gate's id, which is unique only in the session where it was given.
func GrantName(g events.Grant, session string) string {
	if g.Session == session {
		return g.ID
	}
	return g.ID + "@" + g.Session
}

func (c *call) grants(ctx context.Context) (Result, error) {
	live, err := c.Session.Grants(ctx)
	if err != nil || len(live) == 0 {
		return Result{Reply: "There are no live grants."}, err
	}
	var lines []string
	for _, g := range live {
		lines = append(lines, GrantName(g, c.Session.ID())+": "+describe.Grant(g, time.Now()))
	}
	return sayLines(append(lines, "To end one: "+c.spell("revoke")+" "+GrantName(live[0], c.Session.ID())))
}

// revoke stores a mark after its revocations, so that a repeat of
// "revoke all" leaves later grants alone.
func (c *call) revoke(ctx context.Context) (Result, error) {
	mark := events.Command{Kind: events.KindOpen, InputID: c.stepID("")}
	if done, err := c.stored(ctx, mark.InputID); done || err != nil {
		return Result{Reply: "That was handled when it was first sent. To see what is live: " + c.spell("grants")}, err
	}
	chosen, err := c.chosenGrants(ctx)
	if err != nil {
		return Result{}, err
	}
	if len(chosen) == 0 {
		_, err := c.Session.Post(ctx, mark)
		return Result{Reply: "There are no live grants."}, err
	}
	var lines []string
	var steps []events.Command
	for _, g := range chosen {
		if g.Scope == events.ScopeDir {
			err = c.Client.Revoke(ctx, g)
		} else {
			step := events.Command{Kind: events.KindRevoke, InputID: c.stepID(g.ID), Target: g.ID}
			steps = append(steps, step)
			_, err = c.Session.Post(ctx, step)
		}
		if err != nil {
			return Result{}, err
		}
		lines = append(lines, "Revoked "+GrantName(g, c.Session.ID())+": "+g.Covers())
	}
	if _, err := c.Session.Post(ctx, mark); err != nil {
		return Result{}, err
	}
	for _, step := range steps {
		c.receipt, err = c.registry.Control(ctx, c.Session, step)
		if err != nil {
			return Result{}, err
		}
	}
	return sayLines(lines)
}

// chosenGrants takes "all" to mean the session's own grants and the sender's
// directory grants: an admin names other people's one by one.
func (c *call) chosenGrants(ctx context.Context) ([]events.Grant, error) {
	live, err := c.Session.Grants(ctx)
	all := strings.EqualFold(c.args, "all")
	live = slices.DeleteFunc(live, func(g events.Grant) bool {
		if all {
			return g.Session != c.Session.ID() && g.By.User != c.Client.Principal().User
		}
		return !strings.EqualFold(c.args, GrantName(g, c.Session.ID())) && !strings.EqualFold(c.args, GrantName(g, ""))
	})
	if err == nil && len(live) == 0 && !all {
		err = events.ErrNotFound.With("there is no live grant %q; %s lists them",
			events.Cut(c.args, 96), c.spell("grants"))
	}
	return live, err
}

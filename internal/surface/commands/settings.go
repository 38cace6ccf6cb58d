package commands

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) configure(ctx context.Context, change events.Change, reply string) (Result, error) {
	return Result{Reply: reply}, c.control(ctx, events.Command{Kind: events.KindConfigure, Change: &change})
}

// show replies with a line about the settings.
func (c *call) show(ctx context.Context, line func(events.Settings) string) (Result, error) {
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	return Result{Reply: line(state.Settings)}, nil
}

func (c *call) title(ctx context.Context) (Result, error) {
	if c.args == "" {
		return c.show(ctx, func(s events.Settings) string { return "Title: " + cmp.Or(s.Title, "none yet") })
	}
	title := strings.Join(strings.Fields(c.args), " ")
	return c.configure(ctx, events.Change{Title: title}, "Title: "+title)
}

func (c *call) mode(ctx context.Context) (Result, error) {
	if c.args == "" {
		return c.show(ctx, func(s events.Settings) string {
			return "Mode: " + describe.Mode(s.Mode) + "\nThe modes are plan, default, accept_edits and dont_ask."
		})
	}
	mode := events.Mode(strings.NewReplacer(" ", "_", "-", "_", "'", "", "’", "").Replace(strings.ToLower(c.args)))
	return c.setMode(ctx, mode)
}

func (c *call) setMode(ctx context.Context, mode events.Mode) (Result, error) {
	res, err := c.configure(ctx, events.Change{Mode: mode}, "Mode: "+describe.Mode(mode))
	if err != nil {
		return res, err
	}
	body, err := c.cause(ctx)
	if configured, _ := body.(events.SessionConfigured); configured.Deferred {
		res.Reply += "\nThe agent enters or leaves plan mode once the running turn ends."
	}
	return res, err
}

// plan enters plan mode, and then sends its text, if it has any, as a prompt.
func (c *call) plan(ctx context.Context) (Result, error) {
	if c.args == "" {
		return c.setMode(ctx, events.ModePlan)
	}
	change := events.Change{Mode: events.ModePlan}
	enter := events.Command{Kind: events.KindConfigure, InputID: c.stepID("mode"), Change: &change}
	// With no owner it is stored all the same, and ahead of the prompt.
	if _, err := c.registry.Control(ctx, c.Session, enter); err != nil && !errors.Is(err, ErrNoOwner) {
		return Result{}, err
	}
	return c.submit(events.KindSubmit, c.args)
}

func (c *call) timeout(ctx context.Context) (Result, error) {
	const label = "Gate timeout: "
	if c.args == "" {
		return c.show(ctx, func(s events.Settings) string { return label + describe.GateTimeout(s.GateTimeout) })
	}
	timeout := strings.ToLower(strings.Join(strings.Fields(c.args), ""))
	if timeout == "off" || timeout == "never" {
		timeout = events.TimeoutNone
	}
	res, err := c.configure(ctx, events.Change{GateTimeout: timeout}, label+describe.GateTimeout(timeout))
	if err != nil {
		return res, err
	}
	body, err := c.cause(ctx)
	if configured, _ := body.(events.SessionConfigured); err == nil && configured.Change.GateTimeout == "" {
		return Result{}, events.ErrUnsupported.With("the session's owner is too old for that, and has changed nothing")
	}
	return res, err
}

func (c *call) move(ctx context.Context) (Result, error) {
	if _, err := c.configure(ctx, events.Change{Workspace: c.args}, ""); err != nil {
		return Result{}, err
	}
	return c.show(ctx, func(s events.Settings) string { return "Workspace: " + s.Workspace })
}

func (c *call) archive(ctx context.Context) (Result, error) {
	if c.name == "unarchive" {
		return c.configure(ctx, events.Change{Archived: new(false)}, "The session is listed again.")
	}
	return c.configure(ctx, events.Change{Archived: new(true)}, "Archived. A new prompt brings the session back.")
}

func (c *call) share(ctx context.Context) (Result, error) {
	var members []string
	for name := range strings.FieldsSeq(strings.ReplaceAll(c.args, ",", " ")) {
		if strings.EqualFold(name, "everyone") {
			name = events.Everyone
		} else if c.name == "share" && name != events.Everyone && !strings.Contains(name, ":") {
			// Only the operator can look; for anyone else the name is taken on trust.
			if _, err := c.Client.User(ctx, name); errors.Is(err, events.ErrNotFound) {
				return Result{}, err
			}
		}
		members = append(members, name)
	}
	change := events.Change{Share: members}
	if c.name == "unshare" {
		change = events.Change{Unshare: members}
	}
	if len(members) > 0 {
		if _, err := c.configure(ctx, change, ""); err != nil {
			return Result{}, err
		}
	}
	return c.show(ctx, func(s events.Settings) string {
		return "Shared with: " + cmp.Or(describe.Members(s.Members), "nobody; only its creator and admins see it")
	})
}

func (c *call) budget(ctx context.Context) (Result, error) {
	if c.args == "" {
		return c.show(ctx, func(s events.Settings) string { return "Budget: " + describe.Budget(s.Budget) })
	}
	budget, ok := parseBudget(strings.ToLower(c.args))
	if !ok {
		return Result{}, events.ErrInvalid.With(
			"give a number of tokens such as 200k, a cost such as cost=5, both, or off")
	}
	return c.configure(ctx, events.Change{Budget: &budget}, "Budget: "+describe.Budget(budget))
}

var (
	// A comma must group thousands: in 1,5 it may be a decimal one.
	tokenAmount = lazy.Regexp(`^(?:tokens=)?((?:\d{1,3}(?:,\d{3})+|\d+|\d*\.\d+)(?:k|m|e\d+)?)$`)
	costAmount  = lazy.Regexp(`^(?:cost=\$?|\$)(\d+|\d*\.\d+)$`)
	spellAmount = strings.NewReplacer(",", "", "k", "e3", "m", "e6")
)

// parseBudget takes each limit once, or "200 000" would be a limit of 0, which is none.
func parseBudget(text string) (b events.Budget, ok bool) {
	if text == "off" || text == "none" {
		return b, true
	}
	amounts := map[*regexp.Regexp]float64{}
	for word := range strings.FieldsSeq(text) {
		if word == "tokens" {
			continue
		}
		form := tokenAmount()
		if costAmount().MatchString(word) {
			form = costAmount()
		}
		m := form.FindStringSubmatch(word)
		if _, twice := amounts[form]; twice || m == nil {
			return b, false
		}
		amounts[form], _ = strconv.ParseFloat(spellAmount.Replace(m[1]), 64) // one too large is +Inf
	}
	tokens, cost := amounts[tokenAmount()], amounts[costAmount()]
	if len(amounts) == 0 || tokens != math.Trunc(tokens) || max(tokens, cost) >= 1e15 {
		return b, false
	}
	return events.Budget{Tokens: int64(tokens), Cost: cost}, true
}

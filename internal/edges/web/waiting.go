package web

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	approval "github.com/belay/belay/internal/approval/policy"
)

// maxWaiting bounds the sessions in one answer.
const maxWaiting = 500

type waitingList struct {
	Sessions []waitingSession `json:"sessions"`
	// More says that there may be others, which the cursor Next leads to.
	More bool   `json:"more,omitempty"`
	Next string `json:"next,omitempty"`
}

type waitingSession struct {
	Session events.Summary `json:"session"`
	Input   inputView      `json:"input"`
	Gates   []gateView     `json:"gates"`
	// Leftovers is what a lost turn may have left half done.
	Leftovers string `json:"leftovers,omitempty"`
}

func (c *call) waiting() error {
	limit, err := c.number("limit", 0)
	if err != nil {
		return err
	}
	limit = min(cmp.Or(limit, maxWaiting), maxWaiting)
	list := waitingList{Sessions: []waitingSession{}, Next: c.query("cursor")}
	// Not all that waits is the caller's to settle, so filling a page may take several.
	list.More = c.as.Principal().Role.AtLeast(events.Driver)
	for list.More && len(list.Sessions) < limit {
		q := client.Query{Waiting: true, Archived: true, Cursor: list.Next, Limit: limit - len(list.Sessions)}
		page, err := c.as.List(c.ctx, q)
		if err != nil {
			return err
		}
		items, err := c.waitingInAll(page.Sessions)
		if err != nil {
			return err
		}
		list.Sessions = append(list.Sessions, items...)
		list.Next = page.Next
		list.More = page.Next != ""
	}
	return c.ok(list)
}

func (c *call) waitingInAll(sessions []events.Summary) ([]waitingSession, error) {
	separate, err := c.separateApprovers(sessions)
	if err != nil {
		return nil, err
	}
	items := make([]waitingSession, len(sessions))
	group, ctx := errgroup.WithContext(c.ctx)
	group.SetLimit(8)
	for i, s := range sessions {
		group.Go(func() error {
			item, err := c.waitingIn(ctx, s.ID, separate[s.Pool])
			if errors.Is(err, events.ErrUnavailable) || ended(err) {
				return err
			}
			if err == nil { // one that is unshared, deleted or damaged does not hide the rest
				items[i] = item
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(items, func(item waitingSession) bool { return item.Session.ID == "" }), err
}

// separateApprovers says, for each session's pool, whether people may not approve their
// own turns there. Its owners record that; an earlier release's do not.
func (c *call) separateApprovers(sessions []events.Summary) (map[string]bool, error) {
	recorded, err := client.Bucket[bool](c.Client, "policies", "separate_approver")
	if err != nil {
		return nil, err
	}
	separate := map[string]bool{}
	for _, s := range sessions {
		if _, known := separate[s.Pool]; known {
			continue
		}
		entry, err := recorded.Get(c.ctx, s.Pool)
		if err != nil {
			return nil, err
		}
		separate[s.Pool] = entry.Value
	}
	return separate, nil
}

// waitingIn returns the zero value if nothing there is the caller's to settle.
func (c *call) waitingIn(ctx context.Context, id string, separateApprover bool) (none waitingSession, _ error) {
	s, err := c.as.Session(ctx, id)
	if err != nil {
		return none, err
	}
	state, err := s.State(ctx)
	if err != nil || state.Turn == nil {
		return none, err
	}
	by := c.as.Principal()
	ownTurn := separateApprover && slices.Contains(approval.Prompters(*state.Turn), by.User)
	mayApprove := by.Role.AtLeast(events.Approver) && !ownTurn
	summary := state.Summary()
	mine := slices.DeleteFunc(state.Gates, func(g events.Gate) bool {
		return g.Kind != events.GateQuestion && !mayApprove
	})
	if len(mine) == 0 && !state.Lost {
		return none, nil
	}
	input := state.Turn.Admission
	input.Prompt = events.Prompt{Text: events.Cut(input.Prompt.Text, 400)}
	gates, err := drawGates(ctx, s, mine)
	return waitingSession{summary, drawInput(input), gates, drawLeftovers(state)}, err
}

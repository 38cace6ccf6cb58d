package web

import (
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// maxWaiting bounds the sessions in one answer.
const maxWaiting = 50

type waitingList struct {
	Sessions []waitingSession `json:"sessions"`
	// More says that others will be listed once these are settled.
	More bool `json:"more,omitempty"`
}

type waitingSession struct {
	Session events.Summary `json:"session"`
	Input   inputView      `json:"input"`
	Gates   []gateView     `json:"gates"`
	// Leftovers is what a lost turn may have left half done.
	Leftovers string `json:"leftovers,omitempty"`
}

func (c *call) waiting() error {
	stalled, err := c.stalled.get(c.ctx, time.Second, c.Client.Stalled)
	if err != nil {
		return err
	}
	list, by := waitingList{Sessions: []waitingSession{}}, c.as.Principal()
	for _, entry := range stalled {
		if !by.Role.AtLeast(events.Driver) || !entry.OpenTo(by) {
			continue
		}
		if list.More = len(list.Sessions) == maxWaiting; list.More {
			break
		}
		item, err := c.waitingIn(entry.ID)
		if errors.Is(err, events.ErrUnavailable) || ended(err) {
			return err
		} else if err == nil && item != nil { // one that is unshared, deleted or damaged does not hide the rest
			list.Sessions = append(list.Sessions, *item)
		}
	}
	return c.ok(list)
}

// waitingIn asks the log, since the list may be a moment old.
func (c *call) waitingIn(id string) (*waitingSession, error) {
	s, err := c.as.Session(c.ctx, id)
	if err != nil {
		return nil, err
	}
	state, err := s.State(c.ctx)
	if err != nil || state.Turn == nil {
		return nil, err
	}
	mine := slices.DeleteFunc(state.Gates, func(g events.Gate) bool {
		return g.Kind != events.GateQuestion && !c.as.Principal().Role.AtLeast(events.Approver)
	})
	if len(mine) == 0 && !state.Lost {
		return nil, nil
	}
	input := state.Turn.Admission
	input.Prompt = events.Prompt{Text: events.Cut(input.Prompt.Text, 400)}
	gates, err := drawGates(c.ctx, s, mine)
	return &waitingSession{state.Summary(), drawInput(input), gates, drawLeftovers(state)}, err
}

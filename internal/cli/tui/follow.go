package tui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

const pageTurns = 30

// shownTurn is a finished turn, with its drawing at the last width.
type shownTurn struct {
	events.Turn
	width int
	text  string
}

func (m *model) attach(s *client.Session) tea.Cmd {
	m.leave()
	ctx, leave := context.WithCancel(m.ctx)
	m.Session = s
	m.leave = leave
	m.picker = nil
	m.state = nil
	m.gates = nil
	m.turns = nil
	m.calls = newCalls(false)
	m.older = ""
	m.seen = seen{}
	m.reader = reader{touched: time.Now()}
	// show applies a change, unless the person has moved on to another session.
	show := func(change func()) {
		m.program.Send(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			before := m.state
			change()
			if m.Bell && needsPerson(m.Client.Principal(), m.rights, before, m.state) {
				return tea.Raw("\a")
			}
			return nil
		})
	}
	return func() tea.Msg {
		err := m.follow(ctx, s, show)
		show(func() { m.note = err.Error() })
		return nil
	}
}

// follow runs beside the interface, and reaches the model only through show.
func (m *model) follow(ctx context.Context, s *client.Session, show func(func())) error {
	outlast := func(try func() error) error {
		return retry.WhileUnavailable(ctx, func() { show(func() { m.offline = true }) }, try)
	}
	var f *client.Follower
	if err := outlast(func() (err error) { f, err = s.Follow(ctx); return err }); err != nil {
		return err
	}
	defer f.Close()

	var gates []events.Gate
	var rights client.Rights
	for u := (client.Update{Resync: true}); ; {
		var page client.History
		state := f.State().Clone()
		err := outlast(func() (err error) {
			if turn, ended := u.Event.Turn(); ended {
				turn, err = client.Whole(ctx, s, turn)
				page.Turns = []events.Turn{turn}
			} else if u.Resync {
				page, err = s.History(ctx, "", pageTurns)
			}
			if err == nil && !slices.EqualFunc(gates, state.Gates, func(a, b events.Gate) bool { return a.ID == b.ID }) {
				gates, err = wholeGates(ctx, s, state.Gates)
				rights, _ = s.Rights(ctx) // failing that, they are what the role suggests
			}
			return err
		})
		if err != nil {
			return err
		}
		open := gates
		offered := rights
		resync := u.Resync
		show(func() {
			m.seen.redraw(m.gates, state, m.Client.Principal())
			m.state = state
			m.gates = open
			m.rights = offered
			m.offline = false
			if resync {
				m.turns = nil
				m.older = page.Older
			}
			m.addTurns(page.Turns)
		})
		if err := outlast(func() (err error) { u, err = f.Next(ctx); return err }); err != nil {
			return err
		}
	}
}

func wholeGates(ctx context.Context, s *client.Session, gates []events.Gate) (whole []events.Gate, err error) {
	for _, g := range gates {
		if g, err = client.Whole(ctx, s, g); err != nil {
			return nil, err
		}
		whole = append(whole, g)
	}
	return whole, nil
}

// addTurns keeps each turn once, in order: history and live events may overlap.
func (m *model) addTurns(turns []events.Turn) {
	for _, turn := range turns {
		clear(m.calls.live)
		at, found := slices.BinarySearchFunc(m.turns, turn.Generation, func(t shownTurn, g uint64) int {
			return int(t.Generation) - int(g)
		})
		if !found {
			m.turns = slices.Insert(m.turns, at, shownTurn{Turn: turn})
		}
	}
}

func (m *model) readOlder() tea.Cmd {
	s := m.Session
	cursor := m.older
	if cursor == "" {
		return nil
	}
	return background(func() func() tea.Cmd {
		page, err := s.History(m.ctx, cursor, pageTurns)
		return func() tea.Cmd {
			if err != nil {
				m.note = err.Error()
			} else if m.Session == s && m.older == cursor {
				lines := m.transcript.TotalLineCount()
				m.older = page.Older
				m.addTurns(page.Turns)
				m.layOut()
				m.transcript.SetYOffset(m.transcript.TotalLineCount() - lines)
			}
			return nil
		}
	})
}

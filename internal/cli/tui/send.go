package tui

import (
	"cmp"
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/typed"
)

// send takes what was typed as a command, an answer or a prompt.
func (m *model) send() tea.Cmd {
	text := strings.TrimSpace(m.input.Value())
	id := client.NewID()
	s := m.Session
	if text == "" {
		return nil
	}
	save := !strings.HasPrefix(m.input.Value(), " ") // as in a shell
	if text == "/quit" {
		return tea.Quit
	}
	if name, args := commands.Split(text, "/"); name == fileCommand && !m.Registry.Claims(name) {
		if err := m.stage(args); err != nil {
			m.note = err.Error()
		} else {
			m.clearInput()
			m.remember(text, save)
		}
		return nil
	}
	var cards typed.Cards
	if m.state != nil {
		cards = typed.OnScreen(m.state, m.seen.gates, m.Client.Principal(), m.seen.begun)
	}
	parsed := typed.Read(typed.Text{Words: text}, m.Registry.Claims, cards)
	if parsed.Problem != nil {
		m.refuse(text, parsed.Problem)
		return nil
	}
	m.clearInput()
	m.transcript.GotoBottom()
	m.note = ""
	if m.mayAnswer() {
		m.note = parsed.Hint
	}
	// An answer is for one card, so a slip of Up and Enter must not give it to another.
	if parsed.Answer == nil {
		m.remember(text, save)
	}
	var files []client.File
	if parsed.Answer == nil && parsed.Command == "" {
		files = m.files
		m.files = nil
	}

	return m.store(text, files, func() (res commands.Result, err error) {
		if parsed.Answer != nil {
			_, err = s.Control(m.ctx, events.Command{Kind: events.KindAnswer, InputID: id, Answer: parsed.Answer})
			return res, err
		}
		res, isCommand, err := m.Registry.Handle(m.ctx, commands.Request{
			Client:   m.Client,
			Session:  s,
			InputID:  id,
			Text:     text,
			Defaults: m.Defaults,
		})
		if !isCommand {
			res.Submit = &client.Input{ID: id, Text: text, Files: files}
		}
		if err != nil || res.Submit == nil {
			return res, err
		}
		r, err := cmp.Or(res.Attach, s).Submit(m.ctx, *res.Submit)
		return res, cmp.Or(err, r.Err())
	})
}

// refuse says why text was not sent. A slip stays in the box to be mended. An answer
// that missed its card leaves the box, so that the next is begun afresh.
func (m *model) refuse(text string, why error) {
	m.note = why.Error()
	if !errors.Is(why, events.ErrInvalid) {
		m.clearInput()
		m.note += "\nYou wrote: " + text
	}
}

// store repeats do, which has a fixed input id, until it is stored. If it is
// refused, what was typed goes back in the box, and its files wait again.
func (m *model) store(text string, files []client.File, do func() (commands.Result, error)) tea.Cmd {
	earlier := m.sent
	done := make(chan struct{})
	m.sent = done
	return background(func() func() tea.Cmd {
		defer close(done)
		<-earlier
		var res commands.Result
		err := retry.WhileUnavailable(m.ctx, nil, func() (err error) { res, err = do(); return err })
		return func() tea.Cmd {
			m.note = cmp.Or(res.Reply, m.note)
			if err != nil {
				m.files = append(files, m.files...)
				m.note = err.Error()
				if m.input.Value() == "" {
					m.input.SetValue(text)
				}
			}
			if res.Attach != nil {
				return m.attach(res.Attach)
			}
			return nil
		}
	})
}

// stop stops the turn that is on screen, and no later one.
func (m *model) stop() tea.Cmd {
	if m.state == nil || !m.state.Running() {
		return nil
	}
	s := m.Session
	cancel := events.Command{Kind: events.KindCancel, InputID: client.NewID(), Generation: m.state.Generation}
	return m.store("", nil, func() (commands.Result, error) {
		_, err := s.Post(m.ctx, cancel)
		return commands.Result{}, err
	})
}

// complete finishes a command's name, or lists those that it could be.
func (m *model) complete() {
	begun, isCommand := strings.CutPrefix(m.input.Value(), "/")
	var names []string
	for _, info := range m.Registry.List() {
		if isCommand && strings.HasPrefix(info.Name, begun) {
			names = append(names, "/"+info.Name)
		}
	}
	m.note = strings.Join(names, "  ")
	if len(names) == 1 {
		m.input.SetValue(names[0] + " ")
		m.note = ""
	}
}

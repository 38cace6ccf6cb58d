// Package tui is `belay chat`: a full-screen terminal client.
//
// Replies are drawn with package markup and not with a terminal Markdown library,
// because markup hands over text after Markdown's escapes have been undone. That
// is the only point at which `&#27;` can be made harmless.
package tui

import (
	"context"
	"io"
	"time"

	"charm.land/bubbles/v2/textarea"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/commands"
)

// Options says what to chat with.
type Options struct {
	Client   *client.Client
	Registry *commands.Registry
	// Session is nil to begin with the picker.
	Session *client.Session
	// Defaults are for new sessions.
	Defaults events.Spec
	// History is the file that keeps what was sent from one run to the next. It may be empty.
	History string
	Bell    bool
	In      io.Reader
	Out     io.Writer
}

// Run returns when the person leaves. Leaving cancels nothing.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{
		Options:    o,
		ctx:        ctx,
		input:      textarea.New(),
		transcript: viewport.New(),
		leave:      func() {},
		sent:       make(chan struct{}),
	}
	close(m.sent)
	m.history.path = o.History
	if err := m.history.load(); err != nil {
		m.note = "Up cannot recall what you sent before: " + err.Error()
	}
	m.input.ShowLineNumbers = false
	m.input.CharLimit = 0
	m.input.MaxHeight = 0
	m.input.Prompt = "› "
	m.input.SetStyles(textarea.Styles{Focused: textarea.StyleState{Placeholder: faint}})
	m.input.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	m.input.Focus()
	m.program = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(o.In), tea.WithOutput(o.Out))
	_, err := m.program.Run()
	return err
}

type model struct {
	Options
	ctx     context.Context
	program *tea.Program

	width, height int
	input         textarea.Model
	transcript    viewport.Model
	blocks        []string // what the transcript was last given
	picker        *picker  // nil while chatting
	history       history

	// Of the session on screen.
	leave   context.CancelFunc
	state   *events.State
	gates   []events.Gate // whole
	rights  client.Rights // as they were when the gates last changed
	turns   []shownTurn
	calls   calls
	older   string // the cursor of the turns before those
	offline bool
	note    string // the answer to the last thing typed

	// files wait for the next prompt.
	files []client.File

	seen   seen
	reader reader
	// sent is closed when the last thing typed has been stored, which keeps them in order.
	sent chan struct{}
}

func (m *model) Init() tea.Cmd {
	if m.Session == nil {
		return m.pick()
	}
	return m.attach(m.Session)
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.reader.touched = time.Now()
		cmd = m.press(msg)
	case tea.PasteMsg:
		cmd = m.edit(msg)
	case func() tea.Cmd: // the result of work in the background
		cmd = msg()
	default:
		m.input, cmd = m.input.Update(msg)
		return m, cmd
	}
	m.layOut()
	return m, tea.Batch(cmd, m.readAbridged(), m.markRead())
}

// background runs work off the interface's goroutine, and then what it returns on it.
func background(work func() func() tea.Cmd) tea.Cmd { return func() tea.Msg { return work() } }

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	switch {
	case name == "ctrl+c" && m.input.Value() != "":
		m.clearInput()
		return nil
	case name == "ctrl+c", name == "ctrl+d" && m.input.Value() == "":
		return tea.Quit
	case m.picker != nil:
		return m.pressInPicker(key)
	}
	switch name {
	case "enter":
		return m.send()
	case "esc":
		return m.stop()
	case "ctrl+l":
		return m.pick()
	case "ctrl+o":
		m.toggleOutput()
	case "up", "ctrl+p":
		if !m.recall(+1) {
			return m.edit(key)
		}
	case "down", "ctrl+n":
		if !m.recall(-1) {
			return m.edit(key)
		}
	case "tab":
		if cmd := m.completeMention(); cmd != nil {
			return cmd
		}
		m.complete()
	case "pgup":
		m.transcript.PageUp()
		if m.transcript.AtTop() {
			return m.readOlder()
		}
	case "pgdown":
		m.transcript.PageDown()
	default:
		return m.edit(key)
	}
	return nil
}

func (m *model) edit(msg tea.Msg) (cmd tea.Cmd) {
	m.beginTyping()
	m.input, cmd = m.input.Update(msg)
	return cmd
}

// beginTyping comes before every change to the box, and notes which cards new text could mean.
func (m *model) beginTyping() {
	if m.input.Value() == "" {
		m.seen.begin(m.gates)
	}
}

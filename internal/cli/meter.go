package cli

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/cli/term"
)

// meter shows the progress of long work on standard error: one line that is
// rewritten on a terminal, and a line now and then elsewhere.
type meter struct {
	out   term.Output
	what  string
	next  time.Time
	shown bool
}

func (a *app) meter(what string) *meter {
	return &meter{out: term.NewOutput(a.err), what: what, next: time.Now().Add(time.Second)}
}

func (m *meter) share(done float64) { m.show("%.0f%%", 100*done) }

func (m *meter) count(done int) { m.show("%d messages", done) }

func (m *meter) show(format string, value any) {
	if time.Now().Before(m.next) {
		return
	}
	text := m.what + ": " + fmt.Sprintf(format, value)
	if m.out.Terminal {
		fmt.Fprint(m.out.W, text, "\x1b[K\r") // so whatever is written next covers it
		m.next = time.Now().Add(200 * time.Millisecond)
		m.shown = true
	} else {
		fmt.Fprintln(m.out.W, text)
		m.next = time.Now().Add(5 * time.Second)
	}
}

func (m *meter) done() {
	if m.shown {
		fmt.Fprint(m.out.W, "\x1b[K")
	}
}

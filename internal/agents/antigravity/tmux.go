package antigravity

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/lazy"
)

// Pane is a tmux pane. An empty Socket means the user's default server.
type Pane struct{ Target, Socket string }

// clearPrompt dismisses the prompt that agy's terminal keeps after an answer by
// RPC. It sends only Escape, which cannot approve anything, and only while that
// prompt is on screen and no request is open for the key to decline.
func (t *turn) clearPrompt(ctx context.Context, answered step) error {
	if t.Pane.Target == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	screen, err := t.Pane.tmux(ctx, "capture-pane", "-p", "-J")
	if err != nil || !showsPrompt(screen, answered.caption()) {
		return err
	}
	_, own, others, err := t.read(ctx)
	if err != nil || slices.ContainsFunc(slices.Concat(own, others), func(s step) bool { return s.waiting() && s.at != answered.at }) {
		return err
	}
	_, err = t.Pane.tmux(ctx, "send-keys", "Escape")
	return err
}

func (p Pane) tmux(ctx context.Context, command string, args ...string) (string, error) {
	args = append([]string{command, "-t", p.Target}, args...)
	if p.Socket != "" {
		args = append([]string{"-S", p.Socket}, args...)
	}
	out, err := exec.CommandContext(ctx, "tmux", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %s: %w: %s", command, err, strings.TrimSpace(string(out)))
	}
	return string(out), nil
}

var firstEntry = lazy.Regexp(`^\W*1[.)]\s`)

// showsPrompt reports whether the screen ends in a numbered menu with the
// caption just above it. agy's footers show that its input box has the keys.
func showsPrompt(screen, caption string) bool {
	const above, below = 8, 16
	lines := strings.Split(strings.TrimSpace(screen), "\n")
	for i, line := range slices.Backward(lines) {
		if len(lines)-i > below || strings.Contains(line, "? for shortcuts") ||
			strings.Contains(line, "esc to cancel") {
			return false
		}
		if firstEntry().MatchString(line) {
			want := words(caption)
			shown := words(strings.Join(lines[max(i-above, 0):i], " "))
			return len(want) > 0 && strings.Contains(" "+strings.Join(shown, " ")+" ", " "+strings.Join(want, " ")+" ")
		}
	}
	return false
}

// words leaves out the lines of a box, which a wrapped caption has within it.
func words(text string) []string {
	return strings.Fields(strings.Map(func(r rune) rune {
		if r >= '─' && r <= '╿' {
			return ' '
		}
		return r
	}, text))
}

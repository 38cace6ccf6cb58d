//go:build unix

package blackbox

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// pseudoTerminal is a `belay` command with a real terminal for all three streams.
type pseudoTerminal struct {
	*harness.Process
	t        *testing.T
	keyboard *os.File
	screen   harness.Buffer
	read     int
	closed   chan struct{} // once screen has all that was written
}

func onPseudoTerminal(t *testing.T, b *harness.Belay, env string, args ...string) *pseudoTerminal {
	t.Helper()
	keyboard, tty, err := pty.Open()
	harness.Must(t, err)
	defer tty.Close()
	t.Cleanup(func() { keyboard.Close() })
	cmd := b.Command(args...)
	cmd.Env = append([]string{env}, cmd.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := &pseudoTerminal{Process: harness.Start(t, cmd), t: t, keyboard: keyboard, closed: make(chan struct{})}
	go func() {
		defer close(p.closed)
		_, _ = io.Copy(&p.screen, keyboard) // it ends with an error when the terminal closes
	}()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", p.screen.String())
		}
	})
	return p
}

// see waits for each text in turn, after all that has been seen before.
func (p *pseudoTerminal) see(texts ...string) *pseudoTerminal {
	p.t.Helper()
	for _, text := range texts {
		harness.Eventually(p.t, "the terminal to show "+text, func() bool {
			at := strings.Index(p.screen.String()[p.read:], text)
			if at >= 0 {
				p.read += at + len(text)
			}
			return at >= 0
		})
	}
	return p
}

// whole waits for the command to end, and returns all that it wrote.
func (p *pseudoTerminal) whole() string {
	p.t.Helper()
	p.Wait()
	<-p.closed
	return p.screen.String()
}

func (p *pseudoTerminal) press(keys string) *pseudoTerminal {
	p.t.Helper()
	_, err := p.keyboard.WriteString(keys)
	harness.Must(p.t, err)
	return p
}

func TestCLIAsksOnATerminal(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	run := func(prompt string) *pseudoTerminal {
		return onPseudoTerminal(t, b, "NO_COLOR=1", "run", "-s", "s", prompt)
	}

	p := run("[ask] "+strings.Repeat("x", 4000)+" the end").see("[cut: ", "Type `show`", "answer g1-1> ")
	p.press("ok\n").see("not taken as an answer", "> ").press("allow me to explain\n").see("not taken as an answer", "> ")
	p.press("show\n").see("the end", "> ").press("Allow.\n").see("g1-1 allowed by admin (cli)", "allowed").Result().Want(0)

	p = run("[ask2]").see("2 gates are open", "> ").press("yes\n").see("Say which", "> ")
	// Half a word that was typed before the cards changed is forgotten.
	p.press("ye").see("ye")
	b.Run("deny", "s", "g2-1", "--reason", "not that").Want(0)
	p.see("g2-1 denied by admin (cli): not that", "answer g2-2> ").press("s\n").see("not taken as an answer")
	p.press("no\n").see("first denied, second denied").Result().Want(0)

	p = run("[question]").see("Which colour?> ").press("green\n").see("toppings?> ").press("9\n").see("not a choice", "toppings?> ")
	p.press("1, ham\n").see("(3 of 5)").press("skip\n").see("sure?> ").press("no\n").see("name?> ").press("Kim\n")
	p.see(`{"colour_custom":"green","name":"Kim","sure":false,"toppings":["cheese","ham"]}`).Result().Want(0)

	// The end of input is no answer, even after a word that would be one.
	p = run("[ask] unanswered").see("answer g4-1> ").press("yes\x04\x04").see("not an answer", "approve s g4-1")
	p.press("\x03").see("withdrawn").Result().Want(4)

	// Nor is what was typed before the card was shown.
	b.Run("run", "-s", "s", "--detach", "[hang]").Want(0)
	p = run("[ask] early").see("Queued behind").press("yes\n").see("yes")
	b.Run("stop", "s").Want(0)
	p.see("answer g6-1> ").press("deny\n").see("g6-1 denied").Result().Want(0)
	if strings.Contains(p.whole(), "\x1b") {
		t.Fatal("there is colour in spite of NO_COLOR")
	}
}

func TestCLIEscapesStayText(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	const name, trick = "s\x1b[2J", "a\x1b]0;title\x07\rb\u202e\u009b2J"
	const shown = `a\x1b]0;title\x07\rb\u202e\u009b2J`
	wantStdout(t, b.Run("run", "-s", name, "--id", "1", trick), fakeagent.Echo(trick))
	asking := b.Spawn("run", "-s", name, "[ask] "+trick)
	asking.WaitFor(" deny ")

	colour := regexp.MustCompile("\x1b\\[\\d+m")
	for _, args := range [][]string{
		{"run", "-s", name, "--id", "1", trick}, {"receipt", name, "1"}, {"show", name}, {"replay", name}, {"sessions"}, {"title", name},
	} {
		p := onPseudoTerminal(t, b, "TERM=xterm", args...).see(shown)
		p.Result().Want(0)
		screen := p.whole()
		if args[0] == "show" && !colour.MatchString(screen) {
			t.Error("a terminal gets no colour")
		}
		if strings.ContainsAny(colour.ReplaceAllString(screen, ""), "\x1b\x07\u202e\u009b") {
			t.Errorf("%s wrote %q", args[0], screen)
		}
	}
	if notes := asking.Stderr.String(); strings.ContainsAny(notes, "\x1b\x07\r\u202e\u009b") || !strings.Contains(notes, shown) {
		t.Fatalf("the card is %q", notes)
	}
	pasteCommand(t, b, asking.Stderr.String(), "approve").Want(0)
	wantStdout(t, asking.Result(), "allowed")
}

// JSON escapes ESC by itself, but not the controls beyond ASCII.
func TestCLIJSONStaysTextOnATerminal(t *testing.T) {
	t.Parallel()
	const trick = "a\u202e\u009b2J"
	b := harness.New(t, webhooktest.Route("desk"))
	file := filepath.Join(b.Dir, "body.json")
	harness.Must(t, os.WriteFile(file, []byte(`{"text":"`+trick+`"}`), 0o600))
	args := []string{"routes", "test", "desk", file, "--config", b.Config, "--json"}
	b.Run(args...).Want(0, trick)
	screen := onPseudoTerminal(t, b, "TERM=xterm", args...).whole()
	if strings.ContainsAny(screen, "\u202e\u009b") || !strings.Contains(screen, `a\u202e\u009b2J`) {
		t.Errorf("it wrote %q", screen)
	}
}

// The agent's next request takes the place of one that a colleague settles.
func TestCLIAnswerMissesACardThatHasJustBeenReplaced(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	p := onPseudoTerminal(t, b, "NO_COLOR=1", "run", "-s", "s", "[asks] git status; rm -rf production").see("answer g1-1> ")
	_, err := b.Session("s").Answer(t.Context(), events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	p.see("g1-1 has closed", "answer g1-2> ").press("yes\n").see("may have been meant for g1-1", "> ")
	p.press("deny g1-2\n").see("g1-2 denied").Result().Want(0)
}

//go:build unix

package blackbox

import (
	"image"
	"image/color"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	goqr "github.com/piglig/go-qr"
	"mvdan.cc/sh/v3/shell"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// readmeRun is the arguments of the README's second command.
func readmeRun(t *testing.T) []string {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(harness.Root(), "README.md"))
	harness.Must(t, err)
	commands := regexp.MustCompile(`(?m)^go run \./cmd/belay (.*)$`).FindAllSubmatch(readme, 2)
	args, err := shell.Fields(string(commands[1][1]), nil)
	harness.Must(t, err)
	return args
}

func TestCLIWithOnlyTheShell(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, "__init__.py"), nil, 0o600))
	b.Spawn("up", "--listen", "127.0.0.1:0").WaitFor("the default agent is the shell")

	t.Run("the README's second command works", func(t *testing.T) {
		p := onPseudoTerminal(t, b, "TERM=xterm", readmeRun(t)...)
		p.see("answer g1-1> ").press("allow\n").see("__init__.py").Result().Want(0)
	})

	t.Run("output is verbatim, with only its colours", func(t *testing.T) {
		const command = `printf '  # 2*3*4 \033[31mred\033[2J\033]0;owned\007\nstill red'`
		const raw = "  # 2*3*4 \x1b[31mred\x1b[2J\x1b]0;owned\a\nstill red"
		const shown = "  # 2*3*4 \x1b[31mred\x1b[0m\r\n\x1b[31mstill red\x1b[0m"
		watching := onPseudoTerminal(t, b, "TERM=xterm", "watch", b.Session("s").ID()).see("Watching")
		run := []string{"run", "-s", "s", "--id", "1", "--yes", command}
		styles := regexp.MustCompile("\x1b\\[[0-9;]+m")
		// The second run is a repeat, which has only the receipt.
		for _, args := range [][]string{run, run, {"receipt", "s", "1"}, {"replay", "s"}} {
			screen := onPseudoTerminal(t, b, "TERM=xterm", args...).whole()
			if !strings.Contains(screen, shown) || strings.ContainsAny(styles.ReplaceAllString(screen, ""), "\x1b\a") {
				t.Errorf("%s wrote %q", args[0], screen)
			}
		}
		watching.see(shown)
		wantStdout(t, b.Run(run...), raw)
		b.Run("replay", "s").Want(0, "  # 2*3*4 red\nstill red")
		onPseudoTerminal(t, b, "NO_COLOR=1", "replay", "s").see("  # 2*3*4 red\r\nstill red")
	})

	t.Run("a QR code signs a phone in", func(t *testing.T) {
		screen := onPseudoTerminal(t, b, "NO_COLOR=1", "token", "link", "--qr").whole()
		link := regexp.MustCompile(`http://127\S+`).FindString(screen)
		for _, theme := range []color.Gray{{Y: 0}, {Y: 255}} {
			if scanned, err := goqr.Decode(photograph(screen, theme)); scanned != link || err != nil {
				t.Errorf("on a background of %d it scans as %q, %v; the screen is:\n%s", theme.Y, scanned, err, screen)
			}
		}
		if !strings.Contains(screen, "A phone cannot open this link") || !strings.Contains(screen, "--listen") {
			t.Errorf("there is no advice in:\n%s", screen)
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
		harness.Must(t, err)
		response, err := http.DefaultTransport.RoundTrip(request)
		harness.Must(t, err)
		defer response.Body.Close()
		if len(response.Cookies()) != 1 {
			t.Errorf("the link gives %s", response.Status)
		}

		b.Configure("[web]\nurl = \"https://belay.example.com\"\n")
		piped := b.Run("token", "link", "--qr", "--config", b.Config).Want(0, "Scan it")
		scanned, err := goqr.Decode(photograph(piped.Stdout, color.Gray{}))
		if err != nil || !strings.HasPrefix(scanned, "https://belay.example.com/login?code=") {
			t.Errorf("from a pipe it scans as %q, %v", scanned, err)
		}
		b.Run("token", "link", "--qr", "--json").Want(2, "--json")
	})
}

// photograph draws the lines of blocks on a screen as a terminal with that background would.
func photograph(screen string, background color.Gray) image.Image {
	const cell = 6
	picture := image.NewGray(image.Rect(0, 0, 80*cell, 80*cell))
	for i := range picture.Pix {
		picture.Pix[i] = background.Y
	}
	blocks := regexp.MustCompile(`(?m)^(\x1b\[38;5;231;48;5;16m)?([█▀▄][█▀▄ ]+)`)
	for row, line := range blocks.FindAllStringSubmatch(screen, -1) {
		ink := color.Gray{Y: 255 - background.Y}
		paper := background
		if line[1] != "" {
			ink = color.Gray{Y: 255}
			paper = color.Gray{}
		}
		for column, glyph := range []rune(line[2]) {
			for y := range 2 * cell {
				shade := paper
				if glyph == '█' || glyph == '▀' && y < cell || glyph == '▄' && y >= cell {
					shade = ink
				}
				for x := range cell {
					picture.SetGray(column*cell+x, row*2*cell+y, shade)
				}
			}
		}
	}
	return picture
}

func TestCLIOffersOnlyWhatItsReaderMayDo(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[users.dan]\nrole = \"driver\"\n[users.kim]\nrole = \"approver\"\n"+
		"[users.ann]\nrole = \"approver\"\n[users.vi]\nrole = \"viewer\"\n")
	b.Run(readmeRun(t)...).Want(0, "echo: ") // with a coding agent too
	b.Run("share", "demo", "dan", "kim", "vi").Want(0)
	s := b.Session("demo")

	// The session is not shared with ann.
	const who = "Waiting for someone with the approver role: admin or kim."
	running := onPseudoTerminal(t, b, "NO_COLOR=1", "run", "--as", "dan", "-s", "demo", "[ask] make deploy").see(who)
	watching := b.Spawn("watch", "demo", "--as", "dan")
	watching.WaitFor(who)
	laptop := harness.New(t, "")
	laptop.Env = append(laptop.Env, "BELAY_TOKEN="+strings.TrimSpace(b.Run("token", "create", "dan").Want(0).Stdout))
	shown := laptop.Run("show", "demo", "--url", b.Info().URL).Want(0, who).Stdout
	pasteCommand(t, b, b.Run("show", "demo", "--as", "kim").Want(0).Stdout, "approve").Want(0)
	for _, screen := range []string{running.whole(), watching.Stdout.String(), shown} {
		if strings.Contains(screen, "approve admin/demo") || strings.Contains(screen, "allow`") {
			t.Errorf("a driver is offered an approval:\n%s", screen)
		}
	}

	// A question is a driver's to answer, and not a viewer's.
	running = onPseudoTerminal(t, b, "NO_COLOR=1", "run", "--as", "dan", "-s", "demo", "[question]")
	running.see("Which colour?> ")
	b.Run("show", "demo", "--as", "vi").Want(0, "Waiting for someone with the driver role: admin, dan or kim.")
	_, err := s.Answer(t.Context(), events.Answer{Verdict: events.Skip})
	harness.Must(t, err)
	running.Result().Want(0)

	// With two cards open, each verdict says which request it was for.
	running = onPseudoTerminal(t, b, "NO_COLOR=1", "run", "-s", "demo", "[ask2]").see("2 gates are open")
	b.Run("approve", "demo", "g4-2").Want(0)
	b.Run("deny", "demo", "g4-1").Want(0)
	verdicts := regexp.MustCompile(`(?s)allowed by [^\n]*second.*denied by [^\n]*first`)
	if screen := running.whole(); !verdicts.MatchString(screen) {
		t.Errorf("the verdicts are not told apart:\n%s", screen)
	}
}

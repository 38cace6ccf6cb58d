package term

import (
	"fmt"
	"os"
	"strings"

	"github.com/skip2/go-qrcode"
)

// whiteOnBlack names two colours that no theme changes.
const whiteOnBlack Style = "38;5;231;48;5;16"

// QR writes text as a QR code, with blocks for its light squares. On a terminal the
// colours are fixed, even with NO_COLOR: a light theme would otherwise invert the code.
func (o Output) QR(text string) error {
	code, err := qrcode.New(text, qrcode.Low) // a screen has no smudges, so the smallest code will do
	if err != nil {
		return fmt.Errorf("cannot make a QR code: %w", err)
	}
	if f, ok := o.W.(*os.File); ok && o.Terminal {
		o.Colour = os.Getenv("TERM") != "dumb" && enableColour(f)
	}
	for line := range strings.Lines(code.ToSmallString(false)) {
		o.write(o.paintLine(whiteOnBlack, line))
	}
	return nil
}

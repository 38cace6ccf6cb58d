package commands_test

import (
	"math"
	"strings"
	"testing"

	"github.com/belay/belay/internal/surface/commands"
)

// No slip in an amount may be read as a lift without limit.
func FuzzParseLift(f *testing.F) {
	for _, seed := range []string{
		"kim daily", "Kim Lee MONTHLY $7.50", "daily daily 5", "kim daily 0", "kim daily -1", "kim daily NaN", "kim daily 1e999",
		"kim daily 1,50", "kim daily 5 USD", "kim 5", "daily", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words := strings.Fields(text)
		lift, err := commands.ParseLift(words)
		if err != nil {
			return
		}
		hasAmount := strings.ToLower(words[len(words)-1]) != lift.Period
		if lift.Spender == "" || hasAmount != (lift.To > 0) || math.IsInf(lift.To, 0) {
			t.Errorf("%q is read as %+v", text, lift)
		}
	})
}

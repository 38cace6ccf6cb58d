//go:build unix

package proc

import (
	"io"
	"os"
	"testing"
)

func TestAnUnwatchedPipeLosesNothingAndStillEnds(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close() // A survivor holds it open.
	o := &output{file: r}
	o.Unwatched(func() { _, _ = w.WriteString("one ") })
	o.Unwatched(func() {
		_, _ = w.WriteString("two")
		o.expire()
	})
	if got, err := io.ReadAll(o); string(got) != "one two" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

package export

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLinesHaveAnyEndingAndLength(t *testing.T) {
	want := []string{"", strings.Repeat("x", 1<<20), "b", "c"}
	text := `{"belay_export":{"version":1}}` + "\r" + want[1] + "\r\n\nb\nc"
	var got []string
	for line, err := range Lines(iotest.HalfReader(strings.NewReader(text))) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(line.Commit))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %.20q", got)
	}
}

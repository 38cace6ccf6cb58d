package export

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// inPieces exports a large turn whose reply is stored with these cuts.
func inPieces(t *testing.T, write func(io.Writer, Document) error, redacted bool, texts ...string) string {
	d := Document{Redacted: redacted}
	d.Turns = func(yield func(events.Turn, error) bool) { yield(events.Turn{Omitted: 1}, nil) }
	d.read = func(events.Turn) *events.TurnReader {
		return &events.TurnReader{Pieces: func(yield func(events.Piece, error) bool) {
			for i, text := range texts {
				if !yield(events.Piece{Part: events.Part{Kind: events.PartText, Text: text}, More: i < len(texts)-1}, nil) {
					return
				}
			}
		}}
	}
	var out bytes.Buffer
	if err := write(&out, d); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNoCutLetsASecretThrough(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nhunter2\nhunter2\n-----END PRIVATE KEY-----\n"
	filler := strings.Repeat("word\n", lookAround/5+1)
	for _, at := range []int{5, 30, 38, 50} {
		// The first cut is the store's, and the second where the export would choose to cut.
		stored := inPieces(t, WriteTurns, true, filler+key[:at], key[at:])
		chosen := inPieces(t, WriteTurns, true, filler+(key + filler)[:at+lookAround], "end")
		for _, got := range []string{stored, chosen} {
			if strings.Contains(got, "hunter2") || strings.Count(got, mask) != 1 {
				t.Errorf("a cut after %q lets it through", key[:at])
			}
		}
	}
}

func TestACodeBlockGoesOnAcrossPieces(t *testing.T) {
	code := strings.Repeat("a *b* c\n", lookAround/4)
	got := inPieces(t, WriteHTML, false, "```go\n"+code, code+"```\n*after*")
	if strings.Count(got, "a *b* c") != lookAround/2 || strings.Count(got, "<i>") != 1 || strings.Count(got, "</div>") != 1 {
		t.Errorf("got %d lines of code and %d in italics", strings.Count(got, "a *b* c"), strings.Count(got, "<i>"))
	}
}

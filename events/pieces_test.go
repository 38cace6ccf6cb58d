package events

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/plain"
)

func readerOf(data []byte) *TurnReader {
	blob := BlobOf(data)
	return ReadTurn(Turn{Whole: &blob}, func(Blob) (io.ReadCloser, error) {
		return io.NopCloser(blob.Verify(bytes.NewReader(data))), nil
	})
}

// awkward has every kind of escape, and looks like the JSON around it. Its
// encoded length is odd, so that the ends of pieces fall all over it.
const awkward = "\x01é日😀\u2028\\\"}],\"parts\":[{\"text\":\"\n"

func checkPieces(t *testing.T, turn Turn) {
	t.Helper()
	data := plain.JSON(turn)
	r := readerOf(data)
	for p, err := range r.Pieces {
		if err != nil || len(p.Text) > pieceBytes+8 {
			t.Fatalf("a piece of %d bytes: %v", len(p.Text), err)
		}
	}
	if whole, err := r.Whole(); err != nil || !reflect.DeepEqual(whole, turn) {
		t.Errorf("the turn came back changed: %v", err)
	}
	var again bytes.Buffer
	if err := r.Encode(&again); err != nil || !bytes.Equal(again.Bytes(), data) {
		t.Errorf("its JSON came back changed: %v", err)
	}
	if reply, err := r.FinalReply(); err != nil || reply != turn.FinalReply() {
		t.Errorf("its reply came back changed: %v", err)
	}
	preview, reply, err := r.Abridge()
	if err != nil || reply != turn.FinalReply() || !reflect.DeepEqual(preview, turn.preview(new(BlobOf(data)))) {
		t.Errorf("its preview is %+v: %v", preview, err)
	}
}

func TestATurnInPiecesIsTheSameTurn(t *testing.T) {
	long := strings.Repeat(awkward, 3*pieceBytes/len(awkward))
	checkPieces(t, Turn{Generation: 1})
	checkPieces(t, Turn{
		Admission: Admission{Prompt: Prompt{Text: awkward}},
		Parts: []Part{
			{Kind: PartText, ID: awkward, Text: long, Replaced: true},
			{Kind: PartTool, ID: "t", Text: long, Tool: &Tool{ID: "t", Output: awkward, Diffs: []Diff{{New: awkward}}}},
			{Kind: PartSteer, Steer: &Admission{Prompt: Prompt{Text: long}}},
			{Kind: PartText, Text: strings.Repeat("x", pieceBytes)},
			{Kind: PartText, ID: "last", Text: "a" + long},
		},
		Plan:    []PlanStep{{Text: awkward}},
		Outcome: Completed,
	})
}

func FuzzTurnPieces(f *testing.F) {
	for shift := range 8 {
		f.Add(awkward, uint8(shift))
	}
	f.Fuzz(func(t *testing.T, text string, shift uint8) {
		for _, err := range readerOf([]byte(text)).Pieces { // whatever it is, it must not panic
			if err != nil {
				break
			}
		}
		text = strings.Repeat("x", pieceBytes-int(shift)) + strings.ToValidUTF8(Cut(text, 1<<10), "")
		checkPieces(t, Turn{Parts: []Part{{Kind: PartText, Text: text}}})
	})
}

func TestABlobThatIsNotWhatItsNameSaysFailsItsLastRead(t *testing.T) {
	blob := BlobOf([]byte("the bytes"))
	for _, other := range []string{"", "the byte", "the bites"} {
		if _, err := io.ReadFull(blob.Verify(strings.NewReader(other)), make([]byte, blob.Size)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%q: got %v", other, err)
		}
	}
	if _, err := io.ReadAll(blob.Verify(strings.NewReader("the bytes and more"))); !errors.Is(err, ErrCorrupt) {
		t.Errorf("with more bytes: got %v", err)
	}
}

func TestTailKeepsWhoHadASayAndTheEnd(t *testing.T) {
	verdict := Part{Kind: PartVerdict, Resolution: &Resolution{Rule: "a rule"}}
	steer := Part{Kind: PartSteer, Steer: &Admission{ID: "steer"}}
	text := strings.Repeat("x", LargeTurn) + "the end"
	turn := Turn{Parts: []Part{verdict, {Kind: PartThought, Text: "early"}, steer, {Kind: PartText, Text: text}}}
	tail, err := readerOf(plain.JSON(turn)).Tail(2 * pieceBytes)
	if err != nil || len(tail.Parts) != 4 || tail.Parts[0].ID != Shortened || !tail.Large() {
		t.Fatalf("got %d parts, %v", len(tail.Parts), err)
	}
	last := tail.Parts[3]
	if !reflect.DeepEqual(tail.Parts[1:3], []Part{verdict, steer}) || len(last.Text) > 2*pieceBytes || last.Text != text[last.Omitted:] {
		t.Errorf("got %+v and %d bytes after %d", tail.Parts[:3], len(last.Text), last.Omitted)
	}
}

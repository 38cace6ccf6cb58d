package events

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/belay/belay/internal/plain"
)

// A large turn's blob is the same JSON as any turn's, so that every release can
// read it. encoding/json holds each string whole, and one text may be all of a
// turn. So the code here only cuts and joins the JSON, and leaves the rest to it.

// pieceBytes of JSON end a piece of text.
const pieceBytes = 128 << 10

// Encode writes the turn's JSON, on one line with no line break.
func (r *TurnReader) Encode(w io.Writer) error { return r.encode(w, func(Piece) {}) }

func (r *TurnReader) encode(to io.Writer, visit func(Piece)) error {
	w := bufio.NewWriter(to) // it keeps the first error
	var begun, continues bool
	for p, err := range r.Pieces {
		if err != nil {
			return err
		}
		visit(p)
		switch {
		case !begun:
			head, _ := aroundParts(r.Turn)
			_, _ = w.Write(head)
		case !continues:
			_ = w.WriteByte(',')
		}
		if _, err := w.Write(encodePiece(p, continues)); err != nil {
			return err
		}
		begun = true
		continues = p.More
	}
	_, rest := aroundParts(r.Turn)
	if !begun {
		rest = plain.JSON(r.Turn)
	}
	_, _ = w.Write(rest)
	return w.Flush()
}

// aroundParts returns a turn's JSON up to its first part, and after its last.
func aroundParts(t Turn) (head, rest []byte) {
	const opening = `"parts":[`
	t.Parts = []Part{{}}
	data := plain.JSON(t)
	i := bytes.Index(data, []byte(opening)) + len(opening) // inside a string, the quotes would be escaped
	return data[:i], data[i+len(plain.JSON(Part{})):]
}

func encodePiece(p Piece, continues bool) []byte {
	if !continues && !p.More {
		return plain.JSON(p.Part)
	}
	const opening = `"text":"`
	quoted := plain.JSON(p.Text)
	p.Text = "x"
	head, rest, _ := bytes.Cut(plain.JSON(p.Part), []byte(opening+p.Text))
	var data []byte
	if !continues {
		data = append(append(data, head...), opening...)
	}
	data = append(data, quoted[1:len(quoted)-1]...)
	if !p.More {
		data = append(data, rest...)
	}
	return data
}

// errEnough says that the reader of the pieces wants no more.
var errEnough = errors.New("no more pieces are wanted")

func decodeTurn(blob Blob, open func(Blob) (io.ReadCloser, error), turn *Turn, yield func(Piece, error) bool) {
	in, err := open(blob)
	if err != nil {
		yield(Piece{}, err)
		return
	}
	defer in.Close()
	s := &splitter{blob: blob, turn: turn, yield: yield}
	if _, err = io.Copy(s, in); err == nil {
		err = s.decodeTurn(s.data)
	}
	if err != nil && !errors.Is(err, errEnough) {
		yield(Piece{}, err)
	}
}

// splitter cuts a turn's JSON into pieces as it is written.
type splitter struct {
	blob  Blob
	turn  *Turn
	yield func(Piece, error) bool

	// data is the present part, or else the turn without its parts. head has the
	// latter while the parts are being read, and is otherwise nil.
	data, head []byte
	depth      int
	inString   bool
	// escape is -1 after a backslash, and otherwise counts the digits that \u still needs.
	escape int
	// textStart is where the part's text begins in data, or zero outside that string.
	textStart int
}

func (s *splitter) Write(data []byte) (int, error) {
	for i, c := range data {
		var err error
		if s.inString {
			err = s.addToString(c)
		} else {
			err = s.add(c)
		}
		if err != nil {
			return i, err
		}
	}
	return len(data), nil
}

func (s *splitter) addToString(c byte) (err error) {
	if s.textStart > 0 && len(s.data)-s.textStart >= pieceBytes && s.escape == 0 && utf8.RuneStart(c) {
		err = s.decodePiece(append(s.data, `"}`...), true)
		s.data = s.data[:s.textStart]
	}
	s.data = append(s.data, c)
	switch {
	case s.escape < 0 && c == 'u':
		s.escape = 4
	case s.escape < 0:
		s.escape = 0
	case s.escape > 0:
		s.escape--
	case c == '\\':
		s.escape = -1
	case c == '"':
		s.inString = false
		s.textStart = 0
	}
	return err
}

func (s *splitter) add(c byte) (err error) {
	const inTurn, inList, inPart = 1, 2, 3
	s.data = append(s.data, c)
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.depth++
	case '}', ']':
		s.depth--
	}
	switch {
	case s.head == nil:
		if s.depth == inList && bytes.HasSuffix(s.data, []byte(`"parts":[`)) {
			s.head = append(s.data, ']')
			s.data = nil
			err = s.decodeTurn(append(s.head, '}'))
		}
	case s.depth == inTurn:
		s.data = s.head
		s.head = nil
	case s.depth == inList:
		if c == '}' {
			err = s.decodePiece(s.data, false)
		}
		s.data = s.data[:0]
	case s.depth == inPart && bytes.HasSuffix(s.data, []byte(`"text":"`)):
		s.textStart = len(s.data)
	}
	return err
}

func (s *splitter) decodePiece(data []byte, more bool) error {
	p := Piece{More: more}
	if err := json.Unmarshal(data, &p.Part); err != nil {
		return ErrCorrupt.With("blob %s: %v", s.blob.SHA256, err)
	}
	if !s.yield(p, nil) {
		return errEnough
	}
	return nil
}

func (s *splitter) decodeTurn(data []byte) error {
	var turn Turn
	if err := json.Unmarshal(data, &turn); err != nil {
		return ErrCorrupt.With("blob %s: %v", s.blob.SHA256, err)
	}
	turn.Parts = nil
	*s.turn = turn
	return nil
}

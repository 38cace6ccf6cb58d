package index

import (
	"time"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

const (
	// A turn's text is cut into passages of passageBytes. Each repeats the end of the
	// one before, so that a phrase is whole in at least one.
	passageBytes = 32 << 10
	overlapBytes = 256
	// passageBits are the low bits of a passage's id, which number it within its turn.
	passageBits = 13
)

// turn is what is indexed of one turn.
type turn struct {
	Generation uint64           `json:"generation"`
	Started    time.Time        `json:"started"`
	By         events.Principal `json:"by"`
	Agent      string           `json:"agent,omitempty"`
	Usage      events.Usage     `json:"usage,omitzero"`
	// Copied says that it was taken elsewhere, and so has spent nothing here.
	Copied bool `json:"copied,omitempty"`
	Open   bool `json:"open,omitempty"`
	// Passages counts those that have been cut off the draft.
	Passages int `json:"passages,omitempty"`
	// Message names the one that the draft ends with, if it ends with a reply.
	Message string `json:"message,omitempty"`
	// Calls has a digest of the text that was last added for each open tool call.
	Calls map[string]string `json:"calls,omitempty"`

	draft []byte
	// cut are the passages that are not stored yet. Their ids are only their numbers.
	cut []passage
}

func (t *turn) spend(u events.Usage) {
	t.Usage.InputTokens += u.InputTokens
	t.Usage.OutputTokens += u.OutputTokens
	t.Usage.CachedTokens += u.CachedTokens
	t.Usage.Cost += u.Cost
	if u.Currency != "" {
		t.Usage.Currency = u.Currency
	}
}

// addChunk joins the pieces of a message, since a word may be in two of them.
func (t *turn) addChunk(c events.Chunk) {
	message := "#" + c.ID
	switch {
	case c.Kind == events.PartThought:
		t.Message = ""
	case c.Kind != events.PartText:
	case t.Message == message:
		t.add(c.Text)
	default:
		t.addLine(c.Text)
		t.Message = message
	}
}

func (t *turn) addLine(text string) {
	if text == "" {
		return
	}
	if len(t.draft) > 0 {
		t.add("\n")
	}
	t.add(text)
	t.Message = ""
}

func (t *turn) add(text string) {
	t.draft = append(t.draft, text...)
	for len(t.draft) > passageBytes {
		end := wordStart(t.draft, passageBytes)
		t.cutPassage(end, true)
		t.draft = t.draft[wordStart(t.draft, end-overlapBytes):]
	}
}

func (t *turn) cutPassage(end int, split bool) {
	if t.Passages < 1<<passageBits {
		t.cut = append(t.cut, passage{id: int64(t.Passages), text: string(t.draft[:end]), split: split})
		t.Passages++
	}
}

// wordStart returns a place at or a little before i that is between two words or,
// if there is none, between two characters.
func wordStart[T string | []byte](text T, i int) int {
	for j := i; j > max(i-maxWordBytes, 0); j-- {
		if c := text[j-1]; c < utf8.RuneSelf && !isWordRune(rune(c)) {
			return j
		}
	}
	if i <= maxWordBytes && i < len(text) && text[i] < utf8.RuneSelf {
		return 0
	}
	for i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

package index

import (
	"errors"
	"slices"
	"strings"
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
	// maxLoaded is the largest abridged value that is read whole. Of a larger one,
	// only the preview is indexed.
	maxLoaded = 8 << 20
)

// projection folds one log. It is stored between batches, and its size does not grow
// with the size of a turn or the number of turns.
type projection struct {
	// State is the session's, without what its summary does not need.
	State *events.State `json:"state"`
	// Turn is the latest.
	Turn *turn `json:"turn,omitempty"`

	// touched are the turns that this batch has changed.
	touched []*turn
	blob    func(events.Blob) ([]byte, error)
	loaded  int
}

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

func (p *projection) fold(c events.Commit) error {
	if err := p.State.Check(c); err != nil {
		return err
	}
	for _, e := range c.Events {
		// A steering message leaves the queue as it is applied.
		if steered, ok := e.Body.(events.TurnSteered); ok {
			if err := p.steer(steered.Admission); err != nil {
				return err
			}
		}
		p.State.Apply(e)
		if err := p.apply(e); err != nil {
			return err
		}
	}
	p.State.Seal(c)
	trim(p.State)
	return nil
}

// trim drops the parts of a state that are large, and that no summary is made from.
func trim(s *events.State) {
	s.Agent = events.AgentDescribed{}
	s.Settled = nil
	s.Closed = nil
	s.Issued = nil
	s.Unreported = nil
	if n := len(s.Receipts); n > 0 {
		s.Receipts = s.Receipts[n-1:]
		s.Receipts[0].Reply = ""
	}
	if s.Turn != nil {
		s.Turn.Parts = nil
		s.Turn.Plan = nil
	}
}

func (p *projection) apply(e events.Event) error {
	switch b := e.Body.(type) {
	case events.TurnStarted:
		p.start(*p.State.Turn)
		return p.addPrompt(p.State.Turn.Admission.Prompt)
	case events.TurnEnded:
		if !p.running() || p.Turn.Generation != b.Turn.Generation {
			return p.addWhole(b.Turn, false) // its start was lost to damage
		}
		p.end(b.Turn)
	case events.TurnCopied:
		return p.addWhole(b.Turn, true)
	case events.UsageAdded:
		// An agent may report a turn's usage after its end.
		if p.Turn != nil {
			p.touch().spend(b.Usage)
		}
	case events.Chunk:
		if p.running() {
			p.touch().addChunk(b)
		}
	case events.ToolUpdated:
		return p.addTool(b.Tool)
	case events.GateOpened:
		if b.Gate.Tool != nil {
			return p.addTool(*b.Gate.Tool)
		}
	}
	return nil
}

func (p *projection) running() bool { return p.Turn != nil && p.Turn.Open }

// touch returns the latest turn, to be changed.
func (p *projection) touch() *turn {
	if n := len(p.touched); n == 0 || p.touched[n-1] != p.Turn {
		p.touched = append(p.touched, p.Turn)
	}
	return p.Turn
}

func (p *projection) start(t events.Turn) {
	if p.running() {
		p.end(events.Turn{})
	}
	p.Turn = &turn{
		Generation: t.Generation,
		Started:    t.Started,
		By:         events.Principal{User: t.Admission.By.User, UserID: t.Admission.By.UserID},
		Agent:      p.State.Spec.Agent,
		Open:       true,
	}
	p.touch()
}

func (p *projection) end(ended events.Turn) {
	t := p.touch()
	if ended.Changes != nil {
		for _, file := range ended.Changes.Files {
			t.addLine(strings.TrimSpace(file.From + " " + file.Path))
		}
	}
	if len(t.draft) > 0 {
		t.cutPassage(len(t.draft), t.Passages > 0)
	}
	t.draft = nil
	t.Calls = nil
	t.Open = false
}

// addWhole indexes a turn whose pieces are not in this log.
func (p *projection) addWhole(t events.Turn, copied bool) error {
	if p.Turn != nil && t.Generation <= p.Turn.Generation {
		return nil
	}
	t, err := expand(p, t)
	if err != nil {
		return err
	}
	p.start(t)
	p.Turn.Copied = copied
	if !copied {
		p.Turn.spend(t.Usage)
	}
	if err := p.addPrompt(t.Admission.Prompt); err != nil {
		return err
	}
	for _, part := range t.Parts {
		if err := p.addPart(part); err != nil {
			return err
		}
	}
	p.end(t)
	return nil
}

func (p *projection) addPart(part events.Part) error {
	switch {
	case part.Kind == events.PartText:
		p.Turn.addLine(part.Text)
	case part.Tool != nil:
		return p.addTool(*part.Tool)
	case part.Steer != nil:
		return p.addPrompt(part.Steer.Prompt)
	}
	return nil
}

func (p *projection) steer(admission string) error {
	i := slices.IndexFunc(p.State.Queue, func(a events.Admission) bool { return a.ID == admission })
	if i < 0 || !p.running() {
		return nil
	}
	return p.addPrompt(p.State.Queue[i].Prompt)
}

func (p *projection) addPrompt(prompt events.Prompt) error {
	prompt, err := expand(p, prompt)
	t := p.touch()
	t.addLine(prompt.Text)
	for _, attachment := range prompt.Attachments {
		t.addLine(attachment.Name)
	}
	return err
}

// addTool adds a call's command and files, unless an earlier update had the same.
func (p *projection) addTool(tool events.Tool) (err error) {
	if !p.running() {
		return nil
	}
	closed := !tool.Open()
	if closed {
		tool, err = expand(p, tool)
	}
	words := append([]string{tool.Command}, tool.Paths...)
	for _, diff := range tool.Diffs {
		if !slices.Contains(tool.Paths, diff.Path) {
			words = append(words, diff.Path)
		}
	}
	text := strings.TrimSpace(strings.Join(words, " "))
	t := p.touch()
	if text == "" && closed && t.Calls[tool.ID] == "" {
		text = tool.Title
	}
	digest := events.Digest([]byte(text))[:16]
	if text != "" && t.Calls[tool.ID] != digest {
		t.addLine(text)
		if t.Calls == nil {
			t.Calls = map[string]string{}
		}
		t.Calls[tool.ID] = digest
	}
	if closed {
		delete(t.Calls, tool.ID)
	}
	return err
}

var errTooLarge = errors.New("the value is too large to load")

// expand returns the preview of a value that is very large, or gone with its session.
func expand[T events.Large[T]](p *projection, v T) (T, error) {
	whole, err := events.Expand(v, func(b events.Blob) ([]byte, error) {
		if b.Size > maxLoaded {
			return nil, errTooLarge
		}
		p.loaded += b.Size
		return p.blob(b)
	})
	if errors.Is(err, errTooLarge) || errors.Is(err, events.ErrNotFound) || isDamage(err) {
		return v, nil
	}
	return whole, err
}

// takeLoaded returns how many bytes of blobs have been read since the last call.
func (p *projection) takeLoaded() int {
	loaded := p.loaded
	p.loaded = 0
	return loaded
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

package index

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/audit"
)

const (
	// flushPassages are as many as are held of a turn that is read from its blob.
	flushPassages = 16
	// maxLoaded is the largest prompt or tool call that is read whole. Of a larger one,
	// only the preview is indexed.
	maxLoaded = 8 << 20
)

// projection folds one log. It is stored between batches, and holds no more of a
// turn's text than one passage.
type projection struct {
	// State is the session's, without what its summary does not need.
	State *events.State `json:"state"`
	// Turn is the latest.
	Turn  *turn     `json:"turn,omitempty"`
	Audit audit.Log `json:"audit"`

	// touched are the turns that this batch has changed, and facts what it has added for the audit.
	touched []*turn
	facts   []fact
	// loaded counts the bytes of blobs that have been read.
	loaded int

	blob     func(events.Blob) ([]byte, error)
	readTurn func(events.Turn) *events.TurnReader
	// flush stores a turn's passages ahead of the rest of the batch.
	flush func(*turn) error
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
		p.Audit.Read(e, func(row audit.Row, whole bool) { p.facts = append(p.facts, newFact(row, whole)) })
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
	p.start(t)
	p.Turn.Copied = copied
	if !copied {
		p.Turn.spend(t.Usage)
	}
	if t.Whole != nil {
		p.loaded += t.Whole.Size
	}
	whole := p.readTurn(t)
	// A preview's prompt may be cut, and the reader has all of it by the first piece.
	addPrompt := sync.OnceValue(func() error { return p.addPrompt(whole.Turn.Admission.Prompt) })
	continues := false
	for piece, err := range whole.Pieces {
		if isMissing(err) {
			break
		}
		if err := cmp.Or(err, addPrompt(), p.addPiece(piece, continues)); err != nil {
			return err
		}
		continues = piece.More
	}
	err := addPrompt()
	p.end(whole.Turn)
	return err
}

func (p *projection) addPiece(piece events.Piece, continues bool) error {
	switch {
	case piece.Kind == events.PartText && continues:
		p.Turn.add(piece.Text)
	case piece.Kind == events.PartText:
		p.Turn.addLine(piece.Text)
	case piece.Tool != nil:
		if err := p.addTool(*piece.Tool); err != nil {
			return err
		}
	case piece.Steer != nil:
		return p.addPrompt(piece.Steer.Prompt)
	}
	if len(p.Turn.cut) < flushPassages {
		return nil
	}
	return p.flush(p.Turn)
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
	if errors.Is(err, errTooLarge) || isMissing(err) {
		return v, nil
	}
	return whole, err
}

// isMissing reports whether a blob is damaged, or gone with its session.
func isMissing(err error) bool { return errors.Is(err, events.ErrNotFound) || isDamage(err) }

// takeLoaded returns how many bytes of blobs have been read since the last call.
func (p *projection) takeLoaded() int {
	loaded := p.loaded
	p.loaded = 0
	return loaded
}

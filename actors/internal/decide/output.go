package decide

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

// maxChunk is the most text in one event. Even as JSON escapes, it fits in a commit.
const maxChunk = 32 << 10

// heldText is streamed text that has not been made into events yet.
type heldText struct {
	runs  []textRun
	bytes int
}

// textRun becomes one event. A frame's text is never split over two runs, since
// they could be in different commits.
type textRun struct {
	kind events.PartKind
	id   string
	text []byte
	// frame is the last that the run accounts for.
	frame uint64
}

// Held is how many bytes of text wait for the next commit. The actor chooses
// when to Take text that waits alone.
func (m *Machine) Held() int { return m.held.bytes }

// Output records something that the agent reported, apart from usage. It trusts nothing about
// the value's size. noRoom is why the store cannot take it, if it cannot.
func (m *Machine) Output(now time.Time, body events.Body, noRoom error) {
	m.begin(now)
	if m.State.Deleted != nil || m.State.Lost {
		return
	}
	m.turn.heard = m.now
	emitIfRoom := func(body events.Body) {
		if m.admit(jsonSize(body), noRoom) {
			m.emit(body)
		}
	}
	switch b := body.(type) {
	case events.Chunk:
		if b.Text != "" && m.admit(len(b.Text), noRoom) {
			m.hold(b)
		}
	case events.TextReplaced:
		emitIfRoom(events.TextReplaced{ID: shortID(b.ID)})
	case events.ToolUpdated:
		if m.admit(jsonSize(b.Tool), noRoom) {
			m.updateTool(b.Tool)
		}
	case events.TitleSuggested:
		title := events.Cut(b.Title, 256)
		if title != "" && title != m.State.Settings.Title && !m.State.Settings.TitleFixed {
			m.emit(events.TitleSuggested{Title: title})
		}
	case events.AgentAttached:
		// Between turns it could be about a context that has since been rewound.
		if m.State.Running() && len(b.Handle) <= 4<<10 && (b.Primed || b.Handle != m.State.Handle) {
			m.emit(b)
		}
	case events.AgentDescribed:
		if fitted := fitDescription(b); !reflect.DeepEqual(fitted, m.State.Agent) {
			m.emit(fitted)
		}
	case events.BackgroundChanged:
		m.updateTasks(b)
	case events.PlanningChanged:
		if b.Planning {
			m.enterPlanning()
		}
	case events.TurnSteered:
		m.answerOffer(b.Admission, true)
	case events.SteerDeclined:
		m.answerOffer(b.Admission, false)
	case events.TreeRecorded:
		m.recordTree(b)
	case events.BranchNamed:
		if w := m.State.Worktree; w != nil && w.Unnamed && len(b.Branch) <= events.MaxKeyBytes {
			m.emit(b)
		}
	case events.PlanUpdated:
		emitIfRoom(events.PlanUpdated{Steps: fitPlan(b.Steps)})
	case events.ImageShown:
		b.Image.Name = events.Cut(b.Image.Name, 256)
		b.Image.MediaType = events.Cut(b.Image.MediaType, 256)
		b.Image.Blob.SHA256 = events.Cut(b.Image.Blob.SHA256, 64)
		emitIfRoom(b)
	case events.ContextCompressed:
		emitIfRoom(events.ContextCompressed{Summary: events.Cut(b.Summary, events.MaxInline)})
	case events.Notice:
		emitIfRoom(events.Notice{Code: events.Cut(b.Code, 64), Text: events.Cut(b.Text, 4<<10)})
	}
}

// admit reports whether more output may be stored, and fails the turn if not.
// A reply is whole or its turn says why it is not.
func (m *Machine) admit(bytes int, noRoom error) bool {
	if m.droppingOutput() {
		return false
	}
	m.turn.output += bytes
	var cause *events.Error
	switch {
	case noRoom != nil:
		cause = events.ErrStoreFull.With("%v", noRoom)
	case m.turn.output > m.rules.MaxTurnOutput:
		cause = events.ErrTooLarge.With("the turn's output went past the limit of %d bytes", m.rules.MaxTurnOutput)
	default:
		return true
	}
	if m.State.Running() && m.State.Stopping != nil {
		// It was being stopped for another reason, and could still have completed.
		m.emit(events.TurnStopping{Outcome: m.State.Stopping.Outcome, Cause: *cause, By: m.State.Stopping.By})
	}
	m.stop(events.Failed, cause, nil)
	return false
}

// droppingOutput reports whether admit has failed the running turn.
func (m *Machine) droppingOutput() bool {
	return m.stoppingFor(events.ErrStoreFull) || m.stoppingFor(events.ErrTooLarge)
}

func (m *Machine) hold(c events.Chunk) {
	h := &m.held
	id := shortID(c.ID)
	if c.Kind != events.PartThought && c.Kind != events.PartTool && c.Kind != events.PartMemo {
		c.Kind = events.PartText
	}
	n := len(h.runs)
	if n == 0 || h.runs[n-1].kind != c.Kind || h.runs[n-1].id != id || len(h.runs[n-1].text)+len(c.Text) > maxChunk {
		h.runs = append(h.runs, textRun{kind: c.Kind, id: id})
		h.bytes += 64
	}
	run := &h.runs[len(h.runs)-1]
	run.text = append(run.text, c.Text...)
	h.bytes += len(c.Text)
}

func (m *Machine) releaseText() {
	runs := m.held.runs
	m.held = heldText{}
	for _, run := range runs {
		// A runner sends no more than maxChunk at once, so this loop is only a guard.
		for text := strings.ToValidUTF8(string(run.text), "\uFFFD"); text != ""; {
			end := min(len(text), maxChunk)
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end--
			}
			m.closeGroup()
			m.apply(events.Chunk{Kind: run.kind, ID: run.id, Text: text[:end]})
			text = text[end:]
		}
		m.frames.Frame = max(m.frames.Frame, run.frame)
		m.closeGroup()
	}
}

func (m *Machine) updateTool(tool events.Tool) {
	tool.ID = shortID(tool.ID)
	tool.Parent = shortID(tool.Parent)
	tool.Whole = nil
	m.emit(events.ToolUpdated{Tool: abridge(m, tool)})
	if tool.Open() && m.State.Running() {
		m.turn.tools[tool.ID] = true
	} else {
		delete(m.turn.tools, tool.ID)
	}
}

// shortID keeps an agent's id, unless it is too long to repeat in every event.
func shortID(id string) string {
	if len(id) <= 256 && utf8.ValidString(id) {
		return id
	}
	return events.Digest([]byte(id))
}

func saneUsage(u events.Usage) events.Usage {
	for _, n := range []*int64{&u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.ContextUsed, &u.ContextSize} {
		*n = min(max(*n, 0), 1<<40)
	}
	if math.IsNaN(u.Cost) {
		u.Cost = 0
	}
	u.Cost = min(max(u.Cost, 0), 1e12)
	u.Currency = events.Cut(u.Currency, 16)
	return u
}

func fitPlan(steps []events.PlanStep) []events.PlanStep {
	var fitted []events.PlanStep
	size := 0
	for _, s := range steps {
		s.Text = events.Cut(s.Text, 2<<10)
		s.Status = events.Cut(s.Status, 32)
		s.Priority = events.Cut(s.Priority, 32)
		size += jsonSize(s)
		if size > events.MaxInline {
			return append(fitted, events.PlanStep{Text: "…", Status: "pending"})
		}
		fitted = append(fitted, s)
	}
	return fitted
}

// fitDescription gives up the least useful details first. The description is
// in every snapshot, and some agents write paragraphs about each command.
func fitDescription(d events.AgentDescribed) events.AgentDescribed {
	d.Commands = slices.Clone(d.Commands)
	for i, c := range d.Commands {
		d.Commands[i].Description = events.Cut(c.Description, 160)
	}
	d.Options = slices.Clone(d.Options)
	for i := range d.Options {
		if jsonSize(d) > events.MaxInline {
			d.Options[i].Choices = nil
		}
	}
	for len(d.Commands) > 0 && jsonSize(d) > events.MaxInline {
		d.Commands = d.Commands[:len(d.Commands)/2]
	}
	if jsonSize(d) > events.MaxInline {
		return events.AgentDescribed{Name: events.Cut(d.Name, 256)}
	}
	return d
}

func jsonSize(v any) int {
	data, _ := json.Marshal(v) // the events package's types always encode
	return len(data)
}

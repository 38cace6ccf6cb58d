package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// Clients on the Go SDK disconnect at a line of 10 MiB, and JSON can make text six times longer.
const (
	maxText  = 1 << 20
	maxImage = 6 << 20
)

const (
	userMessage  = "user_message_chunk"
	agentMessage = "agent_message_chunk"
	agentThought = "agent_thought_chunk"
)

// transcript is what the editor has been shown.
type transcript struct {
	turn      shownTurn
	shown     map[uint64]bool // the turns that the editor has from their start
	replayed  uint64          // and it has all up to this one, if only condensed
	explained uint64          // the latest lost turn that it was told about
	// lastText is the id of the agent's message, if that was the last thing shown.
	lastText string
	// output is the code block that the message outputID has open, if a shell is printing.
	output   printed.Stream
	outputID string
}

// shownTurn numbers messages as the fold divides them, so that a turn has the
// same ids live, after a gap, in a replay and in every editor.
type shownTurn struct {
	generation uint64
	admission  string
	messages   int
	// open is the kind and agent's id of the message that a chunk may continue.
	open  [2]string
	calls []*toolCall
	gates map[string]*toolCall
	// shell says that the reply is a command's output.
	shell bool
}

func newTranscript() transcript {
	return transcript{shown: map[uint64]bool{}, turn: shownTurn{gates: map[string]*toolCall{}}}
}

// muted reports whether the turn's prompt has been answered as cancelled, after
// which ACP allows no more of it.
func (w *window) muted() bool { return w.own[w.turn.admission] == abandoned }

// showTurn shows a turn from its start. A live one always names its sender.
func (w *window) showTurn(t events.Turn, live bool) {
	w.endOutput()
	w.turn = shownTurn{generation: t.Generation, admission: t.Admission.ID, gates: map[string]*toolCall{}}
	w.shown[t.Generation] = !w.muted()
	// The editor shows its own prompts, until a load empties its view.
	if _, own := w.own[t.Admission.ID]; !own || !live || !w.isGreeted() {
		w.showPrompt(t.Admission, fmt.Sprint(t.Generation, ".0"), live)
	}
	w.continueTurn(t)
}

// continueTurn shows parts of the present turn, and its end if it has one.
func (w *window) continueTurn(t events.Turn) {
	// A verdict goes out with its tool call where both are at hand.
	for _, p := range t.Parts {
		sameCall := func(other events.Part) bool { return other.Kind == events.PartTool && other.ID == p.ID }
		if p.Kind == events.PartVerdict && p.Resolution != nil && slices.ContainsFunc(t.Parts, sameCall) {
			w.call(p.ID).settle(*p.Resolution)
		}
	}
	for _, p := range t.Parts {
		w.showPart(p)
	}
	if len(t.Plan) > 0 {
		w.showPlan(t.Plan)
	}
	if t.Outcome != "" {
		w.endTurn(t)
	}
}

func (w *window) endTurn(t events.Turn) {
	w.endOutput()
	w.closeTools()
	// A prompt's own response tells of a failure, or of the stop that it asked for.
	told := w.muted()
	for _, p := range w.prompts {
		if p.admission == t.Admission.ID {
			p.usage = t.Usage
			told = told || t.Outcome != events.Cancelled || p.cancelled()
		}
	}
	if t.Outcome != events.Completed && !told {
		w.say(endingOf(t))
	} else if t.Admission.Kind == events.KindUnprompted {
		w.notify(fmt.Sprintf("Turn %d, which the agent began, has ended.", t.Generation))
	}
	if changes := t.Changed(); changes != nil && !w.muted() {
		files := strings.Join(describe.Files(changes.Stat, describe.FilesListed), "\n")
		w.say(describe.Changed(*changes) + ":\n" + markup.Block("", plain.Text(files)))
	}
	w.turn.admission = ""
	w.turn.open = [2]string{}
}

func endingOf(t events.Turn) string {
	return fmt.Sprintf("Turn %d ended as %s", t.Generation, describe.Outcome(t.Outcome, t.Reason))
}

func (w *window) showPrompt(a events.Admission, id string, live bool) {
	if a.Kind == events.KindUnprompted {
		// It is nobody's message, and an editor has no other way to show that a turn has begun.
		w.text(agentMessage, id, describe.Capital(describe.Unprompted(a))+".", meta(object{"remark": true, "inputId": a.InputID}))
		return
	}
	prompt := whole(w, a.Prompt)
	text := promptText(a.Kind, prompt)
	if me := w.editor.belay.Principal(); live || a.By.User != me.User || a.By.Via != me.Via {
		text = a.By.String() + ": " + text
	}
	w.text(userMessage, id, text, meta(object{"by": a.By.String(), "inputId": a.InputID}))
	for _, file := range prompt.Attachments {
		w.chunk(userMessage, id, w.file(file), nil)
	}
}

func promptText(kind events.Kind, p events.Prompt) string {
	if kind == events.KindCompress {
		return strings.TrimSpace("/compress " + p.Text)
	}
	return p.Text
}

// showPart shows a part, or as much of one as is new.
func (w *window) showPart(p events.Part) {
	if w.muted() {
		return
	}
	if p.Kind == events.PartTool {
		w.showTool(p)
		return
	}
	key := [2]string{string(p.Kind), p.ID}
	if streamed := p.Kind == events.PartText || p.Kind == events.PartThought || p.Kind == events.PartMemo; !streamed || key != w.turn.open {
		w.turn.messages++
	}
	w.turn.open = key
	id := fmt.Sprint(w.turn.generation, ".", w.turn.messages)
	if w.turn.admission == "" { // said between turns, and so in no replay
		id = "after " + id
	}
	switch {
	case p.Kind == events.PartText && w.turn.shell:
		w.showOutput(id, p.Text)
	case p.Kind == events.PartText:
		w.text(agentMessage, id, p.Text, nil)
	case p.Kind == events.PartThought:
		w.text(agentThought, id, p.Text, nil)
	case p.Kind == events.PartNotice:
		w.remark(p.Text)
	case p.Image != nil:
		w.chunk(agentMessage, id, w.file(*p.Image), nil)
	case p.Resolution != nil:
		w.showVerdict(p.ID, *p.Resolution)
	case p.Steer != nil:
		if _, own := w.own[p.Steer.ID]; !own {
			w.showPrompt(*p.Steer, id, true)
		}
	}
}

// showOutput adds to a code block, since editors read a message as Markdown.
func (w *window) showOutput(id, output string) {
	if id != w.outputID {
		w.endOutput()
	}
	w.outputID = id
	w.text(agentMessage, id, w.output.Write(output), nil)
}

func (w *window) endOutput() {
	if closing := w.output.Close(); closing != "" && !w.muted() {
		w.text(agentMessage, w.outputID, closing, nil)
	}
}

func (w *window) showPlan(steps []events.PlanStep) {
	entries := []object{}
	for _, s := range steps {
		entries = append(entries, object{
			"content": s.Text, "status": oneOf(s.Status, "pending", "in_progress", "completed"), "priority": oneOf(s.Priority, "medium", "high", "low"),
		})
	}
	if !w.muted() {
		w.update("plan", object{"entries": entries})
	}
}

// oneOf keeps an agent's word within ACP's vocabulary.
func oneOf(word, otherwise string, allowed ...string) string {
	if slices.Contains(allowed, word) {
		return word
	}
	return otherwise
}

// say shows Belay's own words as a message, which stays in the thread.
func (w *window) say(text string) {
	w.text(agentMessage, client.NewID(), text, meta(object{"remark": true}))
}

// remark shows a passing notice, or a message in an editor that has no notices.
func (w *window) remark(text string) {
	if !w.notify(text) {
		w.say(text)
	}
}

// notify shows a notice, if the editor has them.
func (w *window) notify(text string) bool {
	can := w.editor.can.Load().notices
	if can {
		w.update("notice", object{"severity": "info", "title": text})
	}
	return can
}

func (w *window) text(kind, id, text string, about object) {
	if id != w.outputID {
		w.endOutput()
	}
	// Editors that ignore message ids would run two messages together.
	if kind == agentMessage && w.lastText != "" && w.lastText != id && text != "" {
		text = "\n\n" + text
	}
	for text != "" {
		end := min(len(text), maxText)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		w.chunk(kind, id, textBlock(text[:end]), about)
		text = text[end:]
		if kind == agentMessage {
			w.lastText = id
		}
	}
}

func (w *window) chunk(kind, id string, content, about object) {
	u := object{"messageId": id, "content": content}
	if about != nil {
		u["_meta"] = about
	}
	w.lastText = ""
	w.update(kind, u)
}

// file is an image's bytes, or a line that names any other attachment.
func (w *window) file(a events.Attachment) object {
	if strings.HasPrefix(a.MediaType, "image/") && a.Blob.Size <= maxImage {
		if data, err := w.session.Blob(w.editor.ctx, a.Blob); err == nil {
			return object{"type": "image", "mimeType": a.MediaType, "data": base64.StdEncoding.EncodeToString(data)}
		}
	}
	return textBlock(fileNote(a))
}

func fileNote(a events.Attachment) string {
	return fmt.Sprintf("\n[%s: %s, %d bytes]", cmp.Or(a.Name, "attachment"), a.MediaType, a.Blob.Size)
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

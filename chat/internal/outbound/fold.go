package outbound

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

const (
	// maxReply is how much of one message of the agent's is kept for showing. The rest comes only in the file.
	maxReply = 32 << 10
	maxRows  = 8
)

func (d *delivery) runnerChanged(b events.RunnerChanged) {
	runner := "The runner " + d.Session.Summary().Runner
	runner = words.Literal(strings.TrimSpace(runner)) // a delivery may know only the session's id
	switch {
	case b.Offline && d.Running:
		d.line("⏳ " + runner + " is offline. The turn goes on when it is back; to give it up, send `/discard`.")
	case b.Offline:
		d.line("⏳ " + runner + " is offline. The session goes on when it is back.")
	case d.Running:
		d.line("ℹ️ " + runner + " is back.")
	}
}

// fold adds an event to the feed of a thread. If it fails, the feed is as it was.
func (d *delivery) fold(ctx context.Context, e events.Event) error {
	switch b := e.Body.(type) {
	case events.BindingAdded:
		if b.Binding.ID == d.Binding.ID {
			return d.arrive(ctx, e.Time)
		}
	case events.BindingRemoved:
		if b.Binding == d.Binding.ID {
			d.leave(e.Time, strings.TrimSuffix("Detached by "+b.By.String()+": "+b.Reason, ": "))
		}
	case events.SessionDeleted:
		d.leave(e.Time, "This thread has no session now: "+b.Cause.Message)
	case events.InputQueued:
		d.queued(e, b.Admission)
	case events.InputWaiting:
		if b.Reason != "" {
			d.line("⏳ " + words.Literal(words.Sentence("Waiting: "+b.Reason)))
		}
	case events.RunnerChanged:
		d.runnerChanged(b)
	case events.InputSettled:
		delete(d.Queue, b.Receipt.Admission)
		prompt := slices.Contains([]events.Kind{events.KindSubmit, events.KindSteer, events.KindCompress}, b.Receipt.Kind)
		if prompt && b.Receipt.Outcome == events.Refused && (b.By.Place == d.Binding.Place || b.By == d.Binding.By) {
			d.fail(e.Time, "The prompt "+describe.Ending(b.Receipt.Outcome, b.Receipt.Reason))
		}
	case events.TurnStarted:
		return d.started(ctx, b)
	case events.TurnCopied:
		d.ungated(b.Turn)
	case events.TurnSteered:
		return d.label(ctx, b.Admission)
	case events.TurnLost:
		d.endTurn(e.Time, lostTurn)
		d.add(d.lostCard(b.Generation, b.Leftovers))
	case events.TurnEnded:
		d.ended(e.Time, b)
	case events.Notice:
		if b.Code == events.Announced {
			d.line(words.Literal(b.Text))
		} else {
			d.line("ℹ️ " + words.Literal(b.Text))
		}
	case events.GateOpened:
		return d.addCard(ctx, b.Gate, e.Time)
	case events.GateDecided:
		d.batch(e.Time, b)
	default:
		d.foldVerdict(e)
		d.foldOutput(e)
	}
	return nil
}

func (d *delivery) foldVerdict(e events.Event) {
	switch b := e.Body.(type) {
	case events.GateSettled:
		d.settle(d.find(kindCard, b.Resolution.Gate), e.Time, verdict(b))
	case events.GateWithdrawn:
		d.settle(d.find(kindCard, b.Gate), e.Time, "↩️ "+words.Literal(words.Sentence(describe.Capital(describe.Withdrawn(b.Reason)))))
	}
}

func (d *delivery) foldOutput(e events.Event) {
	switch b := e.Body.(type) {
	case events.Chunk:
		switch b.Kind {
		case events.PartText:
			d.addText(e.Seq, b)
		case events.PartThought:
			d.endReply()
		}
	case events.TextReplaced:
		d.line("ℹ️ The message above was cut off, and is given again from its start.")
	case events.ImageShown:
		d.Said = true
		d.add(&item{Kind: kindImage, Image: &b.Image, Closed: true})
	case events.ToolUpdated:
		d.Shell = d.Shell || printed.IsShell(b.Tool)
		d.addTool(b.Tool)
	case events.PlanUpdated:
		it := d.find(kindPlan, "")
		if it == nil && !d.Quiet && d.Running && len(b.Steps) > 0 {
			it = d.add(&item{Kind: kindPlan})
		}
		if it != nil {
			it.Text = plan(b.Steps)
			it.shown = false
		}
	}
}

// arrive shows a place that joins a session what is waiting for a person there.
func (d *delivery) arrive(ctx context.Context, at time.Time) error {
	state, err := d.Session.State(ctx)
	if err != nil {
		return err
	}
	if _, bound := d.store.BindingAt(state, d.writer.Place); bound {
		if err := d.store.Adopt(ctx, d.writer.Place, d.Session.ID(), d.Binding.ID); err != nil {
			return err
		}
	}
	// What began after the binding did is still to come as events.
	if state.Turn == nil || !state.Turn.Started.Before(at) {
		return nil
	}
	if err := d.readQuiet(ctx); err != nil {
		return err
	}
	for _, gate := range state.Gates {
		if err := d.addCard(ctx, gate, at); err != nil {
			return err
		}
	}
	d.Running = state.Running()
	d.Shell = printed.IsReply(*state.Turn)
	d.Said = true
	if state.Lost {
		d.add(d.lostCard(state.Turn.Generation, state.Turn.Leftovers))
	}
	return nil
}

func (d *delivery) leave(at time.Time, why string) {
	d.Left = true
	d.endTurn(at, "no longer followed here")
	d.settle(d.find(kindLost, ""), at, words.Literal(words.Sentence(why)))
	d.closeAll(kindError)
	d.line(words.Literal(words.Sentence(why)))
}

func (d *delivery) queued(e events.Event, a events.Admission) {
	if a.By.Place != d.Binding.Place || a.Kind == events.KindUnprompted {
		if d.Queue == nil {
			d.Queue = map[string]uint64{}
		}
		d.Queue[a.ID] = e.Seq
	} else if d.find(kindLost, "") != nil && a.Kind != events.KindContinue {
		d.line("⏳ That is queued behind the lost turn. Send `!continue` or `!discard`.")
	}
}

func (d *delivery) readQuiet(ctx context.Context) error {
	place := d.writer.Place
	conv, err := d.store.Conversation(ctx, place)
	d.Quiet = *cmp.Or(conv.Quiet, d.options.Chats[place.Chat].Quiet, d.options.Defaults.Quiet, new(false))
	return err
}

func (d *delivery) started(ctx context.Context, b events.TurnStarted) error {
	if err := d.readQuiet(ctx); err != nil {
		return err
	}
	d.endReply()
	d.Running = true
	d.Shell = false
	d.Said = false
	return d.label(ctx, b.Admission)
}

// label shows a prompt that was written elsewhere, under its sender's name.
func (d *delivery) label(ctx context.Context, admission string) error {
	seq, elsewhere := d.Queue[admission]
	if !elsewhere {
		return nil
	}
	for e, err := range d.Session.Events(ctx, seq-1) {
		if err != nil {
			return err
		}
		if b, ok := e.Body.(events.InputQueued); ok {
			d.line(labelled(b.Admission))
		}
		break
	}
	delete(d.Queue, admission)
	return nil
}

// Why a card that is still open closes with its turn.
var (
	lostTurn  = describe.Withdrawn("its turn was lost")
	endedTurn = describe.Withdrawn("its turn is over")
)

func (d *delivery) endTurn(at time.Time, why string) {
	d.Running = false
	d.closeAll(kindReply, kindTools, kindPlan, kindBatch)
	for it := d.find(kindCard, ""); it != nil; it = d.find(kindCard, "") {
		d.settle(it, at, "↩️ "+words.Sentence(describe.Capital(why)))
	}
}

func (d *delivery) ended(at time.Time, b events.TurnEnded) {
	d.endTurn(at, endedTurn)
	switch r := b.Receipt; r.Outcome {
	case events.Discarded:
		d.settle(d.find(kindLost, ""), at, resolved(b))
	case events.Failed, events.Refused:
		if d.Said {
			// Counted in an earlier message, the failure would stand above a reply that looks whole.
			d.closeAll(kindError)
		}
		d.fail(at, "The turn "+describe.Ending(r.Outcome, r.Reason))
	case events.Cancelled:
		d.line("⏹️ " + words.Literal(words.Sentence("The turn "+describe.Ending(r.Outcome, r.Reason))))
	default:
		d.closeAll(kindError)
		if r.Denied > 0 {
			d.line("⚠️ Ended with " + describe.Unmet(r.Denied, r.Expired) + ".")
		} else if !d.Said {
			d.line("✅ Done.")
		}
	}
	if changes := b.Turn.Changed(); changes != nil && b.Receipt.Outcome != events.Discarded {
		d.line(changed(*changes))
	}
	if b.Receipt.Expired > 0 && b.Receipt.Outcome != events.Discarded {
		offer := d.line(words.Hint("Nobody answered in time. To have the agent ask again, send `!continue`."))
		offer.Buttons = []chat.Button{d.carryOnButton(b.Receipt.Generation)}
	}
}

// fail shows an error, or counts it in the message of the same error.
func (d *delivery) fail(at time.Time, message string) {
	text := words.Warning(message)
	it := d.find(kindError, "")
	if it == nil || it.Text != text || at.Sub(it.Began) >= d.options.ErrorDebounce {
		d.closeAll(kindError)
		it = d.add(&item{Kind: kindError, Text: text, Began: at})
	}
	it.Count++
	it.shown = false
	if it.Count > 1 {
		it.Footer = fmt.Sprintf("This has happened %d times.", it.Count)
	}
}

func (d *delivery) addText(seq uint64, c events.Chunk) {
	blank := strings.TrimSpace(c.Text) == ""
	it := d.find(kindReply, "")
	if it == nil || it.ID != c.ID {
		if blank && !d.Shell {
			return
		}
		it = d.add(&item{Kind: kindReply, ID: c.ID, From: seq, Printed: d.Shell})
	}
	it.To = seq
	d.Said = d.Said || !blank
	if !it.Printed {
		c.Text = words.Visible(c.Text)
	}
	if len(it.Text) <= maxReply {
		it.Text = events.Cut(it.Text+c.Text, maxReply+4)
		it.shown = false
		it.Long = it.Long || len(it.Text) > maxReply
	}
}

// addTool updates a call's row wherever it is, or adds one to the latest list of tools.
func (d *delivery) addTool(t events.Tool) {
	next := row{ID: events.Digest([]byte(t.ID))[:12], Text: toolRow(t), Open: t.Open()}
	for _, it := range d.Items {
		if i := slices.IndexFunc(it.Rows, func(r row) bool { return r.ID == next.ID }); i >= 0 && it.Kind == kindTools {
			it.shown = it.shown && it.Rows[i] == next
			it.Rows[i] = next
			it.Closed = it.Closed || it.Sealed && !it.hasOpenRow()
			return
		}
	}
	d.endReply()
	if d.Quiet || !d.Running {
		return
	}
	it := d.find(kindTools, "")
	if it == nil || it.Sealed {
		it = d.add(&item{Kind: kindTools})
	}
	it.Rows = append(it.Rows, next)
	it.Count++
	it.shown = false
	if len(it.Rows) > maxRows {
		// The oldest call that is over makes way, or else the oldest of all.
		oldest := max(slices.IndexFunc(it.Rows, func(r row) bool { return !r.Open }), 0)
		it.Rows = slices.Delete(it.Rows, oldest, oldest+1)
	}
}

// batch groups automatic verdicts by the log's times, so that a late reader groups them as a prompt one did.
func (d *delivery) batch(at time.Time, b events.GateDecided) {
	o := d.options
	it := d.find(kindBatch, "")
	if it == nil || at.Sub(it.Ended) >= o.BatchQuiet || at.Sub(it.Began) >= o.BatchWait {
		d.closeAll(kindBatch)
		it = d.add(&item{Kind: kindBatch, Began: at})
	}
	it.Ended = at
	it.Count++
	it.shown = false
	it.Due = time.Now().Add(min(o.BatchQuiet, o.BatchWait-at.Sub(it.Began)))
	if len(it.Rows) < 2*maxRows {
		it.Rows = append(it.Rows, row{Text: automatic(b)})
	}
}

// addCard adds a gate's card, unless it is there from when the binding began.
func (d *delivery) addCard(ctx context.Context, gate events.Gate, at time.Time) error {
	if d.find(kindCard, gate.ID) != nil {
		return nil
	}
	whole, err := client.Whole(ctx, d.Session, gate)
	if store.Refusal(err) != nil {
		whole = gate // its blob went with the session
	} else if err != nil {
		return err
	}
	foot, err := d.offerAt(ctx, whole)
	if err != nil {
		return err
	}
	if d.postsPlan(whole) {
		d.line(words.Visible(whole.Plan()))
	}
	it := d.card(whole, foot, d.heading(), d.signature())
	it.Began = at
	if d.Binding.Personal {
		it.Due = time.Now().Add(min(time.Until(at), 0) + d.options.NotifyAfter)
	}
	d.add(it)
	return nil
}

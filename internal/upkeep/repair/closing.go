package repair

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/streams"
)

// noticeCode is that of the notices that a repair leaves.
const noticeCode = "store_damaged"

// mayHaveLost reports whether commits may be missing from the end of a log,
// though nothing shows it. A command stays in the inbox until the catalogue has
// its outcome. So while those two are sound, an idle session with an empty inbox
// is whole if it ends where the catalogue says.
func (r *run) mayHaveLost(s *session, state *events.State) bool {
	if !r.damage.In(s.log) {
		return false
	}
	witnessed := !r.damage.Has(streams.Commands) && !r.damage.Has(streams.Entries) && s.entry != nil
	return !witnessed || len(s.commands) > 0 || state.HasWork()
}

// close ends the chain with an epoch of the repair's own, if the session needs
// one, and returns the notice that it leaves there.
func (r *run) close(c *chain, s *session, lostBlobs int) string {
	var bodies []events.Body
	var said []string
	add := func(sentence string, more []events.Body) {
		if len(more) > 0 {
			bodies = append(bodies, more...)
			said = append(said, sentence)
		}
	}

	suspect := c.unclosed != "" || c.relinked || r.mayHaveLost(s, c.state)
	if suspect {
		said = append(said, describeHoles(c))
		add("Its mode is the default again.", r.resetMode(c.state))
		add("It is no longer shared with anyone who may have been removed.", r.unshare(c, s))
	}
	if lostBlobs > 0 {
		said = append(said, fmt.Sprintf("It lost %s.", describe.Count(lostBlobs, "attachment or long text")))
	}
	if suspect || r.damage.Has(streams.Buckets) {
		add("Its grants have ended.", r.revokeGrants(c.state))
	}
	if len(said) == 0 {
		return ""
	}

	notice := "The store was damaged, and has been repaired. " + strings.Join(said, " ")
	epoch := c.state.Epoch + 1
	write := func(bodies ...events.Body) { c.write(epoch, r.now, bodies) }
	write(append([]events.Body{events.SessionClaimed{Holder: c.holder}}, bodies...)...)
	if suspect {
		known, possible := r.lastGenerations(c, s)
		write(r.endStaleTurn(c, s, known)...)
		write(withdrawStaleGates(c.state)...)
		write(r.skipGenerations(c, max(known, possible))...)
		write(r.settleForgotten(c, s)...)
	}
	write(events.Notice{Code: noticeCode, Text: notice}, events.SessionReleased{})
	return notice
}

func describeHoles(c *chain) string {
	if len(c.holes) == 0 {
		return "This session may have lost events."
	}
	var count uint64
	for _, h := range c.holes {
		count += h.to - h.from + 1
	}
	where := c.holes[0].String()
	if len(c.holes) > 1 {
		where = fmt.Sprintf("%d events between %d and %d", count, c.holes[0].from, c.holes[len(c.holes)-1].to)
	}
	return "This session lost " + where + ", so the agent may have done things that are not shown."
}

// lastGenerations returns the highest that is known to have begun, and the highest
// that may have: one more for each prompt that seems never to have started. Those
// count from the known one, since the inbox may have been trimmed of all before it.
func (r *run) lastGenerations(c *chain, s *session) (known, possible uint64) {
	known = max(c.state.Generation, r.reachOf(s).generation, c.latestTurnBefore(math.MaxUint64))
	return known, known + uint64(len(c.state.Queue)+promptsNotIn(c, s))
}

// endStaleTurn ends the turn that seems to be running, if it is known to be over.
// Any other is left for an owner, which marks it lost.
func (r *run) endStaleTurn(c *chain, s *session, lastGeneration uint64) []events.Body {
	if c.state.Turn == nil {
		return nil
	}
	turn := c.state.Turn.Clone()
	receipt, _ := c.state.Receipt(turn.Admission.ID)
	receipt = receipt.End(events.Discarded, errEndingLost)
	over := turn.Generation < lastGeneration
	if s.snapshot != nil {
		if remembered, _ := s.snapshot.Receipt(turn.Admission.ID); remembered.Status == events.Terminal {
			receipt = remembered
			receipt.Reason = cmp.Or(receipt.Reason, "part of its reply was lost when the store was damaged")
			over = true
		}
	}
	if !over {
		return nil
	}
	receipt.Seq = c.state.Seq + 1
	turn.Ended = r.now
	turn.Outcome = receipt.Outcome
	turn.Reason = receipt.Reason
	turn.Admission.ReplyTo = nil // it has had its reply
	turn.Parts = append(turn.Parts, damagePart("The end of this turn was lost when the store was damaged."))
	turn, whole := events.Abridge(turn)
	if whole != nil {
		c.blobs = append(c.blobs, whole)
	}
	c.turns[turn.Generation] = true
	return []events.Body{events.TurnEnded{Receipt: receipt, Turn: turn}}
}

var errEndingLost = events.ErrCorrupt.With("its ending was lost when the store was damaged")

func damagePart(text string) events.Part {
	return events.Part{Kind: events.PartNotice, ID: noticeCode, Text: text}
}

// skipGenerations puts one turn in the history for all those that may be lost, so
// that a stop or an undo that was meant for one of them never hits a new turn.
// Behind a turn that may still be running it cannot, and RestoredAt must do.
func (r *run) skipGenerations(c *chain, last uint64) []events.Body {
	if last <= c.state.Generation || c.state.Turn != nil {
		return nil
	}
	if c.turns[last] {
		last++
	}
	return []events.Body{events.TurnCopied{Turn: events.Turn{
		Generation: last,
		Parent:     c.state.Tip,
		Epoch:      c.state.Epoch,
		Admission:  events.Admission{Kind: events.KindSubmit, By: r.By, Prompt: events.Prompt{Text: "[lost]", Literal: true}},
		Started:    r.now,
		Ended:      r.now,
		Outcome:    events.Discarded,
		Reason:     "the store was damaged",
		Parts:      []events.Part{damagePart("Turns may be missing here. They were lost when the store was damaged.")},
	}}}
}

// promptsNotIn counts the commands in the inbox that could start a turn, and that the log does not know.
func promptsNotIn(c *chain, s *session) int {
	turnKinds := []events.Kind{events.KindSubmit, events.KindSteer, events.KindCompress, events.KindRetry, events.KindContinue}
	count := 0
	for _, command := range s.commands {
		id := events.AdmissionID(s.id, command.InputID)
		_, admitted := c.admitted[id]
		if slices.Contains(turnKinds, command.Kind) && !admitted && !c.ended[id] {
			count++
		}
	}
	return count
}

// withdrawStaleGates closes those whose turn is over. The rest go with their turn, which is lost.
func withdrawStaleGates(state *events.State) (bodies []events.Body) {
	for _, gate := range state.Gates {
		if !state.Running() || gate.Generation != state.Turn.Generation {
			bodies = append(bodies, events.GateWithdrawn{
				Gate:   gate.ID,
				Reason: "its answer was lost when the store was damaged",
			})
		}
	}
	return bodies
}

func (r *run) resetMode(state *events.State) []events.Body {
	if state.Settings.Mode == events.ModeDefault {
		return nil
	}
	return []events.Body{events.SessionConfigured{Change: events.Change{Mode: events.ModeDefault}, By: r.By}}
}

// forgottenControls are the commands, prompts aside, that the log has no ending for
// and that must not be read again. An owner reads the whole inbox after a repair.
// Those past the log's cursor then take effect in their order, which is right. But
// one from a hole would undo what came after it, as a share undoes its unshare.
func (r *run) forgottenControls(c *chain, s *session) (forgotten []events.Command) {
	doubtful := s.commands[:s.read]
	if r.damage.Has(streams.Commands) {
		doubtful = s.commands // what came after any of them may be gone
	}
	prompts := []events.Kind{events.KindSubmit, events.KindSteer, events.KindCompress}
	for _, command := range doubtful {
		id := events.AdmissionID(s.id, command.InputID)
		_, admitted := c.admitted[id]
		// A hold is from a restore or an earlier repair, and must stay in force.
		if !admitted && !c.ended[id] && !slices.Contains(prompts, command.Kind) && command.Kind != events.KindHold {
			forgotten = append(forgotten, command)
		}
	}
	return forgotten
}

// unshare leaves the members that a sound catalogue still has.
func (r *run) unshare(c *chain, s *session) []events.Body {
	var kept []string
	if s.entry != nil && !r.damage.Has(streams.Entries) {
		kept = slices.Clone(s.entry.Members)
	}
	for _, command := range r.forgottenControls(c, s) {
		if command.Change != nil {
			kept = slices.DeleteFunc(kept, func(member string) bool {
				return slices.Contains(command.Change.Unshare, member)
			})
		}
	}
	removed := slices.DeleteFunc(slices.Clone(c.state.Settings.Members), func(member string) bool {
		return slices.Contains(kept, member)
	})
	if len(removed) == 0 {
		return nil
	}
	return []events.Body{events.SessionConfigured{Change: events.Change{Unshare: removed}, By: r.By}}
}

func (r *run) revokeGrants(state *events.State) (bodies []events.Body) {
	for _, grant := range state.Grants {
		// The bucket, and not the log, says whether a directory grant has been revoked.
		if grant.Live(r.now) && (grant.Scope != events.ScopeDir || r.damage.Has(streams.Buckets)) {
			bodies = append(bodies, events.GrantRevoked{Grant: grant.ID, By: r.By})
		}
	}
	return bodies
}

// settleForgotten gives an ending to each input that is known to have had one in
// the lost events, so that sending it again does not run it again.
func (r *run) settleForgotten(c *chain, s *session) []events.Body {
	endings := map[string]events.Receipt{}
	for id, a := range c.admitted {
		if _, pending := c.state.Receipt(id); !pending {
			receipt := events.Receipt{Session: s.id, Admission: id, InputID: a.InputID, Kind: a.Kind, Hash: a.Hash}
			endings[id] = receipt.End(events.Discarded, errEndingLost)
		}
	}
	for _, command := range r.forgottenControls(c, s) {
		receipt := command.Receipt(s.id)
		endings[receipt.Admission] = receipt.End(events.Discarded, errEndingLost)
	}
	if s.snapshot != nil {
		for _, receipt := range s.snapshot.Receipts {
			if !c.ended[receipt.Admission] {
				endings[receipt.Admission] = receipt
			}
		}
	}
	var bodies []events.Body
	for _, id := range slices.Sorted(maps.Keys(endings)) {
		receipt := endings[id]
		receipt.Seq = c.state.Seq + 1 + uint64(len(bodies))
		if receipt.Generation != 0 && receipt.Reason == "" {
			receipt.Reason = "its turn was lost when the store was damaged"
		}
		bodies = append(bodies, events.InputSettled{Receipt: receipt, By: r.By})
	}
	return bodies
}

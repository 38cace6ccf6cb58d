// Package catchup finds what a session's log lacks of the record that its agent keeps.
//
// The two are matched by the ids of messages and tool calls, which an agent gives
// alike when it streams and when it retells. Whatever follows the last thing that
// both have is new. The record need not begin where the log does: an agent that
// was primed never had the early turns, and Claude Code drops those it has compressed.
package catchup

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
)

// place is a point in a record: after so many parts of a turn, and its prompt.
type place struct{ turn, parts int }

var start = place{turn: -1}

func later(a, b place) place {
	if cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.parts, b.parts)) > 0 {
		return a
	}
	return b
}

// Mark names the end of a record, for a later call of [Missing].
func Mark(record []events.Turn) string {
	if len(record) == 0 {
		return ""
	}
	last := record[len(record)-1]
	return fmt.Sprintf("%d %s", len(last.Parts), last.Admission.InputID)
}

// find undoes Mark. It returns start if the record has lost that turn.
func find(record []events.Turn, mark string) place {
	count, id, _ := strings.Cut(mark, " ")
	parts, err := strconv.Atoi(count)
	i := slices.IndexFunc(record, func(turn events.Turn) bool { return turn.Admission.InputID == id })
	if err != nil || i < 0 {
		return start
	}
	return place{i, min(parts, len(record[i].Parts))}
}

// Missing returns the end of record that log does not have. log yields the turns of the
// agent's context, newest first, and is read only as far as need be. mark, if not
// empty, is from a time when the log lacked nothing.
func Missing(record []events.Turn, log iter.Seq2[events.Turn, error], mark string) ([]events.Turn, error) {
	known := index(record)
	end := find(record, mark)
	marked := end != start
	var unmatched []events.Turn
	for turn, err := range log {
		if err != nil {
			return nil, err
		}
		found := locate(turn, known)
		end = later(end, found)
		if found != start || marked {
			break
		}
		unmatched = append(unmatched, turn)
	}
	if mark == "" {
		slices.Reverse(unmatched)
		end = skipPrompts(record, end, unmatched)
	}
	return after(record, end), nil
}

// index leaves out an id that several turns have, since it tells nothing.
func index(record []events.Turn) map[string]place {
	known := map[string]place{}
	repeated := []string{""}
	note := func(id string, at place) {
		if earlier, seen := known[id]; seen && earlier.turn != at.turn {
			repeated = append(repeated, id)
		}
		known[id] = at
	}
	for i, turn := range record {
		note(turn.Admission.InputID, place{i, 0})
		for j, part := range turn.Parts {
			note(part.ID, place{i, j + 1})
		}
	}
	for _, id := range repeated {
		delete(known, id)
	}
	return known
}

// locate returns the last place in the record of anything in a turn of the log.
func locate(turn events.Turn, known map[string]place) place {
	last := start
	if at, ok := known[turn.Admission.InputID]; ok && turn.Ungated {
		last = at
	}
	for _, part := range turn.Parts {
		if at, ok := known[part.ID]; ok {
			last = later(last, at)
		}
	}
	return last
}

// skipPrompts goes past the turns that only their prompts show to be Belay's own:
// those that failed before the agent spoke, and all those of an agent that gives no ids.
func skipPrompts(record []events.Turn, end place, logged []events.Turn) place {
	adjacent := end != start
	for i := end.turn + 1; i < len(record) && len(logged) > 0; i++ {
		j := slices.IndexFunc(logged, func(turn events.Turn) bool { return samePrompt(record[i], turn) })
		if j >= 0 {
			end = place{i, len(record[i].Parts)}
			logged = logged[j+1:]
		} else if adjacent {
			break
		}
	}
	return end
}

// samePrompt allows for what goes before a prompt: a transcript, or instructions.
func samePrompt(recorded, logged events.Turn) bool {
	if logged.Admission.Kind == events.KindCompress {
		return recorded.Summary != ""
	}
	text := strings.TrimSpace(logged.Admission.Prompt.Text)
	return text != "" && strings.HasSuffix(strings.TrimSpace(recorded.Admission.Prompt.Text), text)
}

// after gives a turn with no prompt to what was added to one that the log has,
// as Codex does with a command that the person runs.
func after(record []events.Turn, end place) []events.Turn {
	turns := record[end.turn+1:]
	if end == start {
		return turns
	}
	rest := record[end.turn].Parts[end.parts:]
	if !slices.ContainsFunc(rest, func(p events.Part) bool { return p.Kind != events.PartThought }) {
		return turns
	}
	added := events.Turn{
		Admission: events.Admission{InputID: rest[0].ID},
		Parts:     rest,
		Outcome:   record[end.turn].Outcome,
	}
	return append([]events.Turn{added}, turns...)
}

package catchup

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// parse reads turns such as "u1:hello a1 a2 | u2:again": an input id, a prompt, and the ids of parts.
// A "!" before a turn marks it as ungated, and a part that begins with "th" is a thought.
func parse(text string) (turns []events.Turn) {
	for field := range strings.SplitSeq(text, "|") {
		words := strings.Fields(field)
		if len(words) == 0 {
			continue
		}
		var turn events.Turn
		first, ungated := strings.CutPrefix(words[0], "!")
		turn.Ungated = ungated
		turn.Admission.InputID, turn.Admission.Prompt.Text, _ = strings.Cut(first, ":")
		switch turn.Admission.Prompt.Text {
		case "SUMMARY":
			turn.Summary = "a summary"
		case "COMPRESS":
			turn.Admission.Kind = events.KindCompress
		}
		for _, id := range words[1:] {
			part := events.Part{Kind: events.PartText, ID: id}
			if strings.HasPrefix(id, "th") {
				part.Kind = events.PartThought
			}
			turn.Parts = append(turn.Parts, part)
		}
		turns = append(turns, turn)
	}
	return turns
}

func format(turns []events.Turn) string {
	var fields []string
	for _, turn := range turns {
		words := []string{turn.Admission.InputID + ":" + turn.Admission.Prompt.Text}
		for _, part := range turn.Parts {
			words = append(words, part.ID)
		}
		fields = append(fields, strings.Join(words, " "))
	}
	return strings.Join(fields, " | ")
}

func TestMissing(t *testing.T) {
	for _, c := range []struct{ name, record, log, mark, want string }{
		{"a first import", "u1:a m1 | u2:b m2", "", "", "u1:a m1 | u2:b m2"},
		{"nothing new", "u1:a m1", "in:a m1", "", ""},
		{"the same words again", "u1:go m1 | u2:go m2", "in:go m1", "", "u2:go m2"},
		{"a denial's follow-up is part of its turn", "u1:a m1 | u2:why m2 | u3:b m3", "in:a m1 m2", "", "u3:b m3"},
		{"a primed agent lacks the early turns", "u2:history+b m2 | u3:c m3", "i1:a m1 | i2:b m2", "", "u3:c m3"},
		{"a turn that failed unanswered", "u1:a m1 | u2:b | u3:c m3", "i1:a m1 | i2:b", "", "u3:c m3"},
		{"a turn that never reached the agent", "u1:a m1 | u2:c m2 | u3:b m3", "i1:a m1 | i2:b", "", "u2:c m2 | u3:b m3"},
		{"a failed prompt is typed again", "u1:a m1 | u2:b m2", "i1:a m1 | i2:b", "1 u1", "u2:b m2"},
		{"an agent with no ids", "0:a 0.1 | 1:why 1.1 | 2:b 2.1 | 3:b 3.1", "i1:a x | i2:b x", "", "3:b 3.1"},
		{"a command joins the last turn", "u1:a m1 call | u2:b m2", "in:a m1", "1 u1", "call: call | u2:b m2"},
		{"a thought alone is no turn", "u1:a m1 th1", "in:a m1", "", ""},
		{"an import that was cut short", "u1:a m1 | u2:b | u3:c m3", "!u1:a m1 | !u2:b", "", "u3:c m3"},
		{"a return that was cut short", "u1:a m1 | u2:b m2 | u3:c m3", "in:a m1 | !u2:b m2", "1 u1", "u3:c m3"},
		{"compressed in the terminal", "s:SUMMARY m7 | u8:d m8", "in:a m1", "1 u1", "s:SUMMARY m7 | u8:d m8"},
		{"compressed in Belay", "s:SUMMARY | u8:d m8", "i1:a m1 | i2:COMPRESS", "", "u8:d m8"},
		{"rewound in the terminal", "u1:a m1 | u3:c m3", "i1:a m1 | i2:b m2", "1 u2", "u3:c m3"},
		{"a gateway repeats its ids", "u1:a call0 | u2:b call0", "in:a call0", "1 u1", "u2:b call0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			log := func(yield func(events.Turn, error) bool) {
				for _, turn := range slices.Backward(parse(c.log)) {
					if !yield(turn, nil) {
						return
					}
				}
			}
			got, err := Missing(parse(c.record), log, c.mark)
			if err != nil || format(got) != c.want {
				t.Errorf("got %q, %v; want %q", format(got), err, c.want)
			}
		})
	}
}

func TestNothingFollowsAMark(t *testing.T) {
	for _, text := range []string{"", "u1:a", "u1:a m1 m2", "u1:a call0 | u2:b m1 call0", "u1:a call0 | u2:b call0"} {
		record := parse(text)
		got, err := Missing(record, func(func(events.Turn, error) bool) {}, Mark(record))
		if err != nil || len(got) > 0 {
			t.Errorf("%q: got %q, %v", text, format(got), err)
		}
	}
}

package answers

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

// Wanted words a question's constraint: "a whole number from 1 to 9". It is empty if there is nothing to say.
func Wanted(q events.Question) string {
	c := q.Constraint
	bounds := boundsOf(c)
	switch {
	case c.Type == "integer":
		return strings.TrimSpace("a whole number " + bounds)
	case c.Type == "number":
		return strings.TrimSpace("a number " + bounds)
	case q.Multiple && bounds != "":
		return "a number of choices " + bounds
	case q.Multiple || len(q.Choices) > 0:
		return ""
	}
	var demands []string
	if bounds != "" {
		demands = append(demands, "with a length "+bounds)
	}
	if c.Pattern != "" {
		demands = append(demands, "matching "+events.Cut(c.Pattern, 200))
	}
	if len(demands) == 0 {
		return ""
	}
	return "text " + strings.Join(demands, ", ")
}

func boundsOf(c events.Constraint) string {
	spell := func(n *float64) string { return strconv.FormatFloat(*n, 'g', 16, 64) }
	switch {
	case c.Min != nil && c.Max != nil:
		return "from " + spell(c.Min) + " to " + spell(c.Max)
	case c.Min != nil:
		return "of at least " + spell(c.Min)
	case c.Max != nil:
		return "of at most " + spell(c.Max)
	}
	return ""
}

func checkConstraint(q events.Question, r events.Response) error {
	wanted := Wanted(q)
	asked := quote(strings.TrimSuffix(q.Text, " ("+wanted+")"))
	switch {
	case isEmpty(r) && q.Constraint.Required:
		return events.ErrInvalid.With("%s needs an answer, unless you skip the whole form", asked)
	case isEmpty(r) || meets(q, r):
		return nil
	case q.Multiple:
		return events.ErrInvalid.With("%s takes %s", asked, wanted)
	}
	return events.ErrInvalid.With("%s takes %s, not %s", asked, wanted, quote(r.Text))
}

func isEmpty(r events.Response) bool { return r.Text == "" && len(r.Choices) == 0 }

// meets leaves alone what is written in beside choices, which an agent takes apart from them.
func meets(q events.Question, r events.Response) bool {
	c := q.Constraint
	within := func(n float64) bool { return (c.Min == nil || n >= *c.Min) && (c.Max == nil || n <= *c.Max) }
	switch {
	case c.Type == "integer":
		n, err := strconv.ParseInt(strings.TrimSpace(r.Text), 10, 64)
		return err == nil && within(float64(n))
	case c.Type == "number":
		n, err := strconv.ParseFloat(strings.TrimSpace(r.Text), 64)
		return err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) && within(n)
	case q.Multiple:
		return len(r.Choices) == 0 || within(float64(len(r.Choices)))
	case len(q.Choices) > 0:
		return true
	}
	// A pattern that Go cannot read is left to the agent.
	matches, err := regexp.MatchString(c.Pattern, r.Text)
	return (matches || err != nil) && within(float64(utf8.RuneCountInString(r.Text)))
}

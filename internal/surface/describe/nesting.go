package describe

import (
	"strings"

	"github.com/belay/belay/events"
)

// Nested is a part of a turn, and how many sub-agents deep it happened.
type Nested struct {
	events.Part
	// Index is the part's place in the turn.
	Index int
	Depth int
	// Denied says that the part is a call whose last request was denied.
	Denied bool
}

// Status is a call's, in words. Agents report a call that was denied as one that failed.
func (n Nested) Status() string {
	if n.Denied {
		return "denied"
	}
	return strings.ReplaceAll(string(n.Tool.Status), "_", " ")
}

// Nest puts each verdict right after the call that it was about, and then the calls of
// the sub-agent that the call stands for. The log has them in the order of their
// coming, which mixes them when several requests are open, or several sub-agents at work.
func Nest(parts []events.Part) []Nested {
	const top = -1
	calls := map[string]int{} // by id, the index of each call
	for i, p := range parts {
		if p.Tool != nil && p.ID != "" {
			calls[p.ID] = i
		}
	}
	children := map[int][]int{}
	verdicts := map[int][]int{}
	for i, p := range parts {
		if call, known := calls[p.ID]; known && p.Resolution != nil {
			verdicts[call] = append(verdicts[call], i)
			continue
		}
		parent := top
		if p.Tool != nil {
			if call, known := calls[p.Tool.Parent]; known && call < i {
				parent = call
			}
		}
		children[parent] = append(children[parent], i)
	}

	nested := make([]Nested, 0, len(parts))
	var add func(parent, depth int)
	add = func(parent, depth int) {
		for _, i := range children[parent] {
			own := verdicts[i]
			denied := len(own) > 0 && parts[own[len(own)-1]].Resolution.Verdict == events.Deny
			nested = append(nested, Nested{Part: parts[i], Index: i, Depth: depth, Denied: denied})
			for _, verdict := range own {
				nested = append(nested, Nested{Part: parts[verdict], Index: verdict, Depth: depth})
			}
			add(i, depth+1)
		}
	}
	add(top, 0)
	return nested
}

// NestedTool is [Tool] for a call that is shown under its sub-agent, and so need not name it.
func NestedTool(t events.Tool, depth int) string {
	if depth > 0 {
		t.Subagent = ""
	}
	return Tool(t)
}

package describe

import "github.com/belay/belay/events"

// Nested is a part of a turn, and how many sub-agents deep it happened.
type Nested struct {
	events.Part
	Depth int
}

// Nest puts each sub-agent's calls, and their verdicts, right after the call that
// stands for it. Sub-agents work side by side, so the log has them mixed.
func Nest(parts []events.Part) []Nested {
	const top = -1
	calls := map[string]int{} // by id, the index of each call so far
	parents := make([]int, len(parts))
	children := map[int][]int{}
	for i, p := range parts {
		parents[i] = top
		if p.Tool != nil {
			if parent, known := calls[p.Tool.Parent]; known && p.Tool.Parent != "" {
				parents[i] = parent
			}
			calls[p.ID] = i
		} else if call, known := calls[p.ID]; known && p.Resolution != nil {
			parents[i] = parents[call]
		}
		children[parents[i]] = append(children[parents[i]], i)
	}

	nested := make([]Nested, 0, len(parts))
	var add func(parent, depth int)
	add = func(parent, depth int) {
		for _, i := range children[parent] {
			nested = append(nested, Nested{Part: parts[i], Depth: depth})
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

package model

import (
	"slices"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/plain"
)

// offered is the tools that the model's server has not refused.
func offered(all []llm.Tool, c changes) []llm.Tool {
	if c.has(noTools, "") {
		return nil
	}
	list := slices.Clone(all)
	for _, source := range sources(all) {
		if len(c[noSource]) > 0 && c.has(noSource, sourceDigest(all, source)) {
			list = slices.DeleteFunc(list, func(tool llm.Tool) bool { return tool.Source == source })
		}
	}
	if len(c[noTool]) > 0 {
		list = slices.DeleteFunc(list, func(tool llm.Tool) bool { return c.has(noTool, digest(tool)) })
	}
	for _, value := range c[toolLimit] {
		if limit, err := strconv.Atoi(value); err == nil {
			list, _ = keepAtMost(list, limit)
		}
	}
	return list
}

func digest(value any) string { return events.Digest(plain.JSON(value))[:16] }

// sources names the MCP servers that have the tools, in order.
func sources(list []llm.Tool) (names []string) {
	for _, tool := range list {
		if tool.Source != "" && !slices.Contains(names, tool.Source) {
			names = append(names, tool.Source)
		}
	}
	return names
}

func sourceDigest(list []llm.Tool, source string) string {
	return digest(slices.DeleteFunc(slices.Clone(list), func(tool llm.Tool) bool { return tool.Source != source }))
}

// keepAtMost takes a tool from each source in turn, so that the largest lose
// their last ones. It also counts what each source loses.
func keepAtMost(list []llm.Tool, limit int) (kept []llm.Tool, lost map[string]int) {
	counts := map[string]int{}
	ranks := make([]int, len(list))
	order := make([]int, len(list))
	for i, tool := range list {
		order[i] = i
		if tool.Source != "" {
			counts[tool.Source]++
			ranks[i] = counts[tool.Source]
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return ranks[a] - ranks[b] })
	order = order[:min(limit, len(order))]
	slices.Sort(order)
	for _, i := range order {
		kept = append(kept, list[i])
		counts[list[i].Source]--
	}
	return kept, counts
}

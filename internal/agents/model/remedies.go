package model

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/lazy"
)

// remedy is a change, and what people are told of it. One that costs them nothing is not told.
type remedy struct {
	change change
	value  string
	told   string
	// cause is the refusal that it answers.
	cause string
}

var (
	withoutThoughts  = remedy{change: dropThoughts, told: "The model's earlier reasoning is no longer sent."}
	withoutOldImages = remedy{change: dropOldImages, told: "Earlier images are no longer sent to this model."}
	withoutImages    = remedy{change: dropImages, told: "The images so far are not sent to this model."}
	withTurnsRetold  = remedy{change: retellTurns, told: "The conversation so far is now sent as plain text."}
	withoutTurns     = remedy{
		change: dropTurns, told: "This model is no longer sent the earlier turns. They are still in the log.",
	}
)

func quirk(q llm.Quirk) []remedy { return []remedy{{change: withQuirk, value: string(q)}} }

// knownRefusals are tried in order, and each one's remedies from the mildest.
// Servers share no codes, so these go by wording. A wrong match costs one
// request, since a remedy is kept only if the server then accepts.
var knownRefusals = []struct {
	says     func() *regexp.Regexp
	remedies []remedy
}{
	{words(`max_completion_tokens`), quirk(llm.NewTokenLimit)},
	{words(`stream_options`), quirk(llm.NoStreamOptions)},
	{words(`cache_control`), quirk(llm.NoCache)},
	{words(`reasoning\.summary|reasoning summaries`), quirk(llm.NoSummary)},
	{words(`encrypted content is not supported`), quirk(llm.NoEncryption)},
	{words(`tool call id.*length`), quirk(llm.ShortIDs)},
	{words(`missing a thought_signature`), quirk(llm.AlwaysSigned)},
	{words(`reasoning_content.*(passed back|missing)|missing.*reasoning_content`), quirk(llm.AlwaysReasoning)},
	{words(`system (role|messages?) (is |are )?not supported|developer instruction is not enabled`),
		[]remedy{{change: systemAsUser}}},
	{words(`does not support tools|support tool use|tool choice requires|tools param requires`),
		[]remedy{{change: noTools, told: "This model is given no tools."}}},
	{namesThoughts, []remedy{withoutThoughts}},
	{namesImages, []remedy{withoutOldImages, withoutImages}},
	{words(`roles must alternate|(unexpected|expected last) role`), []remedy{withTurnsRetold}},
}

func words(pattern string) func() *regexp.Regexp { return lazy.Regexp(`(?is)` + pattern) }

var (
	namesThoughts = words(`thinking.{0,2} block|thinking\.signature|thought.signature|encrypted.content|` +
		`reasoning.(content|details)|'reasoning'|item with id`)
	namesImages     = words(`\bimage|multi-?modal|\bvision\b|too much media`)
	namesEffort     = words(`reasoning.effort|adaptive|does not support thinking|thinking\.type|output_config|\beffort\b`)
	effortWithTools = words(`tools with reasoning`)
	namesToolLimit  = words(`tools'?\s*:.*maximum (?:length|number of items is) (\d+)|maximum tools.*maximum is (\d+)`)
	// Google's are all in tools[0], so the last number counts.
	namesToolPlace = words(`\btools[.\[](\d+)(?:\]\.function_declarations\[(\d+))?`)
	namesToolName  = words(`schema for function '([\w-]+)'`)
	// moderated is how OpenRouter refuses a request for its content, with the status 403.
	moderated = words(`was flagged`)
)

func wordsOf(refusal llm.Error) string {
	return strings.Join([]string{refusal.Message, refusal.Code, refusal.Param}, " ")
}

func knownRemedies(said string) (list []remedy) {
	for _, known := range knownRefusals {
		if known.says().MatchString(said) {
			list = append(list, known.remedies...)
		}
	}
	return list
}

// remedies are the changes that a refusal of r points to, in the order to try them.
func (t *turn) remedies(refusal llm.Error, r llm.Request) []remedy {
	said := wordsOf(refusal)
	if tooLong().MatchString(said) {
		return nil
	}
	list := slices.Concat(toolRemedies(said, r.Tools), t.effortRemedies(said), knownRemedies(said))
	if refusal.Status == http.StatusRequestEntityTooLarge {
		list = append(list, withoutOldImages, withoutImages)
	}
	// A server that refuses even its own latest thoughts would do so at every request.
	if i := slices.Index(list, withoutThoughts); i >= 0 && t.view().changes.has(dropThoughts, "") {
		list[i].change = noThoughts
	}
	return list
}

func (t *turn) effortRemedies(said string) []remedy {
	switch {
	case effortWithTools().MatchString(said):
		told := `The model works without reasoning. To have both, set api = "openai-responses" for the agent.`
		return []remedy{{change: effortNone, value: t.reasoning, told: told}}
	case namesEffort().MatchString(said):
		told := fmt.Sprintf("This model is no longer asked for the reasoning %q.", t.reasoning)
		return []remedy{{change: effortUnsaid, value: t.reasoning, told: told}}
	}
	return nil
}

// lastNumber is the last of a pattern's two groups that matched, or else -1.
func lastNumber(pattern func() *regexp.Regexp, said string) int {
	if match := pattern().FindStringSubmatch(said); match != nil {
		if n, err := strconv.Atoi(cmp.Or(match[2], match[1])); err == nil {
			return n
		}
	}
	return -1
}

func toolRemedies(said string, list []llm.Tool) []remedy {
	if limit := lastNumber(namesToolLimit, said); limit >= 0 {
		_, lost := keepAtMost(list, limit)
		var losses []string
		for _, source := range sources(list) {
			if lost[source] > 0 {
				losses = append(losses, fmt.Sprintf("%d of the MCP server %q", lost[source], source))
			}
		}
		told := fmt.Sprintf("Some tools are left out: %s. Choose among a server's tools with its tools key.",
			strings.Join(losses, ", "))
		return []remedy{{change: toolLimit, value: strconv.Itoa(limit), told: told}}
	}
	place := lastNumber(namesToolPlace, said)
	if match := namesToolName().FindStringSubmatch(said); match != nil {
		place = slices.IndexFunc(list, func(tool llm.Tool) bool { return tool.Name == match[1] })
	}
	if place < 0 || place >= len(list) {
		return nil
	}
	return []remedy{{
		change: noTool,
		value:  digest(list[place]),
		told:   "The tool " + list[place].Name + " is left out.",
	}}
}

// withoutLatestResults withholds the results that r ends with.
func withoutLatestResults(r llm.Request) remedy {
	var ids []string
	for _, b := range r.Messages[len(r.Messages)-1].Blocks {
		if b.Kind == llm.Result {
			ids = append(ids, b.ID)
		}
	}
	told := "The latest tool results are not sent to this model."
	return remedy{change: dropResults, value: strings.Join(ids, " "), told: told}
}

// guesses are for a refusal of r that points to nothing. Each is tried alone,
// from the mildest. The last leaves only the running turn and the built-in tools.
func (t *turn) guesses(r llm.Request, overflow bool) [][]remedy {
	results := withoutLatestResults(r)
	if overflow {
		return [][]remedy{{withoutOldImages}, {results}, {withoutTurns}}
	}
	list := [][]remedy{{withoutThoughts}, {withoutOldImages}, {withoutImages}, {results}}
	all := []remedy{withoutTurns, withoutImages}
	for _, source := range sources(r.Tools) {
		told := fmt.Sprintf("The tools of the MCP server %q are left out.", source)
		without := remedy{change: noSource, value: sourceDigest(t.box.List(), source), told: told}
		list = append(list, []remedy{without})
		all = append(all, without)
	}
	return append(list, []remedy{withTurnsRetold}, []remedy{withoutTurns}, all)
}

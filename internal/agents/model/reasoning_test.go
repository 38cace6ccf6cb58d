package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/test/fake/mockmodel"
)

func thinking(thought string, c ...call) reply {
	if len(c) == 0 {
		return reply{Think: []string{thought}, Text: []string{"Said."}}
	}
	return reply{Think: []string{thought[:1], thought[1:]}, Calls: c}
}

func TestThoughtsGoOnlyAfterWhatTheyFollowed(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"system": func(r *rig) { r.System = "Be rude." },
		"tools":  func(r *rig) { r.Tools = []string{"shell"} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
			r.script(thinking("early"), thinking("kept"), thinking("late"))
			r.prompt("one").Complete()
			r.prompt("two").Complete()
			r.has(r.last().Body, "early")
			change(r)
			r.prompt("three").Complete()
			r.prompt("four").Complete()
			r.has(r.last().Body, "!early", "!kept", "late")
			r.wantRefusals(0)
		})
	}
}

func TestThoughtsSurviveMakingRoom(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
	full := reply{Status: http.StatusBadRequest, Text: []string{"prompt is too long"}}
	r.AllowAll()
	r.script(
		mockmodel.Say("Hi."), thinking("before the summary", shell("seq 100")), full, mockmodel.Say("Summary"),
		thinking("before the blanks", shell("seq 100")), full, thinking("afterwards", shell("true")),
	)
	r.prompt("earlier").Complete()
	r.prompt("work").Complete()
	r.prompt("later").Complete()
	r.has(r.last().Body, "!before the", "afterwards")
	r.wantRefusals(0)
}

func TestRefusedThoughtsAreDroppedOnce(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Vendor{})
	r.script(thinking("stale"), thinking("fresh"))
	r.prompt("one").Complete()
	r.server.Imitate("small", mockmodel.Claude) // which did not make that signature
	r.prompt("two").Complete()
	r.prompt("three").Complete()
	r.has(r.last().Body, "two", "!stale", "fresh")
	r.has(r.told(), "earlier reasoning", "Invalid `signature`")
	r.wantRefusals(1)
}

func TestAServerThatNeverTakesReasoningBack(t *testing.T) {
	rule := mockmodel.Without("messages.#(reasoning_content)", 400, "property 'reasoning_content' is unsupported")
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{}.With(rule))
	r.AllowAll()
	step := thinking("hm", shell("true"))
	r.script(step, step, step, step, step)
	r.prompt("go").Complete()
	r.wantRefusals(2)
}

func TestReasoningGoesBackAsEachServerDemands(t *testing.T) {
	for name, vendor := range map[string]mockmodel.Vendor{
		"gemini": mockmodel.Gemini3, "deepseek": mockmodel.DeepSeek, "openrouter": mockmodel.OpenRouter,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mockmodel.Chat, vendor)
			r.AllowAll()
			r.Steer("and also")
			r.script(thinking("first", shell("true"), shell("true")), thinking("second", shell("true")),
				thinking("third"), mockmodel.Say("With no thought."))
			for range 3 {
				r.prompt("go").Complete()
			}
			r.has(r.last().Body, "first", "second", "!skip_thought")
			r.wantRefusals(0)
		})
	}
}

func TestAModelTakesOverAnothersCalls(t *testing.T) {
	for name, vendor := range map[string]mockmodel.Vendor{
		"gemini": mockmodel.Gemini3, "deepseek": mockmodel.DeepSeek, "mistral": mockmodel.Mistral,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mockmodel.Chat, vendor)
			r.AllowAll()
			r.script(thinking("foreign", shell("echo made")))
			r.options = map[string]string{"model": "other"}
			r.prompt("one").Complete()
			r.options = nil
			r.prompt("two").Complete()
			r.prompt("three").Complete()
			r.want("results", r.last().Results, "[made\n]")
			r.want("notices", r.notices(), "[]")
			r.wantRefusals(1)
		})
	}
}

func TestResponsesKeepsReasoningOnlyInTheLog(t *testing.T) {
	r := newRig(t, mockmodel.Responses, mockmodel.GPT.With(mockmodel.NoReasoningWithTools))
	r.Reasoning = "high"
	r.MaxTokens = 500
	r.AllowAll()
	r.script(reply{Think: []string{"Let me see."}, Text: []string{"Running."}, Calls: []call{shell("echo made")}})
	turn := r.prompt("one").Complete()
	r.want("the first part", []any{turn.Parts[0].Kind, turn.Parts[0].Text}, "[thought Let me see.]")
	r.prompt("two").Complete()
	r.want("settings", r.last().Get("[store,reasoning.effort,max_output_tokens,tools.0.strict]"), `[false,"high",500,false]`)
	r.want("phases", r.last().Get("input.#.phase"), `["commentary","final_answer"]`)
	r.has(r.last().Get("input.1").Raw, "encrypted_content", "Let me see.")
	r.wantRefusals(0)

	r.Client = r.client("sk-of-another-account")
	r.prompt("three").Complete()
	r.prompt("four").Complete()
	r.want("results", r.last().Results, "[made\n]")
	r.wantRefusals(1)
}

func TestReasoningWithToolsInChatCompletions(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.GPT.With(mockmodel.NoReasoningWithTools))
	r.options = map[string]string{"reasoning": "none"}
	r.prompt("one").Complete()
	r.wantRefusals(0)

	r.options = nil
	r.prompt("two").Complete()
	r.prompt("three").Complete()
	r.has(r.told(), `api = "openai-responses"`)
	r.wantRefusals(1)
}

func TestAModelThatCannotReason(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.server.Imitate("small", mockmodel.Vendor{}.With(
			mockmodel.Without("thinking", 400, "adaptive thinking is not supported on this model"),
			mockmodel.Without("reasoning_effort", 400, `"small" does not support thinking`),
			mockmodel.Without("reasoning", 400, "Unsupported parameter: 'reasoning.effort' is not supported with this model."),
		))
		r.Reasoning = "high"
		r.prompt("one").Complete()
		r.prompt("two").Complete()
		r.want("notices", strings.Count(r.told(), `reasoning "high"`), 1)
		r.wantRefusals(1)
	})
}

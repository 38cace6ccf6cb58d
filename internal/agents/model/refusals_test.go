package model

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
)

func TestAUserNeverSpeaksStraightAfterAResult(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Mistral)
	work := func(id string) reply { return calls(call{Name: "shell", ID: id, Args: object{"command": "true"}}) }
	r.script(work("stopped01"), work("expired01"), work("steered01"))

	running := r.prompt("stop")
	r.NextGate()
	running.Stop()
	turn, _ := running.Wait()
	r.want("outcome", turn.Outcome, events.Cancelled)

	running = r.prompt("expire")
	running.Await("a call", func(turn events.Turn) bool { return len(turn.Parts) > 0 && turn.Parts[0].Tool != nil })
	r.NextGate().Expire()
	_, err := running.Wait()
	r.has(err, "nobody answered")

	r.AllowAll()
	r.Steer("and also")
	r.prompt("steer").Complete()
	r.want("results", len(r.last().Results), 3)
	r.wantRefusals(0)
}

func TestTheLimitOnTokensGoesByTheNameThatTheServerWants(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.GPT)
	r.MaxTokens = 500
	r.prompt("one").Complete()
	r.prompt("two").Complete()
	r.wantRefusals(1)
	r.begin(events.KindCompress, "").Complete()
	r.wantRefusals(1)
	r.prompt("three").Complete()
	r.want("the limit", r.last().Get("max_completion_tokens"), 500)
	r.want("notices", r.notices(), "[]")
}

func TestOptionalFieldsAreLeftOutWhereRefused(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.server.Imitate("small", mockmodel.LlamaCpp.With(
			mockmodel.Without("stream_options", 422, "Extra inputs are not permitted: stream_options"),
			mockmodel.Without("cache_control", 400, "cache_control: Extra inputs are not permitted"),
			mockmodel.Without("include", 400, "Encrypted content is not supported with this model."),
			mockmodel.Without("reasoning.summary", 400, "Your organization must be verified to generate reasoning summaries."),
		))
		r.System = "Be brief."
		r.Reasoning = "low"
		r.prompt("one").Complete()
		refusals := len(r.server.Refusals())
		r.prompt("two").Complete()
		r.has(r.last().Body, "Be brief.", `effort":"low"`)
		r.want("waits", r.waits, "[]")
		r.wantRefusals(refusals)
	})
}

// dislikes is a rule whose refusal gives no hint of its cause.
func dislikes(text string) mockmodel.Rule {
	return func(r mockmodel.Request) *mockmodel.Refusal {
		if bytes.Contains(r.Body, []byte(text)) {
			return &mockmodel.Refusal{Status: http.StatusBadRequest, Message: "Provider returned error"}
		}
		return nil
	}
}

func TestNoRefusalOfTheHistoryFailsASessionForGood(t *testing.T) {
	for _, c := range []struct {
		name, cause, notice string
		stays               []string
	}{
		{"its form", `"call_odd"`, "plain text", []string{"plums", "Noted."}},
		{"its words", "plums", "earlier turns", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEveryFormat(t, func(r *rig) {
				r.AllowAll()
				r.script(calls(call{Name: "shell", ID: "call_odd", Args: object{"command": "true"}}), mockmodel.Say("Noted."))
				r.prompt("I like plums").Complete()
				r.server.Imitate("small", mockmodel.Vendor{}.With(dislikes(c.cause)))
				r.prompt("second").Complete()
				refusals := len(r.server.Refusals())
				r.prompt("third").Complete()
				r.has(r.last().Text(), append(c.stays, "second", "third")...)
				r.has(r.told(), c.notice, "Provider returned error")
				r.begin(events.KindCompress, "").Complete()
				r.wantRefusals(refusals)
			})
		})
	}
}

func TestARefusedResultIsWithheld(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.server.Imitate("small", mockmodel.Vendor{}.With(dislikes("POISON")))
		r.AllowAll()
		r.script(calls(shell("echo fine")), calls(shell("echo poison | tr a-z A-Z")))
		r.prompt("go").Complete()
		r.prompt("again").Complete()
		r.has(r.last().Text(), "fine", "would not take this result")
		r.has(r.told(), "latest tool results")
	})
}

func TestABadPromptCostsTheHistoryNothing(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.AllowAll()
		r.script(thinking("hm", shell("echo made")))
		r.prompt("one").Complete()
		before := r.last()
		r.server.Imitate("small", mockmodel.Vendor{}.With(dislikes("poison")))
		_, err := r.prompt("poison").Wait()
		r.has(err, "Provider returned error")
		r.want("notices", r.notices(), "[input_dropped]")
		r.prompt("two").Complete()
		r.want("the history", messages(r.last())[:len(messages(before))], messages(before))
	})
}

func TestWhatTheVendorStoppedAtLeavesTheContext(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		stop := reply{Finish: "content_filter"}
		if r.api == mockmodel.Anthropic {
			stop.Finish = "refusal"
		}
		r.AllowAll()
		r.script(calls(shell("echo poison | tr a-z A-Z")), stop)
		_, err := r.prompt("go").Wait()
		r.has(err, "refused to continue")
		r.want("requests", len(r.server.Requests()), 2)
		r.prompt("something else").Complete()
		r.has(r.last().Text(), "!POISON")
	})
}

func TestAWindowThatIsSmallerThanConfigured(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script()
		for range 6 {
			r.prompt(strings.Repeat("padding ", 500)).Complete()
		}
		r.server.Imitate("small", mockmodel.Vendor{}.With(func(request mockmodel.Request) *mockmodel.Refusal {
			if len(request.Text()) > 12_000 {
				return &mockmodel.Refusal{Status: 400, Message: "The input token count exceeds the maximum allowed."}
			}
			return nil
		}))
		r.want("summary", r.prompt("next").Complete().Summary, "Done.")
	})
}

func TestASummaryThatCannotBeHadDoesNotEndTheSession(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script()
		r.prompt(strings.Repeat("padding ", 2000)).Complete()
		r.server.Imitate("small", mockmodel.Vendor{}.With(dislikes("Write a summary")))
		r.ContextSize = 4000
		r.prompt("next").Complete()
		r.has(r.last().Text(), "padding")
		r.has(r.told(), "could not be compressed")

		r.script(reply{Status: 400, Text: []string{"prompt is too long"}})
		r.prompt("last").Complete()
		r.has(r.last().Text(), "last", "!padding")
	})
}

func TestAnErrorInsideAStreamIsReadLikeAnyOther(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(reply{Fail: "invalid_request_error"})
		_, err := r.prompt("one").Wait()
		r.has(err, "400 Bad Request: the model broke down")
		r.want("waits", r.waits, "[]")

		r.script(reply{Fail: "overloaded_error"})
		r.prompt("two").Complete()
		r.want("waits", len(r.waits), 1)

		full := reply{Fail: "context_length_exceeded", FailText: "Your input exceeds the context window of this model."}
		r.script(full, mockmodel.Say("Summary"))
		r.want("summary", r.prompt("three").Complete().Summary, "Summary")
	})
}

func TestAnUnknownReasonForFinishingIsTold(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(reply{Text: []string{"Half"}, Finish: "schema_enforcement_failed"})
		r.prompt("one").Complete()
		r.has(r.told(), "schema_enforcement_failed")
	})
}

func TestAnotherAgentsCallsMakeAValidHistory(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		tool := func(id, name string) events.Part {
			return events.Part{Kind: events.PartTool, ID: id, Tool: &events.Tool{ID: id, Name: name, Status: events.ToolCompleted}}
		}
		turn := events.Turn{Outcome: events.Completed, Parts: []events.Part{tool("read:0", ""), tool("1", "fs.read")}}
		r.SetHistory(slices.Repeat([]events.Turn{turn}, 2)...)
		r.prompt("go").Complete()
		r.want("results, notices", []any{len(r.last().Results), r.notices()}, "[4 []]")
		r.has(r.last().Text(), "!"+unknown)
	})
}

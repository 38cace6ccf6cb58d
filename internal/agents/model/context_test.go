package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/mockmodel"
)

func messages(r mockmodel.Request) (list []string) {
	var body struct{ Messages, Input []json.RawMessage }
	_ = json.Unmarshal(r.Body, &body) // The server has parsed it.
	for _, m := range append(body.Messages, body.Input...) {
		list = append(list, string(m))
	}
	return list
}

func TestInstructionsFollowTheSystemPrompt(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.System = "Be brief."
		r.launch.Instructions = "Answer in French."
		r.script()
		r.prompt("hello").Complete()
		r.want("the messages", r.last().Messages, "[{system Be brief.\n\nAnswer in French.} {user hello}]")
	})
}

func TestEachRequestExtendsTheLastByteForByte(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.System = "Be brief."
		r.AllowAll()
		r.script(
			reply{Think: []string{"Let me ", "see."}, Text: []string{"Two calls."}, Calls: []call{shell("echo a"), shell(`printf '\377'`)}},
			calls(call{Name: "shell", ID: "same", Raw: `{"command": "tru`}),
			calls(call{Name: "no such", ID: "same"}),
		)
		r.prompt("first").Complete()
		r.Steer("and also")
		r.prompt("second").Complete()
		requests := r.server.Requests()
		r.want("requests", len(requests), 6)
		for i := 1; i < len(requests); i++ {
			before, after := messages(requests[i-1]), messages(requests[i])
			r.want(fmt.Sprint("the start of request ", i), after[:len(before)], before)
		}
		r.has(r.last().Body, "Be brief.", "Let me see.", "do not fit", "no tool named no_such")
		r.want("the last message", r.last().Messages[len(r.last().Messages)-1], "{user and also}")

		r.options = map[string]string{"model": "other", "reasoning": "high"}
		r.prompt("third").Complete()
		r.has(r.last().Body, `"model":"other"`, `effort":"high"`, "Two calls.", "!Let me see.")
	})
}

// A turn can be lost after any event. The strict server judges what is left.
func TestEveryPrefixOfATurnIsAValidHistory(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.AllowAll()
		r.script(
			reply{Think: []string{"Lost "}, Abrupt: true},
			reply{Think: []string{"Hm."}, Text: []string{" ", "Going."}, Calls: []call{shell("echo x >> log; echo said"), shell("true")}},
			calls(shell("true")),
		)
		r.prompt("go").Complete()
		bodies := r.Bodies()
		for n := range bodies {
			state := events.State{Turn: &events.Turn{Generation: 1, Admission: events.Admission{Prompt: events.Prompt{Text: "go"}}}}
			for _, body := range bodies[:n] {
				state.Apply(events.Event{Body: body})
			}
			lost, open := state.Turn.Clone(), 0
			for _, part := range lost.Parts {
				if part.Tool != nil && part.Tool.Open() {
					part.Tool.Status, open = events.ToolFailed, open+1
				}
			}
			lost.Outcome = events.Discarded
			r.SetHistory(lost)
			turn := r.begin(events.KindContinue, "You were cut off.").Complete()
			shown := slices.DeleteFunc(turn.Parts, func(p events.Part) bool { return p.Kind == events.PartMemo })
			r.want(fmt.Sprint("unknown outcomes and parts after ", n),
				[]int{strings.Count(r.last().Text(), unknown), len(shown)}, []int{open, 1})
			r.has(r.last().Body, "!Lost ")
		}
		r.want("gates", len(r.Gates()), 3)
	})
}

func TestAttachments(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.Tools = []string{"read"}
		r.script()
		shot := r.attachImage("shot.jpg", blank(3, 2))
		shot.MediaType = "image/jpeg"
		r.prompt("", shot,
			r.Attach("notes.txt", "text/plain", []byte("\xff\xfeo\x00k\x00!\x00")), r.Attach("a.zip", "application/zip", []byte("PK\x00"))).Complete()
		r.prompt("and now?").Complete()
		r.has(r.last().Body, "image/png", "ok!", "cannot be shown")
		r.want("images", r.images(), "[png 3x2]")
		r.want("notices", r.notices(), "[attachments_ignored]")
	})
}

func TestRejectedInputLeavesTheContext(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(reply{Status: http.StatusBadRequest, Text: []string{"no images here"}}, reply{Status: http.StatusNotFound})
		_, err := r.prompt("poison").Wait()
		r.has(err, "400 Bad Request: no images here")
		_, _ = r.prompt("innocent").Wait()
		r.prompt("again").Complete()
		r.has(r.last().Body, "!poison", "innocent", "again")
	})
}

func TestUsageAndModels(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.Models = map[string]Model{"large": {ContextSize: 9000}}
		r.options = map[string]string{"model": "large"}
		r.want("usage", r.prompt("hi").Complete().Usage,
			events.Usage{InputTokens: 100, OutputTokens: 10, ContextUsed: 110, ContextSize: 9000})
		r.want("the model to price", agenttest.AwaitBody[events.UsageAdded](r.Host).Model, "large")
		r.want("the option", agenttest.AwaitBody[events.AgentDescribed](r.Host).Options[0], "{model Model large [{large large } {small small }]}")

		r.options = map[string]string{"model": "huge"}
		turn, err := r.prompt("hi").Wait()
		r.has(err, "choose one of large, small")
		r.want("outcome, requests", []any{turn.Outcome, len(r.server.Requests())}, "[refused 1]")
	})
}

func TestCompressByCommand(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.begin(events.KindCompress, "").Complete()
		r.want("notices", r.notices(), "[nothing_to_compress]")
		r.script(mockmodel.Say("Noted."), mockmodel.Say(" "), mockmodel.Say("They like ", "plums."))
		r.prompt("I like plums").Complete()
		_, err := r.begin(events.KindCompress, "").Wait()
		r.has(err, "no summary")
		turn := r.begin(events.KindCompress, "keep the fruit").Complete()
		r.has(r.last().Text(), "I like plums", "keep the fruit")
		r.want("summary, reply", []string{turn.Summary, turn.Reply()}, "[They like plums. ]")
		r.prompt("what do I like?").Complete()
		r.want("the context", r.last().Text(), summaryLead+"They like plums."+map[bool]string{true: "\n\n", false: "\n"}[r.api == mockmodel.Chat]+"what do I like?")
	})
}

func TestCompressesNearTheLimitInPiecesThatFit(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script()
		for i := range 6 {
			r.prompt(fmt.Sprint("fact", i, strings.Repeat(" padding", 400))).Complete()
		}
		r.want("summaries so far", len(agenttest.Emitted[events.ContextCompressed](r.Host)), 0)
		r.ContextSize = 4000
		r.script(mockmodel.Say("S1"), mockmodel.Say("S2"), mockmodel.Say("S3"))
		turn := r.prompt("next").Complete()
		r.want("summary, reply", []string{turn.Summary, turn.Reply()}, "[S3 Done.]")
		pieces := r.server.Requests()[6:]
		r.has(pieces[0].Text(), "fact0", "fact1", "!fact2")
		r.has(pieces[2].Text(), "S2", "fact5", "!fact3")
		r.has(r.last().Text(), "S3", "next", "!fact")
		r.prompt("later").Complete()
		r.has(r.last().Text(), "S3", "next", "later", "!fact")
	})
}

func TestMakesRoomWhenTheServerSaysThereIsNone(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		full := reply{Status: http.StatusBadRequest, Text: []string{"prompt is too long: 9 tokens > 8 maximum"}}
		r.AllowAll()
		r.script(mockmodel.Say("Hi."), calls(shell("seq 100 200")), calls(shell("seq 300 400")), full, mockmodel.Say("Summary"), full)
		r.prompt("earlier").Complete()
		r.want("reply", r.prompt("work").Complete().Reply(), "Done.")
		r.has(r.last().Text(), "Summary", "!earlier", elided, "!\n150\n", "\n350\n")

		r.script(slices.Repeat([]reply{full}, 100)...)
		_, err := r.prompt("more").Wait()
		r.has(err, "prompt is too long")
	})
}

package model

import (
	"fmt"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/mockmodel"
)

// resumeAfter has a new agent, in a new session, take up turn from its first events.
func (r *rig) resumeAfter(history []events.Turn, turn events.Turn, bodies []events.Body) (events.Turn, error) {
	state := events.State{Turn: &events.Turn{Generation: turn.Generation, Admission: turn.Admission}}
	for _, body := range bodies {
		state.Apply(events.Event{Body: body})
	}
	host := agenttest.NewHost(r.T)
	host.AllowAll()
	host.SetHistory(history...)
	return host.Begin(host.Start(r.driver, r.launch), agents.Turn{Prompt: turn.Admission.Prompt, Resume: state.Turn}).Wait()
}

// The owner can die after any event, while requests are being changed too.
func TestATurnWithRefusalsResumesFromEveryEvent(t *testing.T) {
	for name, c := range map[string]struct {
		api    mockmodel.API
		vendor mockmodel.Vendor
	}{
		"claude":   {mockmodel.Anthropic, mockmodel.Claude},
		"gpt":      {mockmodel.Responses, mockmodel.GPT},
		"azure":    {mockmodel.Chat, mockmodel.GPT.With(mockmodel.NoReasoningWithTools)},
		"gemini":   {mockmodel.Chat, mockmodel.Gemini3},
		"deepseek": {mockmodel.Chat, mockmodel.DeepSeek},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.api, mockmodel.Vendor{})
			r.MaxTokens = 500
			r.AllowAll()
			read := call{Name: "read", Args: object{"path": "."}}
			r.server.Register("work", mockmodel.Steps(thinking("first", read), thinking("last")))
			history := []events.Turn{r.prompt("poison [mock:work]").Complete()}
			before := len(r.Bodies())
			r.server.Imitate("small", c.vendor.With(dislikes("poison")))
			turn := r.prompt("[mock:work]").Complete()
			bodies := r.Bodies()[before:]

			for n := range len(bodies) + 1 {
				refusals := len(r.server.Refusals())
				if n > 0 && startsACall(bodies[n-1]) {
					continue // The actor loses such a turn.
				}
				_, err := r.resumeAfter(history, turn, bodies[:n])
				r.want(fmt.Sprint("the error after event ", n), err, nil)
				r.has(r.last().Body, "!poison")
				if n == len(bodies) {
					r.wantRefusals(refusals)
				}
			}
		})
	}
}

func startsACall(body events.Body) bool {
	update, ok := body.(events.ToolUpdated)
	return ok && update.Tool.Status == events.ToolRunning
}

func TestAResumedTurnStillTellsOfItsAttachments(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{})
	prompt := events.Prompt{Attachments: []events.Attachment{r.Attach("a.zip", "application/zip", []byte("PK\x00"))}}
	soFar := &events.Turn{Generation: 1, Admission: events.Admission{Prompt: prompt}}
	r.Begin(r.Host.Start(r.driver, r.launch), agents.Turn{Prompt: prompt, Resume: soFar}).Complete()
	r.want("notices", r.notices(), "[attachment_placed]")
}

func TestATurnThatHadAllButFailedDoesNotResume(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{}.With(dislikes("poison")))
	turn, _ := r.prompt("poison").Wait()
	_, err := r.resumeAfter(nil, turn, r.Bodies())
	r.has(err, "refused the request")
	r.wantRefusals(1)
}

package drivers

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestWhatARefusalTaughtOutlivesTheOwner(t *testing.T) {
	t.Parallel()
	d := &desk{T: t, model: mockmodel.New(mockmodel.Options{})}
	d.model.Imitate("gpt", mockmodel.GPT.With(mockmodel.NoReasoningWithTools))
	server := httptest.NewServer(d.model)
	t.Cleanup(server.Close)
	d.Belay = harness.Up(t, fmt.Sprintf(`
		[agents.desk]
		driver = "model"
		api = "openai"
		base_url = %q
		model = "gpt"
		max_tokens = 500
		tools = ["shell"]
	`, server.URL+"/v1"))
	d.open()

	wait := submit(t, d.session, client.Input{Text: "[mock:shell]"})
	harness.Gates(t, d.session, 1)
	d.Crash()
	allow(t, d.session)
	want(t, "outcomes", []any{wait().Outcome, d.run("[mock:default]").Outcome}, "[completed completed]")
	want(t, "refusals", len(d.model.Refusals()), 2)
	replay := d.Belay.Run("replay", "s").Want(0)
	want(t, "notices", strings.Count(replay.Stdout+replay.Stderr, "works without reasoning"), 1)

	_, err := d.session.Control(harness.Context(t), events.Command{Kind: events.KindUndo, Count: 2})
	harness.Must(t, err)
	d.run("[mock:default]")
	want(t, "refusals after an undo", len(d.model.Refusals()), 4)
}

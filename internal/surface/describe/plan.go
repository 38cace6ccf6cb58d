package describe

import (
	"encoding/json"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// BesidesPlan is what a call asks for besides its plan, which is shown as Markdown.
func BesidesPlan(t events.Tool) events.Tool {
	if t.Plan == "" {
		return t
	}
	t.Title = ""
	t.Plan = ""
	var input map[string]json.RawMessage
	if json.Unmarshal([]byte(t.Input), &input) == nil && input != nil {
		delete(input, "plan")
		t.Input = string(plain.JSON(input))
	}
	return t
}

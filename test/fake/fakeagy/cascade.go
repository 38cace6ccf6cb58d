package fakeagy

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
)

// cascade is a conversation. The server's mu guards it and its steps.
type cascade struct {
	ID, Trajectory, Root string
	Steps                []step
	Heard, Models        []string

	turn  *turn
	fresh bool // a message has just come, and the summary has yet to show it
}

func (s *Server) newCascade(id, root string) *cascade {
	s.cascades[id] = &cascade{ID: id, Trajectory: newID(), Root: cmp.Or(root, id)}
	return s.cascades[id]
}

func (c *cascade) status() string {
	if c.turn != nil {
		return "CASCADE_RUN_STATUS_RUNNING"
	}
	return "CASCADE_RUN_STATUS_IDLE"
}

func (c *cascade) summary() object {
	metadata := object{"rootConversationId": c.Root}
	if c.Root != c.ID {
		metadata["parentConversationId"], metadata["nestingDepth"] = c.Root, 1
	}
	summary := object{"trajectoryId": c.Trajectory, "status": c.status(), "stepCount": len(c.Steps), "trajectoryMetadata": metadata}
	if c.fresh {
		summary["status"], c.fresh = "CASCADE_RUN_STATUS_IDLE", false
	}
	if len(c.Steps) > 0 {
		summary["summary"] = "A fake conversation"
	}
	return summary
}

func (c *cascade) save(dir string) {
	if dir != "" {
		_ = os.MkdirAll(dir, 0o700)
		_ = os.WriteFile(filepath.Join(dir, c.ID), encode(c), 0o600) // A resumption will show a failure.
	}
}

func load(dir, id string) (*cascade, error) {
	data, err := os.ReadFile(filepath.Join(dir, id))
	if err != nil {
		return nil, err
	}
	c := new(cascade)
	return c, json.Unmarshal(data, c)
}

// step is a step's JSON.
type step object

const statusPrefix = "CORTEX_STEP_STATUS_"

func (s step) is(status string) bool { return s["status"] == statusPrefix+status }
func (s step) set(status string)     { s["status"] = statusPrefix + status }
func (s step) metadata() object      { return s["metadata"].(object) }

// fail's body is a guess.
func (s step) fail(reason string) {
	s["error"] = object{"shortError": reason}
	s.set("ERROR")
}

// stripped is the step as the stream has it.
func (s step) stripped() []byte {
	out, metadata := maps.Clone(s), maps.Clone(s.metadata())
	delete(metadata, "toolCall")
	out["metadata"] = metadata
	if body, ok := s["plannerResponse"].(object); ok {
		body = maps.Clone(body)
		delete(body, "toolCalls")
		out["plannerResponse"] = body
	}
	return encode(out)
}

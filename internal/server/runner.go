package server

import (
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/antigravity"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/runner/process"
)

// driverSettings is all that a driver is made from, with secrets resolved. One
// field is set. A runner's process gets it as JSON, so each must be plain data.
type driverSettings struct {
	ACP         *acp.Config         `json:",omitempty"`
	Antigravity *antigravity.Config `json:",omitempty"`
	Model       *modelSettings      `json:",omitempty"`
	Shell       *agents.Program     `json:",omitempty"`
}

func (s driverSettings) driver() (agents.Driver, error) {
	switch {
	case s.ACP != nil:
		return acp.New(*s.ACP), nil
	case s.Antigravity != nil:
		return antigravity.New(*s.Antigravity)
	case s.Model != nil:
		return s.Model.driver(), nil
	case s.Shell != nil:
		return shell.New(*s.Shell), nil
	}
	return nil, errors.New("the settings name no driver")
}

// needsProcess is false for the model agent, which resumes from the log on any owner.
func (s driverSettings) needsProcess() bool { return s.Model == nil }

// RunRunner is the program of a runner's process. It returns the exit status.
func RunRunner() int {
	return process.Main(func(data json.RawMessage) (agents.Driver, error) {
		var s driverSettings
		if err := json.Unmarshal(data, &s); err != nil {
			return nil, err
		}
		return s.driver()
	})
}

package shell

import (
	"context"
	"fmt"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/attached"
)

// place puts a prompt's files in the workspace, and returns the variables that have their paths.
func (a *agent) place(ctx context.Context, files []events.Attachment) (map[string]string, error) {
	variables := map[string]string{}
	for i, file := range files {
		data, err := a.launch.Host.Load(ctx, file.Blob)
		name := fmt.Sprint("ATTACHMENT_", i+1)
		if err == nil {
			variables[name], err = attached.Put(a.launch, file, data)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot give the command the attachment %q: %w", file.Name, err)
		}
		text := fmt.Sprintf("The attachment %q is at %s, which the command has as $%s.",
			file.Name, variables[name], name)
		if err := a.launch.Host.Emit(events.Notice{Code: "attachment_placed", Text: text}); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

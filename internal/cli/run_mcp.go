package cli

import (
	"context"

	"github.com/belay/belay/internal/cli/mcpfile"
	"github.com/belay/belay/internal/cli/term"
)

// readMCP reads the file of --mcp. It returns nil if none is named.
func (f *runFlags) readMCP(t *target) (*mcpfile.File, error) {
	if f.mcp == "" {
		return nil, nil
	}
	project := absolute(".")
	if t.app.url == "" {
		project = absolute(f.spec.Workspace)
	}
	file, err := mcpfile.Read(f.mcp, project)
	if err != nil {
		return nil, usageError("--mcp %s: %w", f.mcp, err)
	}
	for _, warning := range file.Warnings {
		t.notes.Line(term.Alert, "--mcp: "+warning)
	}
	return file, nil
}

// useMCP gives the session the file's servers, until stop is called.
func (t *target) useMCP(ctx context.Context, file *mcpfile.File) (stop func(), err error) {
	defer t.sayIfSlow()()
	if !file.NeedsWorkspace() {
		return t.session.UseMCP(ctx, file.Servers(""))
	}
	state, err := t.session.State(ctx)
	if err == nil && state.Seq == 0 {
		// A new session has no folder until an owner has taken it, which any change waits for.
		if _, err = t.session.UseMCP(ctx, nil); err == nil {
			state, err = t.session.State(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return t.session.UseMCP(ctx, file.Servers(state.Settings.Workspace))
}

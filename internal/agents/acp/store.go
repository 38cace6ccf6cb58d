package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/jsonrpc"
)

const (
	// maxPages ends a list whose agent gives cursors for ever.
	maxPages = 1000
	// codeNotFound is what Claude Code answers for a session that it does not know.
	codeNotFound = -32002
)

var _ agents.SessionStore = driver{}

// noSession is the host of an agent that is given no prompt. It has nothing to be told.
type noSession struct{ agents.Host }

func (noSession) Emit(events.Body) error { return nil }

// visit starts an agent for one query. onUpdate gets its session updates.
func (d driver) visit(ctx context.Context, workspace string, onUpdate func([]byte), do func(*agent) error) error {
	config := d.config
	config.receive = func(r *jsonrpc.Request) error {
		if r.Method == "session/update" && r.ID == nil && onUpdate != nil {
			onUpdate(r.Params)
			return nil
		}
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "Belay does not offer the request %s here", r.Method)
	}
	a, err := spawn(config, agents.Launch{Workspace: workspace, Host: noSession{}})
	if err != nil {
		return err
	}
	err = a.initialize(ctx)
	if err == nil {
		err = do(a)
	}
	if needsLogin(err) && a.logInWithKey(ctx) {
		err = do(a)
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = events.ErrAgentSilent.With("%s did not answer in time", config.Name)
	case err != nil:
		err = a.explain(ctx, err)
	}
	return errors.Join(err, a.Close())
}

// ask makes a request whose result needs no lock.
func ask[T any](ctx context.Context, a *agent, method string, params object) (T, error) {
	results := make(chan T, 1)
	if err := call(ctx, a, method, params, func(r T) { results <- r }); err != nil {
		var none T
		return none, err
	}
	return <-results, nil
}

func (driver) SessionID(handle string) string { return parseHandle(handle).ID }

type listResult struct {
	Sessions   []struct{ SessionID, Cwd, Title, UpdatedAt string }
	NextCursor string
}

// eachSession calls next until it returns false. A page may be empty and still
// have a cursor, and rows may shift between pages.
func (a *agent) eachSession(ctx context.Context, params object, next func(events.AgentSession) bool) error {
	if a.about.AgentCapabilities.SessionCapabilities.List == nil {
		return events.ErrUnsupported.With("%s cannot list its sessions", a.config.Name)
	}
	seen := map[string]bool{"": true}
	for range maxPages {
		page, err := ask[listResult](ctx, a, "session/list", params)
		if err != nil {
			return err
		}
		for _, s := range page.Sessions {
			if seen[s.SessionID] {
				continue
			}
			seen[s.SessionID] = true
			found := events.AgentSession{ID: s.SessionID, Workspace: s.Cwd, Title: events.Cut(s.Title, 200)}
			found.Updated, _ = time.Parse(time.RFC3339, s.UpdatedAt) // it is optional
			if !next(found) {
				return nil
			}
		}
		if page.NextCursor == "" {
			return nil
		}
		params["cursor"] = page.NextCursor
	}
	return events.ErrTooLarge.With("%s has more than %d pages of sessions", a.config.Name, maxPages)
}

func (d driver) ListSessions(ctx context.Context, workspace string, limit int) (all []events.AgentSession, err error) {
	err = d.visit(ctx, workspace, nil, func(a *agent) error {
		return a.eachSession(ctx, object{"cwd": workspace}, func(s events.AgentSession) bool {
			all = append(all, s)
			return len(all) < limit
		})
	})
	return all, err
}

func (d driver) FindSession(ctx context.Context, workspace, id string) (found events.AgentSession, err error) {
	err = d.visit(ctx, workspace, nil, func(a *agent) error {
		// OpenCode lists one project at a time, and the others are quicker so.
		for _, params := range []object{{"cwd": workspace}, {}} {
			err := a.eachSession(ctx, params, func(s events.AgentSession) bool {
				found = s
				return s.ID != id
			})
			if err != nil || found.ID == id {
				return err
			}
		}
		// Codex does not list what `codex exec` made.
		found = events.AgentSession{ID: id}
		if a.about.Meta.SessionRead.Supported {
			_, err := ask[struct{}](ctx, a, "_session/read", object{"sessionId": id})
			if _, refused := errors.AsType[*jsonrpc.Error](err); !refused {
				return err
			}
		}
		return events.ErrNotFound.With("%s has no session %q", a.config.Name, id)
	})
	return found, err
}

func (d driver) ReadSession(ctx context.Context, workspace, id string, limit int) ([]events.Turn, error) {
	r := &replay{session: id, room: limit, calls: map[string]*replayedCall{}}
	err := d.visit(ctx, workspace, r.update, func(a *agent) error {
		r.begin(a)
		switch {
		case a.about.Meta.SessionRead.Supported:
			// Unlike a load, this works while Codex's own program has the session.
			_, err := ask[struct{}](ctx, a, "_session/read", object{"sessionId": id})
			return err
		case !a.about.AgentCapabilities.LoadSession || a.quirks.minuteFiles:
			// Gemini CLI can, but may overwrite the session as it does so.
			return events.ErrUnsupported.With("%s cannot give the history of a session", a.config.Name)
		}
		params := a.sessionParams([]object{})
		params["sessionId"] = id
		if _, err := ask[struct{}](ctx, a, "session/load", params); err != nil {
			return err
		}
		return a.outlastReplay(ctx)
	})
	if err != nil {
		return nil, err
	}
	return r.result(limit)
}

func (d driver) DeleteSessions(ctx context.Context, workspace string, ids []string) error {
	return d.visit(ctx, workspace, nil, func(a *agent) error {
		if a.about.AgentCapabilities.SessionCapabilities.Delete == nil {
			return events.ErrUnsupported.With("%s has no way to delete a session", a.config.Name)
		}
		var failures []error
		for _, id := range ids {
			_, err := ask[struct{}](ctx, a, "session/delete", object{"sessionId": id})
			if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok || refusal.Code != codeNotFound {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	})
}

func (d driver) Terminal(workspace, id string) (events.TerminalProgram, error) {
	if len(d.config.Terminal) == 0 {
		return events.TerminalProgram{}, events.ErrUnsupported.With(
			"Belay knows no terminal program for %s; an agent's terminal key names one", d.config.Name)
	}
	if strings.HasPrefix(id, "-") {
		return events.TerminalProgram{}, events.ErrInvalid.With("the agent's session id %q would be read as an option",
			id)
	}
	program := d.config.Program
	program.Command = nil
	for _, word := range d.config.Terminal {
		if word == "{command}" {
			program.Command = append(program.Command, d.config.Program.Command...)
		} else {
			program.Command = append(program.Command, strings.ReplaceAll(word, "{session}", id))
		}
	}
	terminal, err := proc.Terminal(program, workspace)
	// Somebody is at this machine after all.
	terminal.Env = slices.DeleteFunc(terminal.Env, func(variable string) bool { return variable == "NO_BROWSER=true" })
	return terminal, err
}

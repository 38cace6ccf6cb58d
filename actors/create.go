package actors

import (
	"cmp"
	"errors"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/recovery"
)

// create decides what a new session's creator left open, or that it cannot be.
func (s *session) create() error {
	entry, found, err := s.owner.store.Entry(s.ctx, s.at.Session)
	switch {
	case err != nil:
		return err
	case !found || entry.Pool != s.at.Pool:
		return errors.New("it has commands, but no entry for this pool in the catalogue")
	}
	s.remote = remoteOf(entry.Spec)
	created, err := s.describe(entry.Spec)
	refusal, refused := errors.AsType[*events.Error](err)
	switch {
	case err == nil:
		s.machine.Create(s.now(), created)
	case refused && s.ctx.Err() == nil && !errors.Is(err, events.ErrUnavailable):
		s.machine.Abandon(s.now(), entry.Spec, refusal.Wrap(err))
	default:
		return err
	}
	return s.commit()
}

func (s *session) describe(spec events.Spec) (events.SessionCreated, error) {
	cfg := &s.owner.cfg
	c := events.SessionCreated{Spec: spec}
	c.Settings = events.Settings{Revision: 1, Mode: events.ModeDefault, Budget: cfg.Budget}
	if s.remote == nil {
		c.Spec.Agent = cmp.Or(spec.Agent, cfg.DefaultAgent)
	}
	role, err := s.owner.directory.Role(s.ctx, spec.Creator)
	if err != nil {
		return c, err
	}
	if !role.AtLeast(events.Driver) {
		return c, events.ErrForbidden.With("creating a session needs the driver role")
	}
	if err := s.owner.mayCreate(c.Spec, role); err != nil {
		return c, err
	}

	var from *recovery.View
	if spec.Fork != nil {
		parent, err := recovery.Load(s.ctx, s.owner.store, spec.Fork.Session)
		if err != nil {
			return c, err
		}
		if parent.State.Deleted != nil {
			return c, events.ErrDeleted.With("the session to fork has been deleted")
		}
		if on := parent.State.Spec; on.Runner != spec.Runner || on.RunnerUser != spec.RunnerUser {
			return c, events.ErrUnsupported.With("the session is on the runner %s, so only a newer Belay can fork it",
				on.Runner)
		}
		c.Spec.Unattended = false
		c.Settings.Options = parent.State.Settings.Options
		c.Settings.Title = parent.State.Settings.Title
		c.Settings.Instructions = parent.State.Instructions()
		c.Settings.InstructionsBy = parent.State.Settings.InstructionsBy
		from = &parent
	}
	if s.remote != nil {
		return s.describeRemote(c, from, role)
	}
	c.Spec.Workspace, err = cfg.Roots.Check(spec.Workspace, role)
	if err != nil {
		return c, events.ErrWorkspace.Wrap(err)
	}
	c.Spec.OwnFolder = spec.OwnFolder && spec.Fork == nil
	if c.Spec.OwnFolder {
		c.Settings.Workspace, err = workspace.AddFolder(c.Spec.Workspace, s.at.Session)
		return c, err
	}
	c.Settings.Workspace = c.Spec.Workspace
	err = s.furnish(&c, from, role)
	return c, err
}

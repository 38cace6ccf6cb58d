package actors

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/recovery"
)

// furnish gives a new session a worktree if it is to have one, and a fork its
// parent's trees. parent is nil unless it is a fork, and role is the creator's.
func (s *session) furnish(c *events.SessionCreated, parent *recovery.View, role events.Role) error {
	worktrees := s.owner.cfg.Worktrees
	setup := len(s.owner.cfg.Files.Setup) > 0
	if s.remote != nil {
		worktrees = s.remote.record.Offer.Worktrees
		setup = s.remote.record.Offer.Setup
	}
	note := func(code, format string, args ...any) {
		c.Notices = append(c.Notices, events.Notice{Code: "worktree_" + code, Text: fmt.Sprintf(format, args...)})
	}
	job := runner.Job{Kind: runner.Furnish}
	request := workspace.Request{
		Dir:     c.Spec.Workspace,
		Session: s.at.Session,
		Name:    cmp.Or(c.Spec.Name, c.Settings.Title),
		Base:    c.Spec.Base,
		Setup:   setup,
	}
	if parent != nil {
		job.Parent = parent.State.ID
		request.From = parent.State.Worktree
	}
	if parent != nil && c.Spec.Fork.Files {
		var err error
		job.Changes, err = s.changesAtFork(*c.Spec.Fork, parent)
		if err != nil {
			return err
		}
		if job.Changes == nil {
			note("files", "The files of turn %d were not recorded in this folder, so the fork has them as they are now.", c.Spec.Fork.Tip)
		}
	}
	if job.Changes != nil {
		request.Commit = job.Changes.Head
		request.Bare = true
		c.Spec.Isolation = events.IsolationWorktree
	}
	if c.Spec.Isolation == events.IsolationWorktree || c.Spec.Isolation == "" && (worktrees || c.Spec.Base != "") {
		job.Request = &request
	}
	if job.Request == nil && parent == nil {
		return nil
	}
	// Setup runs what the files say, and a fork's are an agent's work that nobody has had to commit.
	withheld := request.Setup && parent != nil && !role.AtLeast(events.Approver)
	request.Setup = request.Setup && !withheld

	done, err := s.runJob(job)
	switch {
	case err != nil:
		return err
	case done.Error != nil:
		return done.Error
	}
	c.Notices = append(c.Notices, done.Added.Notices...)
	if done.Added.Workspace == "" {
		return nil
	}
	c.Worktree = &done.Added.Worktree
	c.Settings.Workspace = done.Added.Workspace
	if withheld {
		note("setup", "owner.setup does not run in this fork, because that needs the approver role.")
	}
	return nil
}

// changesAtFork returns those of a fork's last turn, or nil if its files are not known.
func (s *session) changesAtFork(fork events.Fork, parent *recovery.View) (*events.Changes, error) {
	for turn, err := range recovery.Context(s.ctx, s.owner.store, fork.Session, parent.At.Turn, fork.Tip) {
		changes := turn.Changes
		if err != nil || changes == nil || changes.After == "" {
			return nil, err
		}
		if parent.State.Worktree == nil && changes.Workspace != parent.State.Settings.Workspace {
			return nil, nil // the session has moved since
		}
		return changes, nil
	}
	return nil, nil
}

// clearFiles removes a deleted session's trees and attachments, and its worktree if it has one.
func (s *session) clearFiles(w *events.Worktree) error {
	done, err := s.runJob(runner.Job{Kind: runner.Clear, Worktree: w, Folders: s.pastWorkspaces()})
	if done.Kept != "" && w != nil {
		s.owner.cfg.Log.Warn("a deleted session's worktree was kept",
			"session", s.at.Session, "path", w.Path, "reason", done.Kept)
	}
	if done.Error != nil {
		s.owner.cfg.Log.Warn("a deleted session's files were not all removed",
			"session", s.at.Session, "error", done.Error)
	}
	return err
}

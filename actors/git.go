package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/changeset"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/recovery"
)

// commitOrMerge has git do either. Both are safe to repeat after a crash.
func (s *session) commitOrMerge(c events.Command, f *decide.FileFacts) error {
	// The head that the trailer names must be in the log, and this owner its holder.
	if err := s.commit(); err != nil {
		return err
	}
	state := s.state()
	request := workspace.Commit{
		Message:   c.Message,
		Author:    c.By.User,
		Committer: c.By.User,
		Trailers:  []string{"Belay-Session: " + state.ID, "Belay-Head: " + state.Head},
		Key:       "Belay-Command: " + events.AdmissionID(state.ID, c.InputID),
	}
	if c.Kind == events.KindCommit {
		err := s.describeWork(&request)
		if unreadable(err) {
			f.Refusal = events.ErrWorkspace.With("the session's changes cannot be read: %v", err)
			return nil
		}
		if err != nil {
			return err
		}
	}

	job := runner.Job{
		Kind:      runner.CommitWork,
		Workspace: state.Settings.Workspace,
		Worktree:  state.Worktree,
		Commit:    &request,
	}
	if c.Kind == events.KindMerge {
		job.Kind = runner.MergeWork
	}
	done, err := s.runJob(job)
	f.Commit = done.Commit
	f.Refusal = done.Error
	return err
}

// describeWork adds the prompters and the paths of the turns since the last commit whose changes stand.
func (s *session) describeWork(request *workspace.Commit) error {
	state := s.state()
	var prompters []string // the latest first
	for turn, err := range ownTurns(recovery.Turns(s.ctx, s.owner.store, state.ID, s.stored.Turn)) {
		if err != nil {
			return err
		}
		if turn.Generation <= state.Committed {
			break
		}
		changes := turn.Changes
		if changes != nil && changes.Count == 0 || slices.Contains(state.Reverted, turn.Generation) {
			continue
		}
		if user := turn.Admission.By.User; !slices.Contains(prompters, user) {
			prompters = append(prompters, user)
		}
		if changes == nil || state.Worktree != nil || changes.Workspace != state.Settings.Workspace {
			continue
		}
		files, err := s.filesOf(changes)
		if err != nil {
			return err
		}
		for _, file := range files {
			for _, path := range []string{file.From, file.Path} {
				if path != "" {
					request.Paths = append(request.Paths, path)
				}
			}
		}
	}
	if len(prompters) > 0 {
		request.Author = prompters[0]
		request.CoAuthors = prompters[1:]
	}
	if strings.TrimSpace(request.Message) == "" {
		request.Message = cmp.Or(plain.Line(state.Settings.Title), "Work of session "+state.ID)
	}
	return nil
}

// filesOf lists all of a turn's files.
func (s *session) filesOf(changes *events.Changes) ([]events.FileChange, error) {
	if len(changes.Files) == changes.Count {
		return changes.Files, nil
	}
	if changes.Diff == nil {
		return nil, fmt.Errorf("a turn's diff was not stored: %w", events.ErrNotFound)
	}
	data, err := s.owner.store.Blob(s.ctx, s.at.Session, *changes.Diff)
	if err != nil {
		return nil, err
	}
	set, err := changeset.Decode(data)
	return set.Stat().Files, err
}

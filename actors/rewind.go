package actors

import (
	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
)

// actOnFiles does to the workspace what a command asks, if the command is going to be accepted.
func (s *session) actOnFiles(c events.Command, f *decide.Facts) error {
	state := s.state()
	if intent := state.Rewinding; intent != nil && intent.Admission == events.AdmissionID(state.ID, c.InputID) {
		// It was accepted before a crash, and files have changed on the strength of that.
		f.Role = intent.By.Role
		f.Cap = nil
		f.RunnerRefusal = nil
		return s.finishRewind(&f.Files)
	}
	rewinds := c.Kind == events.KindRedo || c.Files && (c.Kind == events.KindUndo || c.Kind == events.KindRetry)
	commits := c.Kind == events.KindCommit || c.Kind == events.KindMerge
	switch {
	case !rewinds && !commits || !s.machine.Allows(s.now(), c, *f):
		return nil
	case commits:
		return s.commitOrMerge(c, &f.Files)
	}

	steps, turns := stepsToTakeBack(state, c, f.Context)
	if len(turns) == 0 {
		return nil // the undo that is taken back left the files alone
	}
	plan, err := s.runJob(runner.Job{Kind: runner.PlanRewind, Workspace: state.Settings.Workspace, Steps: steps})
	if err != nil || plan.Error != nil {
		f.Files.Refusal = withOutcome(plan.Error, "no file was changed")
		return err
	}
	plan.Rewind.Turns = turns
	c.By.Role = f.Role
	intent := events.FilesRewinding{Admission: events.AdmissionID(state.ID, c.InputID), Rewind: plan.Rewind, By: c.By}
	s.machine.BeginRewind(s.now(), intent)
	if err := s.commit(); err != nil {
		return err
	}
	if err := s.awaitQuit(); err != nil {
		return err
	}
	return s.finishRewind(&f.Files)
}

// stepsToTakeBack lists them newest first, with the turns that they are about.
func stepsToTakeBack(state *events.State, c events.Command, undone []events.Turn) (steps []trees.Step, turns []uint64) {
	if c.Kind == events.KindRedo {
		if rewind := state.Undos[len(state.Undos)-1].Files; rewind != nil {
			return []trees.Step{{Before: rewind.Before, After: rewind.After}}, rewind.Turns
		}
		return nil, nil
	}
	for _, turn := range undone {
		turns = append(turns, turn.Generation)
		if c := turn.Changed(); c != nil {
			steps = append(steps, trees.Step{Before: c.Before, After: c.After})
		}
	}
	return steps, turns
}

// finishRewind carries out the rewind that the log says is under way.
func (s *session) finishRewind(f *decide.FileFacts) error {
	rewind := s.state().Rewinding.Rewind
	steps := []trees.Step{{Before: rewind.Before, After: rewind.After}}
	done, err := s.runJob(runner.Job{Kind: runner.ApplyRewind, Workspace: s.state().Settings.Workspace, Steps: steps})
	if err != nil {
		return err
	}
	rewind.Left = done.Rewind.Left
	f.Rewind = &rewind
	f.Refusal = withOutcome(done.Error, "only some files may be back; send it again to do the rest")
	s.machine.EndRewind(s.now(), f.Refusal)
	return nil
}

// withOutcome adds to a job's failure what that leaves. A conflict says so itself.
func withOutcome(cause *events.Error, outcome string) *events.Error {
	if cause == nil || cause.Is(events.ErrFilesConflict) {
		return cause
	}
	return cause.With("%s; %s", cause.Message, outcome)
}

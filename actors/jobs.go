package actors

import "github.com/belay/belay/internal/runner"

// runJob has a runner of its own do a job, and blocks the actor until it is done.
// The owners of a pool see the same workspaces, so that runner is in this process,
// unless the session's files are on a remote runner's machine.
// An error ends the actor. The job's own failure is in its result.
func (s *session) runJob(job runner.Job) (runner.Done, error) {
	o := s.owner
	job.Files = s.fileSettings()
	if s.remote != nil {
		return s.runRemoteJob(job)
	}
	id := runner.NewID(runner.InProcess)
	worker, err := runner.New(runner.Config{ID: id, Session: s.at.Session, Network: &o.channel})
	if err != nil {
		return runner.Done{}, err
	}
	news := make(chan struct{}, 1)
	r := &runnerRef{inProcess: worker}
	r.Client = o.inProcess.Attach(id, runner.Attach{}, func() {
		select {
		case news <- struct{}{}:
		default:
		}
	})
	defer r.close()
	for {
		frame, err := r.Next()
		switch {
		case err != nil:
			return runner.Done{}, err
		case frame == nil:
			select {
			case <-news:
			case <-s.ctx.Done():
				return runner.Done{}, s.ctx.Err()
			}
		case frame.Welcome != nil:
			r.Send(runner.Order{Job: &job})
		case frame.Call != nil:
			s.onCall(r, *frame.Call)
		case frame.Done != nil:
			return *frame.Done, nil
		}
	}
}

// recordLostTurn does for the running turn what its own runner no longer can.
// late says that nobody saw when that runner ended.
func (s *session) recordLostTurn(late bool) error {
	begun := s.state().Turn.Changes
	if begun == nil || begun.After != "" {
		return nil
	}
	changes := *begun
	changes.Late = late
	done, err := s.runJob(runner.Job{Kind: runner.RecordLost, Changes: &changes})
	for _, e := range done.Events {
		s.machine.Output(s.now(), e.Body, nil)
	}
	return err
}

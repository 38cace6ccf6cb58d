package actors

import (
	"cmp"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/recovery"
)

const (
	// The actor reads no command during a job, so its wait for a runner has limits:
	// jobSilence once the runner has the job, and jobWithin in all.
	jobSilence = 30 * time.Second
	jobWithin  = 11 * time.Minute
)

// runRemoteJob is runJob on the session's remote runner. If that is out of reach,
// the job fails with [events.ErrRunnerOffline].
func (s *session) runRemoteJob(job runner.Job) (runner.Done, error) {
	id, refusal := s.launchForJob(job.Kind)
	if refusal != nil {
		return runner.Done{Error: refusal}, s.ctx.Err()
	}
	news := make(chan struct{}, 1)
	r := s.dialer().Attach(id, runner.Attach{}, func() { offer(news, struct{}{}) })
	defer r.Close()
	defer r.Send(runner.Order{Quit: true})
	inDoubt := events.ErrRunnerOffline.With("the runner %s went offline before it said whether that was done",
		s.remote.name)
	tick := time.Tick(time.Second)
	saved := 0
	for began := time.Now(); time.Since(r.Heard()) < jobSilence && time.Since(began) < jobWithin && s.ctx.Err() == nil; {
		frame, err := r.Next()
		switch {
		case errors.Is(err, runner.ErrExited):
			return runner.Done{Error: inDoubt}, nil
		case err != nil:
			return runner.Done{Error: distrusted(events.ErrWorkspace.Wrap(err))}, nil
		case frame == nil:
			select {
			case <-news:
			case <-tick:
			case <-s.ctx.Done():
			}
		case frame.Welcome != nil:
			r.Send(runner.Order{Job: &job})
		case frame.Call != nil:
			r.Send(runner.Order{Result: s.answerJobCall(*frame.Call, &saved)})
		case frame.Done != nil:
			return distrustDone(*frame.Done, frame.Size), nil
		}
	}
	return runner.Done{Error: inDoubt}, s.ctx.Err()
}

// launchForJob outwaits an edge's restart, unless the job's caller can go on without it.
func (s *session) launchForJob(kind runner.JobKind) (id string, _ *events.Error) {
	patience := s.owner.cfg.TakeoverGrace
	if kind == runner.Locate || kind == runner.Clear || s.remote.record.Revoked {
		patience = 0
	}
	pause := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}
	for began := time.Now(); ; {
		answer := s.owner.relays.launch(s.ctx, s.remote.key, s.at.Session, "")
		if answer.ID != "" || answer.Error != nil {
			return answer.ID, distrusted(answer.Error)
		}
		limit := patience
		if answer.Busy != "" {
			limit = jobSilence
		}
		if time.Since(began) >= limit || pause.Wait(s.ctx) != nil {
			why := s.remote.offline()
			if answer.Busy != "" {
				why = "the runner " + s.remote.name + " is busy: " + events.Cut(answer.Busy, 200)
			}
			return "", events.ErrRunnerOffline.With("%s", why)
		}
	}
}

// answerJobCall lets a job store a diff, and nothing else.
func (s *session) answerJobCall(call runner.Call, saved *int) *runner.Result {
	if call.Method != runner.Save {
		return &runner.Result{Call: call.ID, Error: events.ErrInvalid.With("a job may only save")}
	}
	if err := s.chargeSave(saved, call); err != nil {
		return &runner.Result{Call: call.ID, Error: events.ErrTooLarge.Wrap(err)}
	}
	blob, err := s.storeCall(call)()
	if err != nil {
		return &runner.Result{Call: call.ID, Error: events.ErrAgentFailed.Wrap(err)}
	}
	return &runner.Result{Call: call.ID, Value: plain.JSON(blob)}
}

// describeRemote is the rest of describe. If the runner is offline the session is
// made with no workspace, so that its prompts can queue, and placeLate finishes it.
func (s *session) describeRemote(
	c events.SessionCreated, parent *recovery.View, role events.Role,
) (events.SessionCreated, error) {
	if err := s.lookUpRemote(); err != nil {
		return c, err
	}
	if refusal := s.remote.record.Refuses(c.Spec.Creator); refusal != nil {
		return c, refusal
	}
	c.Spec.OwnFolder = c.Spec.OwnFolder && parent == nil
	placed, err := s.place(c, parent, role)
	if errors.Is(err, events.ErrRunnerOffline) {
		return c, nil
	}
	return placed, err
}

// place has the runner say where the session works, and make that ready.
func (s *session) place(
	c events.SessionCreated, parent *recovery.View, role events.Role,
) (events.SessionCreated, error) {
	agents := s.remote.record.Offer.Agents
	if len(agents) == 0 {
		return c, events.ErrRunnerOffline.With("%s; it has yet to connect", s.remote.offline())
	}
	c.Spec.Agent = cmp.Or(c.Spec.Agent, events.Cut(agents[0], events.MaxKeyBytes))
	if err := s.remote.checkAgent(c.Spec.Agent); err != nil {
		return c, err
	}
	done, err := s.runJob(runner.Job{Kind: runner.Locate, Workspace: c.Spec.Workspace, OwnFolder: c.Spec.OwnFolder})
	switch {
	case err != nil:
		return c, err
	case done.Error != nil:
		return c, done.Error
	case done.Workspace == "" || c.Spec.Agent == "":
		return c, events.ErrWorkspace.With("the runner %s named no folder, or no agent", s.remote.name)
	}
	c.Spec.Workspace = done.Workspace
	c.Settings.Workspace = cmp.Or(done.Added.Workspace, done.Workspace)
	if c.Spec.OwnFolder {
		return c, nil
	}
	err = s.furnish(&c, parent, role)
	return c, err
}

// placeLate reports whether the session has its workspace, or else a reason to fail the next turn.
func (s *session) placeLate(now time.Time) (bool, error) {
	state := s.state()
	if state.Settings.Workspace != "" && state.Spec.Agent != "" {
		return true, nil
	}
	c := events.SessionCreated{Spec: state.Spec, Settings: state.Settings}
	c.Spec.Workspace = cmp.Or(state.Settings.Workspace, state.Spec.Workspace)
	role, err := s.owner.directory.Role(s.ctx, state.Spec.Creator)
	if err != nil {
		return false, err
	}
	var parent *recovery.View
	if fork := state.Spec.Fork; fork != nil {
		view, err := recovery.Load(s.ctx, s.owner.store, fork.Session)
		if err != nil && !unreadable(err) {
			return false, err
		}
		if err == nil && view.State.Deleted == nil {
			parent = &view
		}
	}

	c, err = s.place(c, parent, role)
	switch {
	case s.ctx.Err() != nil:
		return false, s.ctx.Err()
	case errors.Is(err, events.ErrRunnerOffline):
		s.waitForRemote(now, err.Error())
		return false, nil
	case err != nil:
		s.agent.startErr = err
	default:
		s.machine.Place(now, c)
	}
	return true, nil
}

// forgetRemote has the runner's agent delete its own copies of the session.
func (s *session) forgetRemote(group *copies) error {
	job := runner.Job{Kind: runner.Forget, Agent: group.agent, Workspace: group.workspace, Handles: group.ids}
	done, err := s.runJob(job)
	if done.Error != nil {
		return done.Error
	}
	return err
}

package actors

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
)

const (
	// offlineAfter is the silence that people are told of. A shorter drop leaves no trace.
	offlineAfter = 2 * runner.BusyHeartbeat
	// recheckEvery is how often a runner that is offline is looked for, and its token read.
	recheckEvery = 2 * time.Second
)

// remote is the actor's side of the machine that has a session's agent and files, if that
// is not an owner's. Nothing that it says is a path on this machine, or an agent of this pool.
type remote struct {
	user, name, key string
	// record is as of the last lookUpRemote.
	record directory.Runner
	// No runner is launched there before nextLaunch, and its token is not read again before nextCheck.
	nextLaunch, nextCheck time.Time
	pause                 retry.Backoff
	// saved is what it has had stored since the turn of the generation savedIn began.
	saved   int
	savedIn uint64
	// pingedAt is when it was asked for a sign of life before the next turn, or zero.
	pingedAt time.Time
}

// confirmAlive pings the runner, and is true once it has answered. Nothing else tells
// an owner that a remote runner has just been restarted, and a turn given to it would be lost.
func (r *remote) confirmAlive(ref *runnerRef) bool {
	if r.pingedAt.IsZero() {
		r.pingedAt = time.Now()
	}
	if ref.Heard().After(r.pingedAt) {
		r.pingedAt = time.Time{}
		return true
	}
	ref.Ping()
	return false
}

// remoteOf returns nil for a session that is on its owners' machines.
func remoteOf(spec events.Spec) *remote {
	if spec.Runner == "" {
		return nil
	}
	return &remote{
		user:  spec.RunnerUser,
		name:  spec.Runner,
		key:   relay.Key(spec.RunnerUser, spec.Runner),
		pause: retry.Backoff{First: 100 * time.Millisecond, Max: recheckEvery},
	}
}

func (r *remote) offline() string { return "the runner " + r.name + " is offline" }

func (r *remote) checkAgent(name string) error {
	agents := r.record.Offer.Agents
	if len(agents) > 0 && !slices.Contains(agents, name) { // with none it has never connected, and will be the judge
		return events.ErrUnknownAgent.With("there is no agent %q on the runner %s; its file lists %s",
			name, r.name, events.Cut(strings.Join(agents, ", "), 1<<10))
	}
	return nil
}

// lookUpRemote reads what the runner offers now, and has the policy judge paths as they are there.
func (s *session) lookUpRemote() error {
	if s.remote == nil {
		return nil
	}
	record, err := s.owner.directory.Runner(s.ctx, s.remote.user, s.remote.name)
	if err != nil {
		return err
	}
	s.remote.record = record
	s.rules.Policy.Home = record.Offer.Home
	s.rules.Policy.TempDir = record.Offer.TempDir
	s.rules.Policy.Protected = record.Offer.Protected
	return nil
}

// dialer leads to the session's runners that are not in this process.
func (s *session) dialer() *runner.Dialer {
	if s.remote != nil {
		return s.owner.overRelays
	}
	return s.owner.overNATS
}

// dead reports whether a runner has certainly ended. A remote one says so itself.
func (s *session) dead(id string) bool { return s.remote == nil && s.owner.cfg.Processes.Dead(id) }

// fileSettings are what the session's runner is sent. A remote one has its own.
func (s *session) fileSettings() runner.FileSettings {
	if s.remote != nil {
		return runner.FileSettings{Sensitive: s.owner.cfg.Files.Sensitive}
	}
	return s.owner.cfg.Files
}

// addRemoteFacts answers for the runner what a pool would say of a command's agent and folder.
func (s *session) addRemoteFacts(c events.Command, f *decide.Facts) error {
	if s.remote == nil || !s.machine.UsesRunner(c) {
		return nil
	}
	if err := s.lookUpRemote(); err != nil {
		return err
	}
	f.RunnerRefusal = s.remote.record.Refuses(c.By)
	if f.RunnerRefusal != nil && c.Answer != nil && c.Answer.Reason != "" {
		f.RunnerRefusal = f.RunnerRefusal.With("%s. A reason would go to its agent, so deny without one",
			f.RunnerRefusal.Message)
	}
	if c.Change == nil {
		return nil
	}
	if c.Change.Agent != "" {
		f.AgentErr = s.remote.checkAgent(c.Change.Agent)
	}
	if c.Change.Workspace == "" || !s.machine.Allows(s.now(), c, *f) {
		return nil
	}
	done, err := s.runJob(runner.Job{Kind: runner.Locate, Workspace: c.Change.Workspace})
	f.Workspace = done.Workspace
	if done.Error != nil {
		f.WorkspaceErr = done.Error
	}
	return err
}

// reauthoriseRemote refuses the queued inputs that the runner will not take now.
func (s *session) reauthoriseRemote() error {
	if s.remote == nil {
		return nil
	}
	if err := s.lookUpRemote(); err != nil {
		return err
	}
	s.machine.RefuseForRunner(s.now(), s.remote.record.Refuses)
	return nil
}

// readyRemote reports whether a runner may now be launched for the turn at the head of the queue.
func (s *session) readyRemote(now time.Time) (bool, error) {
	if s.remote == nil || s.agent.hasRunner() || s.agent.startErr != nil {
		return true, nil
	}
	if now.Before(s.remote.nextLaunch) {
		s.agent.retryAt = s.remote.nextLaunch
		return false, nil
	}
	if err := s.reauthoriseRemote(); err != nil || !s.machine.CanStart() {
		return false, err
	}
	return s.placeLate(now)
}

func (s *session) waitForRemote(now time.Time, reason string) {
	if s.machine.CanStart() {
		s.machine.Wait(now, reason)
	}
	s.remote.nextLaunch = now.Add(s.remote.pause.Next())
	s.agent.retryAt = s.remote.nextLaunch
}

// launchRemote is startRunner for a remote runner.
func (s *session) launchRemote() {
	key := s.remote.key
	agent := s.state().Spec.Agent
	s.agent.starting = true
	s.background.Go(func() {
		answer := s.owner.relays.launch(s.ctx, key, s.at.Session, agent)
		s.post(func() error {
			s.agent.starting = false
			s.onLaunched(answer, agent)
			return nil
		})
	})
}

func (s *session) onLaunched(answer relay.Launched, agent string) {
	switch {
	case agent != s.state().Spec.Agent: // it is dismissed when it asks for its owner
	case answer.Error != nil:
		s.agent.startErr = distrusted(answer.Error)
	case answer.ID != "":
		s.remote.pause.Reset()
		s.agent.runner = s.attach(s.dialer(), answer.ID, 0)
		s.machine.UseRunner(answer.ID)
	case answer.Busy != "":
		s.waitForRemote(s.now(), fmt.Sprintf("the runner %s is busy: %s", s.remote.name, events.Cut(answer.Busy, 200)))
	default:
		s.waitForRemote(s.now(), s.remote.offline())
	}
}

// silence is for how long the actor has needed the runner and could have heard it, and has not.
func (s *session) silence(r *runnerRef) time.Duration {
	if r.awaitedSince.IsZero() {
		return 0
	}
	return min(time.Since(r.Heard()), time.Since(r.awaitedSince), s.owner.peers.listeningFor())
}

// watchRemote keeps the log true about whether the session waits for its runner. That
// wait has no limit: it ends when the runner is back or revoked, or a person gives up.
func (s *session) watchRemote(now time.Time) error {
	if s.remote == nil {
		return nil
	}
	r := s.agent.runner
	if r == nil || r.answering() || !s.state().HasWork() {
		s.machine.SetOffline(now, false)
		return nil
	}
	if s.silence(r) < offlineAfter || now.Before(s.remote.nextCheck) {
		return nil
	}
	s.remote.nextCheck = now.Add(recheckEvery)
	if err := s.reauthoriseRemote(); err != nil {
		return err
	}
	if s.remote.record.Revoked {
		return s.loseRunner(fmt.Sprintf("The token of the runner %s was revoked while this turn ran.", s.remote.name))
	}
	s.machine.SetOffline(now, s.state().HasWork())
	r.Ping()
	return nil
}

// loseRemote is onRunnerError for a remote runner.
func (s *session) loseRemote(err error, exited bool) error {
	s.remote.nextLaunch = s.now().Add(launchRepeat / 2)
	if exited {
		return s.loseRunner(fmt.Sprintf("The runner %s was stopped or restarted while this turn ran.", s.remote.name))
	}
	s.owner.cfg.Log.Warn("giving up a remote runner", "session", s.at.Session, "runner", s.remote.name, "error", err)
	why := fmt.Sprintf("The runner %s failed: %s.", s.remote.name, events.Cut(err.Error(), 512))
	if s.machine.CanStart() {
		s.agent.startErr = events.ErrAgentFailed.With("%s", why) // or it would be launched again without end
	}
	return s.loseRunner(why)
}

// grantsHere returns the grants with the folders that they mean on the session's machine.
// A directory grant is for the machine where it was given, and elsewhere matches no path.
func (s *session) grantsHere(grants []events.Grant) []events.Grant {
	if s.remote == nil {
		return grants
	}
	var here []events.Grant
	for _, g := range grants {
		dir, ours := strings.CutPrefix(g.Dir, decide.OnRunner(s.state().Spec, ""))
		if g.Scope != events.ScopeDir || ours {
			g.Dir = dir
			here = append(here, g)
		}
	}
	return here
}

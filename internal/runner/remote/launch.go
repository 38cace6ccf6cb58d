package remote

import (
	"fmt"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
)

// settled is how long an idle runner must have had no word from its owner before it makes way for another.
const settled = 2 * runner.BusyHeartbeat

func (m *machine) answerLaunch(launch relay.Launch) {
	answer, ending := m.launch(launch)
	for ending != nil {
		<-ending.Done()
		m.forget(ending)
		answer, ending = m.launch(launch)
	}
	answer.Request = launch.Request
	m.send(relay.Message{To: launch.Owner, Control: relay.Control{Launched: &answer}})
}

// launch answers, or returns a runner whose end to wait for. It never stops one that
// has work: the request may be a late one, from an owner that has been superseded.
func (m *machine) launch(launch relay.Launch) (_ relay.Launched, ending *launched) {
	if refusal := m.checkLaunch(launch); refusal != nil {
		return relay.Launched{Error: refusal}, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return relay.Launched{Busy: "it is stopping"}, nil
	}
	var others []*launched // those with an agent
	for _, r := range m.runners {
		if r.Request == launch.Request {
			return relay.Launched{ID: r.id}, nil
		}
	}
	for _, r := range m.runners {
		switch {
		case r.Session == launch.Session && r.AtJob():
			return relay.Launched{Busy: "it is still at work on the session's files"}, nil
		case r.Agent == "" || launch.Agent == "":
		case r.Session != launch.Session:
			others = append(others, r)
		case r.QuitIfIdle(settled):
			return relay.Launched{}, r
		default:
			m.seek(r)
			return relay.Launched{Busy: "the session's last agent there has yet to stop"}, nil
		}
	}
	if len(others) < m.cfg.MaxAgents {
		return m.start(launch), nil
	}
	for _, r := range others {
		// An orphan may have missed a start. Its owner will say, when tendOrphans asks.
		if !r.Orphaned() && r.QuitIfIdle(settled) {
			return relay.Launched{}, r
		}
	}
	return relay.Launched{Busy: fmt.Sprintf("all %d of its agents are in use", m.cfg.MaxAgents)}, nil
}

func (m *machine) checkLaunch(launch relay.Launch) *events.Error {
	if _, err := ulid.ParseStrict(launch.Session); err != nil {
		return events.ErrInvalid.With("%q is not a session's id", events.Cut(launch.Session, 64))
	}
	if launch.Agent != "" && m.cfg.Drivers[launch.Agent] == nil {
		return events.ErrUnknownAgent.With("the runner's file lists no agent %q; it has %s",
			events.Cut(launch.Agent, 64), strings.Join(m.cfg.Offer.Agents, ", "))
	}
	return nil
}

// start needs the lock.
func (m *machine) start(launch relay.Launch) relay.Launched {
	self := m.self.Load()
	user := events.Principal{User: self.User, UserID: self.UserID}.Identity()
	id, err := relay.NewID(launch.Time, relay.Key(user, self.Name))
	if err != nil {
		return relay.Launched{Error: events.ErrInvalid.Wrap(err)}
	}
	r := &launched{Launch: launch, id: id}
	r.Runner, err = runner.New(runner.Config{
		ID:      id,
		Session: launch.Session,
		Driver:  m.cfg.Drivers[launch.Agent],
		Network: m,
		Guard:   guard{cfg: &m.cfg, user: user, session: launch.Session, agent: launch.Agent},
	})
	if err != nil {
		return relay.Launched{Error: events.ErrAgentFailed.Wrap(err)}
	}
	m.runners[id] = r
	go func() {
		<-r.Done()
		m.forget(r)
	}()
	return relay.Launched{ID: id}
}

func (m *machine) forget(r *launched) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.runners, r.id)
}

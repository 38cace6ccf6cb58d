package streams

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// No stream listens on the subjects of this file, so what passes over them is never stored.

const (
	// queryWithin is longer than an owner gives an agent.
	queryWithin = 2 * time.Minute
	// recallWithin is how long a terminal program gets to end.
	recallWithin = 10 * time.Second
	recallWord   = "recall"
)

// AgentQuery asks an owner about the sessions that agents keep for themselves.
type AgentQuery struct {
	By events.Principal `json:"by"`
	// Agent may be empty, for all of them.
	Agent     string `json:"agent,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// ID asks for that session alone, from whichever folder.
	ID string `json:"id,omitempty"`
	// Handle asks instead how to open that session in the agent's terminal
	// program. Only an owner on this machine is asked.
	Handle string `json:"handle,omitempty"`
}

// AgentAnswer answers an [AgentQuery].
type AgentAnswer struct {
	events.AgentSessions
	Terminal events.TerminalProgram `json:"terminal,omitzero"`
}

type agentReply struct {
	AgentAnswer
	Error *events.Error `json:"error,omitempty"`
}

// querySubjects are below belay.ring, where an edge may publish and only an owner may listen.
func querySubjects(pool string) (anywhere, here string) {
	host, _ := os.Hostname() // machines without a name count as one
	prefix := "belay.ring." + pool + ".agents."
	return prefix + "any", prefix + events.Digest([]byte(host))[:16]
}

// QueryAgents asks one owner of a pool.
func (s *Store) QueryAgents(ctx context.Context, pool string, q AgentQuery) (AgentAnswer, error) {
	if err := checkTokens(pool); err != nil {
		return AgentAnswer{}, err
	}
	subject, here := querySubjects(pool)
	nobody := events.ErrUnavailable.With("no owner of the pool %s is running that can ask its agents", pool)
	if q.Handle != "" {
		subject = here
		nobody = events.ErrUnsupported.With(
			"the agent's files are on its owner's machine, and no owner of the pool %s runs on this one", pool)
	}
	ctx, cancel := context.WithTimeout(ctx, queryWithin)
	defer cancel()
	message, err := s.nc.RequestWithContext(ctx, subject, plain.JSON(q))
	if errors.Is(err, nats.ErrNoResponders) {
		return AgentAnswer{}, nobody
	}
	if err != nil {
		return AgentAnswer{}, events.ErrUnavailable.With("the owner did not answer: %v", err)
	}
	var reply agentReply
	if err := json.Unmarshal(message.Data, &reply); err != nil {
		return AgentAnswer{}, err
	}
	if reply.Error != nil {
		return AgentAnswer{}, reply.Error
	}
	return reply.AgentAnswer, nil
}

// OnAgentQuery shares the pool's queries with its other owners. answer may block.
func (s *Store) OnAgentQuery(pool string, answer func(AgentQuery) (AgentAnswer, error)) (stop func(), err error) {
	if err := checkTokens(pool); err != nil {
		return nil, err
	}
	hear := func(m *nats.Msg) { go s.replyTo(m, answer) }
	anywhere, here := querySubjects(pool)
	stopAnywhere, err := s.subscribe(anywhere, "owners", hear)
	if err != nil {
		return nil, err
	}
	stopHere, err := s.subscribe(here, "owners", hear)
	if err != nil {
		stopAnywhere()
		return nil, err
	}
	return func() {
		stopAnywhere()
		stopHere()
	}, nil
}

func (s *Store) replyTo(m *nats.Msg, answer func(AgentQuery) (AgentAnswer, error)) {
	var q AgentQuery
	var reply agentReply
	err := json.Unmarshal(m.Data, &q)
	if err == nil {
		reply.AgentAnswer, err = answer(q)
	}
	if err != nil {
		reply = agentReply{Error: events.ErrAgentFailed.Wrap(err)}
	}
	if errors.Is(m.Respond(plain.JSON(reply)), nats.ErrMaxPayload) {
		_ = m.Respond(plain.JSON(agentReply{Error: events.ErrTooLarge.With("the agent's answer does not fit in a message")}))
	}
}

func nativeSubject(session, id string) string { return "belay.native." + session + "." + id }

// Attend shows a session's holders that the sender of a hand-over is still there.
// recall is called when the session is wanted back, and returns once it is free.
func (s *Store) Attend(session, id string, recall func()) (stop func(), err error) {
	if err := checkTokens(session, id); err != nil {
		return nil, err
	}
	return s.subscribe(nativeSubject(session, id), "", func(m *nats.Msg) {
		if string(m.Data) == recallWord {
			recall()
		}
		_ = m.Respond(nil)
	})
}

// Unattended reports whether NATS knows of nobody who attends a hand-over. One who
// is connected and silent still counts, since Ctrl-Z must not lose them the session.
func (s *Store) Unattended(ctx context.Context, session, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, ringTimeout)
	defer cancel()
	_, err := s.nc.RequestWithContext(ctx, nativeSubject(session, id), nil)
	return errors.Is(err, nats.ErrNoResponders)
}

// Recall asks whoever attends a hand-over to end their program, and waits a while for that.
func (s *Store) Recall(ctx context.Context, session, id string) {
	ctx, cancel := context.WithTimeout(ctx, recallWithin)
	defer cancel()
	_, _ = s.nc.RequestWithContext(ctx, nativeSubject(session, id), []byte(recallWord)) // it is taken back in any case
}

package fakeagy

import (
	"encoding/json"
	"slices"
)

// Fault is something that goes wrong with one call.
type Fault struct {
	// Expire does [Server.Expire] with Retry just before the call takes effect:
	// that is, between a client's read and its delivery.
	Expire bool
	Retry  string
	// DropRequest breaks the connection before the call takes effect, and
	// DropReply after.
	DropRequest, DropReply bool
	// Refuse answers with status 500 and this message.
	Refuse string
}

// Inject gives the next calls of a method one fault each.
func (s *Server) Inject(method string, faults ...Fault) {
	defer s.lock()()
	s.faults[method] = append(s.faults[method], faults...)
}

// Expire times out the oldest open gate. The model then retries with another
// command or, if retry is empty, with the same request.
func (s *Server) Expire(retry string) {
	defer s.lock()()
	s.expire(retry)
}

func (s *Server) expire(retry string) {
	if t, g := s.oldest(); g != nil {
		if g.step.fail("timed out waiting for input"); retry != "" {
			g.command = retry
		}
		t.raise(g)
	}
}

func (s *Server) oldest() (*turn, *gate) {
	for _, c := range s.cascades {
		if c.turn != nil && len(c.turn.gates) > 0 {
			return c.turn, c.turn.gates[0]
		}
	}
	return nil, nil
}

// AnswerInTerminal settles the oldest open permission as a person at agy's own
// terminal would.
func (s *Server) AnswerInTerminal(allow bool) {
	defer s.lock()()
	var reply interaction
	_ = json.Unmarshal(encode(object{"permission": object{"allow": allow}}), &reply)
	if t, g := s.oldest(); g != nil {
		t.answer(g.step, reply)
	}
}

// Clear is /clear in the terminal, and then a message typed there.
func (s *Server) Clear(message string) {
	defer s.lock()()
	s.begin(s.newCascade(newID(), ""), message, "MODEL_PLACEHOLDER_M20")
}

// Proceed lets the rewrite script finish.
func (s *Server) Proceed() {
	defer s.lock()()
	s.proceed = true
}

// Ran lists the commands that were allowed.
func (s *Server) Ran() []string {
	defer s.lock()()
	return slices.Clone(s.ran)
}

// Calls lists the methods of every unary call.
func (s *Server) Calls() []string {
	defer s.lock()()
	return slices.Clone(s.calls)
}

// Heard lists every message, and the model that each named.
func (s *Server) Heard() (messages, models []string) {
	defer s.lock()()
	for _, c := range s.cascades {
		messages, models = append(messages, c.Heard...), append(models, c.Models...)
	}
	return messages, models
}

// Waiting counts the open gates.
func (s *Server) Waiting() (n int) {
	defer s.lock()()
	for _, c := range s.cascades {
		if c.turn != nil {
			n += len(c.turn.gates)
		}
	}
	return n
}

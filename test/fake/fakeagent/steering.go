package fakeagent

import "github.com/belay/belay/internal/jsonrpc"

func (s *session) steer(r *jsonrpc.Request) error {
	var p struct {
		Prompt []struct{ Text string }
		Meta   struct{ Steering struct{ IdleBehavior string } } `json:"_meta"`
	}
	if err := r.Decode(&p); err != nil {
		return err
	}
	if len(p.Prompt) == 0 || p.Meta.Steering.IdleBehavior != "promptRequired" {
		return invalid("a steering message needs a prompt, and must not start a turn")
	}
	words := p.Prompt[len(p.Prompt)-1].Text
	if words == "mute" {
		return nil
	}
	s.mu.Lock()
	listener := s.steers
	s.steers = nil
	s.mu.Unlock()
	if listener == nil {
		return reply(r, object{"outcome": "promptRequired", "reason": "noRunningTurn"})
	}
	err := reply(r, object{"outcome": "injected"})
	listener <- words
	return err
}

func (t *turn) listen() error {
	heard := make(chan string, 1)
	t.mu.Lock()
	t.steers = heard
	t.mu.Unlock()
	_ = t.say("listening")
	select {
	case words := <-heard:
		return t.say("heard " + words)
	case <-t.ctx.Done():
		return nil
	}
}

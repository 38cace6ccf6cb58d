package web

import (
	"cmp"

	"github.com/belay/belay/events"
)

func (c *call) events() error {
	from, badAfter := parseNumber("Last-Event-ID or after", cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query("after")), 0)
	follow, badFlag := c.flag("follow", true)
	if err := cmp.Or(badAfter, badFlag); err != nil {
		return err
	}
	// Access is checked at this seq, and after that at each event that unshares.
	state, err := c.session.State(c.ctx)
	after := uint64(from)
	switch {
	case err != nil:
		return err
	case after > state.Seq:
		return events.ErrNotFound.With("there is no event %d; the session's last is %d", after, state.Seq)
	case follow:
		return c.stream(func(s *stream) error { return s.follow(after) })
	}
	return c.stream(func(s *stream) error {
		if _, err := s.catchUp(after); err != nil {
			return err
		}
		return s.write(named("end", struct{}{}))
	})
}

// follow reads from the session's hub, and from the log whenever it is too far behind that.
func (s *stream) follow(after uint64) error {
	h, leave := s.hubs.join(s.Client, s.session.ID())
	defer leave()
	for {
		frames, behind, news, err := h.since(after)
		switch {
		case err != nil:
		case behind:
			s.fallbacks.Inc()
			after, err = s.catchUp(after)
		case len(frames) == 0:
			err = s.wait(news)
		}
		for i := 0; i < len(frames) && err == nil; i++ {
			if frames[i].unshares {
				_, err = s.session.State(s.ctx)
			}
			if err == nil {
				after = frames[i].seq
				err = s.write(frames[i].data)
			}
		}
		if err != nil {
			return err
		}
	}
}

// catchUp writes the events after a seq, up to the log's end, and returns the last seq.
func (s *stream) catchUp(after uint64) (uint64, error) {
	for e, err := range s.session.Events(s.ctx, after) {
		if err == nil {
			err = s.write(frameOf(e).data)
		}
		if err != nil {
			return after, err
		}
		after = e.Seq
	}
	return after, nil
}

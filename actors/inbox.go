package actors

import (
	"fmt"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

func (s *session) onRing(r streams.Ring) error {
	switch {
	case r.Runner != "":
		s.onRunnerRing(r.Runner)
		return nil
	case r.Count > 0:
		if r.Count == s.maintenance.inInbox {
			return nil
		}
	case r.Follows(s.cursor):
		return s.read(r.Letter)
	case r.Stream == s.cursor.Stream && r.Seq <= s.cursor.Seq:
		return nil
	}
	return s.drain()
}

// drain gives the machine every command after the cursor, in order.
func (s *session) drain() error {
	for letter, err := range s.owner.store.Inbox(s.ctx, s.at, s.cursor) {
		if err == nil {
			err = s.read(letter)
		}
		if err == nil {
			err = s.commitIfLarge()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) read(letter streams.Letter) error {
	c := letter.Command
	if events.CheckKey("input id", c.InputID) != nil {
		c = events.Command{InputID: fmt.Sprintf("unreadable:%s:%d", letter.Stream, letter.Seq)}
	}
	// Looking up facts may commit, and the cursor must not pass the command
	// before its events are decided.
	facts, err := s.commandFacts(c)
	if err == nil {
		err = s.actOnFiles(c, &facts)
	}
	if err != nil {
		return err
	}
	s.cursor = letter.Cursor
	s.maintenance.inInbox++
	s.machine.Command(s.now(), c, facts)
	if c.Change != nil && c.Change.MCP != nil {
		// The client may leave as soon as it has its receipt.
		refs := s.state().Settings.MCP
		for _, ref := range refs {
			s.mcp.fetch(s.ctx, s.owner.store, s.at.Session, refs, ref)
		}
	}
	return nil
}

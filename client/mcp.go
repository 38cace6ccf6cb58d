package client

import (
	"context"

	"github.com/belay/belay/events"
)

// UseMCP replaces the session's MCP servers. Only their fingerprints are
// stored. Until stop is called, the client hands their settings to each owner
// that takes the session; one that cannot get them skips them with a notice.
func (s *Session) UseMCP(ctx context.Context, servers []events.MCPServer) (stop func(), err error) {
	var stops []func()
	stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	refs := []events.MCPRef{}
	for _, server := range servers {
		stopOne, err := s.link.offerMCP(server)
		if err != nil {
			stop()
			return nil, err
		}
		stops = append(stops, stopOne)
		refs = append(refs, server.Ref(s.ID()))
	}
	if _, err := s.Configure(ctx, events.Change{MCP: &refs}); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// OfferMCP is the half of [Session.UseMCP] that hands a server's settings to
// owners. It changes nothing in the session.
func (s *Session) OfferMCP(server events.MCPServer) (stop func(), err error) {
	return s.link.offerMCP(server)
}

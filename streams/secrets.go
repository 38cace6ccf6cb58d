package streams

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// No stream listens on these subjects, so what passes over them is never stored.
func mcpSubject(session, fingerprint string) string {
	return "belay.mcp." + session + "." + fingerprint
}

// OfferMCP hands a server's settings to each holder of the session that asks.
func (s *Store) OfferMCP(session string, server events.MCPServer) (stop func(), err error) {
	if err := checkTokens(session); err != nil {
		return nil, err
	}
	data, err := json.Marshal(server)
	if err != nil {
		return nil, err
	}
	return s.subscribe(mcpSubject(session, server.Ref(session).Fingerprint), "", func(m *nats.Msg) {
		_ = m.Respond(data)
	})
}

// FetchMCP asks the session's clients for the server behind a fingerprint.
func (s *Store) FetchMCP(ctx context.Context, session string, ref events.MCPRef) (events.MCPServer, bool) {
	if checkTokens(session, ref.Fingerprint) != nil {
		return events.MCPServer{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var server events.MCPServer
	reply, err := s.nc.RequestWithContext(ctx, mcpSubject(session, ref.Fingerprint), nil)
	// The log authorised the reference, so the server must be just that one.
	ok := err == nil && json.Unmarshal(reply.Data, &server) == nil && server.Ref(session) == ref
	return server, ok
}

package events

import "github.com/belay/belay/internal/plain"

// MCPServer is a tool server that a client supplies. Any field but Name may
// hold a secret, so this type is never stored: the log has an [MCPRef].
type MCPServer struct {
	Name string `json:"name"`
	// Transport is "stdio", which runs Command, or "http" or "sse", which use URL.
	Transport string            `json:"transport"`
	Command   []string          `json:"command,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
}

// MCPRef is what the log knows of an [MCPServer].
type MCPRef struct {
	Name        string `json:"name"`
	Transport   string `json:"transport"`
	Fingerprint string `json:"fingerprint"`
}

// Ref fingerprints the server. The session salts the hash, so logs do not
// show that two sessions use the same secret.
func (s MCPServer) Ref(session string) MCPRef {
	salted := append([]byte("belay mcp\x00"+session+"\x00"), plain.JSON(s)...)
	return MCPRef{Name: s.Name, Transport: s.Transport, Fingerprint: Digest(salted)}
}

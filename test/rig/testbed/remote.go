package testbed

import (
	"net"
	"strings"
	"testing"
)

// Reach serves a socket with a new link to a program's HTTP side, for a client on
// another machine. The socket may be of another network namespace.
func Reach(t testing.TB, socket net.Listener, p *Program) *Link {
	link := newLink(t)
	serveOn(t, socket, link.forwardTo(strings.TrimPrefix(p.URL, "http://")))
	return link
}

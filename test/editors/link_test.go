package editors

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// link is a loopback proxy that is cut at a chosen point, and stays so until it is mended.
type link struct {
	url string

	mu    sync.Mutex
	trap  *trap
	down  bool
	conns []net.Conn
}

// trap cuts the link when marker comes by. The bytes that hold it are lost,
// unless deliver is set; then whatever answers them is.
type trap struct {
	marker            string
	toServer, deliver bool
}

func newLink(t *testing.T, url string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	scheme, addr, _ := strings.Cut(url, "://")
	l := &link{url: scheme + "://" + listener.Addr().String()}
	t.Cleanup(func() { listener.Close(); l.cut() })
	go func() {
		for {
			edge, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				edge.Close()
				continue
			}
			l.mu.Lock()
			if l.conns = append(l.conns, edge); l.down {
				edge.Close()
			}
			l.mu.Unlock()
			go l.relay(edge, server, true)
			go l.relay(server, edge, false)
		}
	}()
	return l
}

func (l *link) relay(from, to net.Conn, toServer bool) {
	// The server's side stays open for reading, so that it gets all that was delivered.
	defer to.(*net.TCPConn).CloseWrite() //nolint:errcheck // it may be closed already
	defer from.Close()
	var recent []byte
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		recent = append(recent[max(len(recent)-64, 0):], buf[:n]...)
		l.mu.Lock()
		trap := l.trap
		sprung := trap != nil && trap.toServer == toServer && bytes.Contains(recent, []byte(trap.marker))
		l.mu.Unlock()
		if sprung {
			l.cut()
		}
		if !sprung || trap.deliver {
			_, _ = to.Write(buf[:n])
		}
	}
}

func (l *link) set(t trap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trap = &t
}

func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.conns {
		c.Close()
	}
	l.trap, l.down, l.conns = nil, true, nil
}

func (l *link) isDown() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

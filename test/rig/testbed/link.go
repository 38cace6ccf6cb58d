package testbed

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

// Link is a stretch of network: loopback proxies that fail together.
type Link struct {
	t   testing.TB
	ctx context.Context

	mu    sync.Mutex
	open  chan struct{} // closed unless the link is cut
	delay time.Duration
}

func newLink(t testing.TB) *Link {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	l := &Link{t: t, ctx: ctx, open: make(chan struct{})}
	close(l.open)
	return l
}

// Cut holds back all traffic and tells neither end, as a pulled cable does.
// What was held back arrives after Heal, however stale it is by then.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.open:
		l.open = make(chan struct{})
	default:
	}
}

// Slow delays each read's worth of traffic, in each direction.
func (l *Link) Slow(delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = delay
}

// Heal undoes Cut and Slow.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = 0
	select {
	case <-l.open:
	default:
		close(l.open)
	}
}

// pass returns when traffic may cross, or false if the test has ended.
func (l *Link) pass() bool {
	l.mu.Lock()
	open, delay := l.open, l.delay
	l.mu.Unlock()
	if delay > 0 {
		time.Sleep(delay)
	}
	select {
	case <-open:
		return true
	case <-l.ctx.Done():
		return false
	}
}

// to returns an address that leads to target over the link.
func (l *Link) to(target string) string { return serve(l.t, l.forwardTo(target)) }

func (l *Link) forwardTo(target string) func(near net.Conn) {
	return func(near net.Conn) {
		if !l.pass() {
			return
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			// NATS backs off from a refusal, but redials at once after a hang-up.
			time.Sleep(200 * time.Millisecond)
			return
		}
		go l.carry(near, far)
		l.carry(far, near)
	}
}

func (l *Link) carry(to, from net.Conn) {
	defer to.Close()
	for buf := make([]byte, 128<<10); ; {
		n, err := from.Read(buf)
		if !l.pass() {
			return
		}
		if _, failed := to.Write(buf[:n]); err != nil || failed != nil {
			return
		}
	}
}

// serve hands each connection to handle and then closes it.
func serve(t testing.TB, handle func(net.Conn)) (addr string) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	return serveOn(t, socket, handle)
}

func serveOn(t testing.TB, socket net.Listener, handle func(net.Conn)) (addr string) {
	t.Cleanup(func() { socket.Close() })
	go func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return socket.Addr().String()
}

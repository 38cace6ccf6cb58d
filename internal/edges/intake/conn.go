package intake

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxStrangers bounds the connections on which no credential has been shown.
	// Each costs a descriptor and up to about 100 KB.
	maxStrangers = 2000
	// A refused body is read and thrown away for lingerTime, or until it pauses for lingerPause.
	lingerTime  = time.Minute
	lingerPause = 5 * time.Second
)

// Listener prepares a socket for a server under [Guard.Protect]. TLS goes on top of the result.
func Listener(socket net.Listener) net.Listener { return listener{socket} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted}, nil
}

type conn struct {
	net.Conn
	// unread says that the peer may still be sending a body that has been answered.
	unread  atomic.Bool
	closing sync.Once

	crowd *crowd
	// These belong to the crowd's mutex. place is nil once the connection has left it.
	place  *list.Element
	weight int
}

func connOf(accepted net.Conn) *conn {
	if secure, ok := accepted.(*tls.Conn); ok {
		accepted = secure.NetConn()
	}
	return accepted.(*conn)
}

// Close lingers if a body is unread. Closing at once would reset the connection,
// and a client that writes all of its request before it reads would get a broken
// pipe in place of the answer.
func (c *conn) Close() error {
	c.closing.Do(func() {
		if c.unread.Load() {
			go c.linger()
		} else {
			c.drop()
		}
	})
	return nil
}

// CloseWrite tells the peer that the answer is over.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) linger() {
	defer c.drop()
	_ = c.CloseWrite() // if the peer has gone, the read says so
	waste := make([]byte, 32<<10)
	for began := time.Now(); time.Since(began) < lingerTime; {
		_ = c.SetReadDeadline(time.Now().Add(lingerPause))
		if _, err := c.Read(waste); err != nil {
			return
		}
	}
}

func (c *conn) drop() {
	c.Conn.Close()
	if c.crowd != nil {
		c.crowd.leave(c)
	}
}

// crowd is the connections on which no credential has been shown, oldest first.
// Past its limit the oldest is closed. The newest is never refused, since it may
// be someone who is about to show a token.
type crowd struct {
	limit   int
	dropped prometheus.Counter

	mu     sync.Mutex
	conns  list.List
	weight int
}

func (k *crowd) join(c *conn) {
	k.mu.Lock()
	c.crowd = k
	c.place = k.conns.PushBack(c)
	k.mu.Unlock()
	k.weigh(c, +1)
}

// weigh changes how much a connection counts for, if it is in the crowd.
func (k *crowd) weigh(c *conn, change int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c.place == nil {
		return
	}
	c.weight += change
	k.weight += change
	for k.weight > k.limit {
		oldest := k.conns.Front().Value.(*conn)
		k.remove(oldest)
		oldest.Conn.Close()
		k.dropped.Inc()
	}
}

func (k *crowd) leave(c *conn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(c)
}

func (k *crowd) remove(c *conn) {
	if c.place != nil {
		k.conns.Remove(c.place)
		k.weight -= c.weight
		c.place = nil
	}
}

package runner

import (
	"bytes"
	"errors"
	"time"

	"github.com/belay/belay/internal/plain"
)

const (
	// maxPacket is well below NATS's limit on a payload.
	maxPacket = 256 << 10
	// window is how far a sender may get ahead of its reader.
	window = 4 * maxPacket
	// maxFrame bounds a frame, in bytes of JSON.
	maxFrame = 192 << 20
)

var (
	errGap     = errors.New("a packet was lost")
	errOverrun = errors.New("the peer sent more than it may")
)

// conn is one end of a connection: an ordered stream of messages, each a line
// of JSON of any length. It never sends anything twice. After a loss it is of no
// more use, and the owner opens another. Its user holds a lock around it.
type conn struct {
	network    Network
	self, peer string
	id         uint64
	heartbeat  time.Duration

	unsent   [][]byte
	queued   int // the bytes in unsent
	sent     uint64
	peerRead uint64

	// in holds what has arrived and has not been returned as a message. Its first
	// searched bytes have no line's end, and count as read.
	in           []byte
	searched     int
	received     uint64
	reportedRead uint64
}

func encodeMessage(message any) []byte { return append(plain.JSON(message), '\n') }

// write queues a message for the next flush. It does not change or copy it.
func (c *conn) write(message []byte) {
	c.unsent = append(c.unsent, message)
	c.queued += len(message)
}

// flush sends as much as the window allows.
func (c *conn) flush() {
	for {
		data := c.nextData()
		if len(data) == 0 {
			return
		}
		c.send(kindData, data)
	}
}

// nextData takes one packet's worth from the queue.
func (c *conn) nextData() []byte {
	room := min(maxPacket, window-int(c.sent-c.peerRead))
	var data []byte
	for len(c.unsent) > 0 && len(data) < room {
		message := c.unsent[0]
		n := min(len(message), room-len(data))
		data = append(data, message[:n]...)
		c.unsent[0] = message[n:]
		if n == len(message) {
			c.unsent[0] = nil
			c.unsent = c.unsent[1:]
		}
	}
	c.queued -= len(data)
	return data
}

func (c *conn) send(kind packetKind, data []byte) {
	c.network.Send(c.peer, c.packet(kind, data))
}

// packet makes the next packet, and counts its data as sent.
func (c *conn) packet(kind packetKind, data []byte) []byte {
	c.reportedRead = c.read()
	p := packet{
		kind:      kind,
		conn:      c.id,
		offset:    c.sent,
		credit:    c.reportedRead,
		heartbeat: c.heartbeat,
		from:      c.self,
		data:      data,
	}
	c.sent += uint64(len(data))
	return p.encode()
}

func (c *conn) close(reason string) { c.send(kindClose, []byte(reason)) }

// read is how many bytes have been taken from the stream.
func (c *conn) read() uint64 { return c.received - uint64(len(c.in)-c.searched) }

// accept takes in a packet from the peer. After an error the connection is broken.
func (c *conn) accept(p packet) error {
	switch {
	case p.offset != c.received:
		return errGap
	case p.credit > c.sent, len(c.in)-c.searched+len(p.data) > window:
		return errOverrun
	}
	c.peerRead = max(c.peerRead, p.credit)
	c.in = append(c.in, p.data...)
	c.received += uint64(len(p.data))
	c.flush()
	return nil
}

// next returns the next whole message, or nil if there is none yet.
func (c *conn) next() []byte {
	var message []byte
	if i := bytes.IndexByte(c.in[c.searched:], '\n'); i < 0 {
		c.searched = len(c.in)
	} else {
		end := c.searched + i + 1
		message = c.in[:end]
		c.in = c.in[end:]
		c.searched = 0
	}
	if len(c.in) == 0 {
		c.in = nil // so that a large message's memory is freed
	}
	if c.read()-c.reportedRead >= window/2 {
		c.send(kindData, nil)
	}
	return message
}

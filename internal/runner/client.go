package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/retry"
)

const (
	// BusyHeartbeat is how often an owner and a runner hear from each other
	// during a turn. Between turns it is up to idleHeartbeat.
	BusyHeartbeat = 2 * time.Second
	idleHeartbeat = 30 * time.Second
)

// The errors that end a [Client].
var (
	// ErrSuperseded says that the runner obeys a later holder of the session.
	ErrSuperseded = errors.New("the runner obeys a later owner")
	// ErrExited says that the runner has ended, and its agent with it.
	ErrExited = errors.New("the runner has exited")
	// ErrProtocol says that the runner sent something that cannot be used.
	ErrProtocol = errors.New("the runner broke the protocol")
)

// Client is an owner's hold on one runner. It attaches again after every
// break, and yields each numbered frame once and in order.
//
// Heartbeats run on a timer of their own. An actor may wait a long time for a
// commit, and its runner must not take that for the owner's death.
type Client struct {
	// Fixed.
	dialer *Dialer
	id     string
	wake   func()

	mu     sync.Mutex
	attach Attach // After is the last frame that Next has returned
	conn   *conn
	// opening is the connection's first packet, until that has been answered.
	opening  []byte
	pause    retry.Backoff
	attached bool   // Next has returned the connection's Welcome
	closed   string // why the connection ended, if it has
	// heard is the runner's last packet, and ordered the last order that was sent to it.
	heard, ordered time.Time
	busy           bool
	// timer is nil once the client is closed.
	timer *time.Timer
	// wakeOnAnswer is set while the owner waits for any sign of life.
	wakeOnAnswer bool
	// held is the client's part of its dialer's.
	held int
}

// Attach connects to a runner. wake is called, and must not block, whenever
// [Client.Next] may have something new.
func (d *Dialer) Attach(runner string, attach Attach, wake func()) *Client {
	attach.Protocol = Protocol
	c := &Client{dialer: d, id: runner, wake: wake, attach: attach, heard: time.Now(), busy: true}
	c.pause = retry.Backoff{First: 20 * time.Millisecond, Max: BusyHeartbeat}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(BusyHeartbeat, c.beat)
	c.dial()
	return c
}

// ID is the runner's.
func (c *Client) ID() string { return c.id }

func (c *Client) dial() {
	if c.conn != nil {
		c.dialer.forget(c.conn)
	}
	c.conn = c.dialer.newConn(c.id, c)
	c.conn.heartbeat = c.interval()
	c.opening = c.conn.packet(kindOpen, encodeMessage(Order{Attach: &c.attach}))
	c.attached = false
	c.closed = ""
	c.pause.Reset()
	c.ping()
}

func (c *Client) interval() time.Duration {
	if c.busy {
		return BusyHeartbeat
	}
	return min(max(c.attach.AdoptWithin/4, BusyHeartbeat), idleHeartbeat)
}

func (c *Client) beat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		return
	}
	// Orders and frames do a ping's work, so only a pause in either calls for one.
	wait := c.conn.heartbeat - time.Since(earlier(c.heard, c.ordered))
	if wait > 0 && c.opening == nil {
		c.timer.Reset(wait)
		return
	}
	c.ping()
}

func (c *Client) ping() {
	switch {
	case c.closed != "":
	case c.opening != nil:
		c.dialer.network.Send(c.id, c.opening)
		c.timer.Reset(c.pause.Next())
	default:
		c.conn.heartbeat = c.interval()
		c.conn.send(kindPing, nil)
		c.timer.Reset(c.conn.heartbeat)
	}
}

// Ping asks for a sign of life now, and calls wake when one comes.
func (c *Client) Ping() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.wakeOnAnswer = true
		c.ping()
	}
}

// SetBusy says whether the owner is waiting for the runner, which sets how often
// they hear from each other. The runner learns of it with the next packet.
func (c *Client) SetBusy(busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = busy
	if c.timer != nil && c.interval() < c.conn.heartbeat {
		c.conn.heartbeat = c.interval()
		c.timer.Reset(c.conn.heartbeat)
	}
}

// Heard is when the runner last sent anything, or when the client was made.
func (c *Client) Heard() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heard
}

// Attached reports whether orders can be sent.
func (c *Client) Attached() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attached && c.closed == ""
}

func (c *Client) receive(p packet) {
	c.mu.Lock()
	if c.timer == nil || p.conn != c.conn.id || c.closed != "" {
		c.mu.Unlock()
		return
	}
	c.heard = time.Now()
	c.opening = nil
	if p.kind == kindClose {
		c.closed = string(p.data)
	}
	if c.closed == "" && (p.kind != kindData || c.conn.accept(p) != nil) {
		c.closed = closedBroken
	}
	news := len(p.data) > 0 || c.closed != "" || c.wakeOnAnswer
	c.wakeOnAnswer = false
	c.mu.Unlock()
	if news {
		c.wake()
	}
}

// Send passes an order on, or drops it if the runner is not attached. The next
// [Welcome] is the cue to send again whatever is still due.
func (c *Client) Send(order Order) {
	message := encodeMessage(order)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil && c.attached && c.closed == "" {
		sent := c.conn.sent
		c.conn.write(message)
		c.conn.flush()
		if c.conn.sent > sent {
			c.ordered = time.Now()
		}
	}
}

// Next returns the next frame, or nil if none has arrived. It never blocks. Any
// error is final. The runner is read only as fast as Next is called.
func (c *Client) Next() (*Frame, error) {
	message, err := c.nextMessage()
	if message == nil {
		return nil, err
	}
	if c.dialer.remote() && len(message) > maxRemoteValues && countValues(message) > maxRemoteValues {
		return nil, fmt.Errorf("%w: a frame has over %d values", ErrProtocol, maxRemoteValues)
	}
	frame := &Frame{Size: len(message)}
	if err := json.Unmarshal(message, frame); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return frame, c.check(frame)
}

func (c *Client) nextMessage() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := maxFrame
	if c.dialer.remote() {
		limit = MaxRemoteFrame
		if mayRead, err := c.limitRemote(); !mayRead {
			return nil, err
		}
	}
	if message := c.conn.next(); message != nil {
		return message, nil
	}
	switch {
	case len(c.conn.in) > limit:
		return nil, fmt.Errorf("%w: a frame is over %d bytes", ErrProtocol, limit)
	case c.closed == closedSuperseded:
		return nil, ErrSuperseded
	case c.closed == closedExited:
		return nil, ErrExited
	case c.closed != "" && c.timer != nil:
		c.dial()
	}
	return nil, nil
}

func (c *Client) check(frame *Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	numbered := frame.Text != nil || frame.Emit != nil || frame.Ask != nil ||
		frame.Withdraw != nil || frame.Delivered != nil || frame.End != nil
	switch {
	case c.attached == (frame.Welcome != nil):
		return fmt.Errorf("%w: a connection has one welcome, at its start", ErrProtocol)
	case frame.Welcome != nil && frame.Welcome.Protocol > Protocol+1:
		return fmt.Errorf("%w: it speaks version %d, and this owner %d", ErrProtocol, frame.Welcome.Protocol, Protocol)
	case (numbered || frame.Number != 0) && frame.Number <= c.attach.After:
		return fmt.Errorf("%w: frame %d came after frame %d", ErrProtocol, frame.Number, c.attach.After)
	}
	c.attached = true
	c.attach.After = max(c.attach.After, frame.Number)
	return nil
}

// Close lets go of the runner, which goes on until another owner attaches.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		return
	}
	c.timer.Stop()
	c.timer = nil
	c.dialer.forget(c.conn)
	if c.dialer.remote() {
		c.hold(0)
	}
	if c.closed == "" {
		c.conn.close(closedBroken)
	}
}

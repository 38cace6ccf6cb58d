package runner

import "fmt"

// What an owner lets a remote runner make it hold. One that goes past a limit
// has broken the protocol, and loses the one session's turn.
const (
	// MaxRemoteFrame has room for the largest file of a reply, in base64.
	MaxRemoteFrame = 48 << 20
	// maxRemoteBytes is for all of one runner's sessions together.
	maxRemoteBytes = 256 << 20
	// maxRemoteValues is for one frame, since a value decoded is many times its JSON.
	maxRemoteValues = 200_000
)

// NewRemoteDialer is [NewDialer] for runners that nobody vouches for. The network
// must pass on only those packets whose [Sender] has the place of the runner that sent them.
func NewRemoteDialer(network Network, address string) (*Dialer, error) {
	d := &Dialer{network: network, address: address, clients: map[uint64]*Client{}, held: map[string]int{}}
	stop, err := network.Listen(address, d.receive)
	d.stop = stop
	return d, err
}

func (d *Dialer) remote() bool { return d.held != nil }

// hold says how many bytes the client has in memory, and returns the total for its runner's place.
func (c *Client) hold(bytes int) (total int) {
	d := c.dialer
	_, place := ParseID(c.id)
	d.mu.Lock()
	defer d.mu.Unlock()
	total = d.held[place] + bytes - c.held
	c.held = bytes
	d.held[place] = total
	if total == 0 {
		delete(d.held, place)
	}
	return total
}

// limitRemote comes before each read of a remote runner. One that does not take its
// answers is not read, so that it cannot ask for more.
func (c *Client) limitRemote() (mayRead bool, _ error) {
	held := len(c.conn.in) + c.conn.queued
	if c.hold(held) > maxRemoteBytes && held > 2*window {
		return false, fmt.Errorf("%w: its sessions have over %d bytes under way", ErrProtocol, maxRemoteBytes)
	}
	if c.conn.queued > window && c.closed == "" {
		c.wakeOnAnswer = true
		return false, nil
	}
	return true, nil
}

// countValues is about how many values a JSON text holds.
func countValues(text []byte) (count int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case !quoted && (b == ',' || b == '[' || b == '{'):
			count++
		}
	}
	return count
}

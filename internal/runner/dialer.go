package runner

import "sync"

// Dialer is an owner's end of a network. It sorts the packets of all the
// owner's runners by connection.
type Dialer struct {
	network Network
	address string
	stop    func()

	mu       sync.Mutex
	lastConn uint64
	clients  map[uint64]*Client
	// held has the bytes in memory for each remote runner's place. It is nil unless the runners are remote.
	held map[string]int
}

// NewDialer listens at an address that no other process ever has.
func NewDialer(network Network, address string) (*Dialer, error) {
	d := &Dialer{network: network, address: address, clients: map[uint64]*Client{}}
	stop, err := network.Listen(address, d.receive)
	d.stop = stop
	return d, err
}

// Close stops listening.
func (d *Dialer) Close() { d.stop() }

// Count is how many runners have a connection, or are being sent one.
func (d *Dialer) Count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.clients)
}

// Dismiss tells a runner that its session has no more use for it. If the order
// is lost, the runner goes on asking for an owner, and is told again.
func (d *Dialer) Dismiss(runner string, term Term) {
	c := d.newConn(runner, nil)
	c.write(encodeMessage(Order{Attach: &Attach{Protocol: Protocol, Term: term}}))
	c.write(encodeMessage(Order{Quit: true}))
	c.send(kindOpen, c.nextData())
}

// newConn passes the connection's packets to client, unless that is nil.
func (d *Dialer) newConn(runner string, client *Client) *conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastConn++
	if client != nil {
		d.clients[d.lastConn] = client
	}
	return &conn{network: d.network, self: d.address, peer: runner, id: d.lastConn}
}

func (d *Dialer) forget(c *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.clients, c.id)
}

func (d *Dialer) receive(data []byte) {
	p, ok := decodePacket(data)
	if !ok {
		return
	}
	d.mu.Lock()
	client := d.clients[p.conn]
	d.mu.Unlock()
	if client != nil && client.id == p.from {
		client.receive(p)
	}
}

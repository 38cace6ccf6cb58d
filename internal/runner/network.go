package runner

import "sync"

// Network carries packets between addresses. It may lose any, but keeps the
// order of those that one sender sends to one address.
type Network interface {
	// Listen calls receive with each packet for an address, one at a time.
	// receive must not block, and may keep the packet.
	Listen(address string, receive func(packet []byte)) (stop func(), err error)
	// Send never calls a receiver itself, so it may be called with a lock held.
	Send(address string, packet []byte)
}

// Channel is a network within one process. The zero value is ready to use.
type Channel struct {
	mu        sync.Mutex
	listeners map[string]*listener
}

// listener has a goroutine only while packets wait for it.
type listener struct {
	receive    func([]byte)
	queue      [][]byte
	delivering bool
}

// Listen implements [Network].
func (c *Channel) Listen(address string, receive func([]byte)) (stop func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listeners == nil {
		c.listeners = map[string]*listener{}
	}
	c.listeners[address] = &listener{receive: receive}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, address)
	}, nil
}

// Send implements [Network]. A connection's window bounds the queue.
func (c *Channel) Send(address string, packet []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.listeners[address]
	if l == nil {
		return
	}
	l.queue = append(l.queue, packet)
	if !l.delivering {
		l.delivering = true
		go c.deliver(l)
	}
}

func (c *Channel) deliver(l *listener) {
	for {
		c.mu.Lock()
		batch := l.queue
		l.queue = nil
		l.delivering = len(batch) > 0
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, packet := range batch {
			l.receive(packet)
		}
	}
}

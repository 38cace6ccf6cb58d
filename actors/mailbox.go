package actors

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
)

// receiver handles an actor's messages, one at a time. An error ends the actor.
type receiver interface {
	receive(message any) error
}

// The mailbox's own messages.
type (
	// started is a receiver's first message.
	started struct{}
	// caughtUp follows each batch of messages, and each poke.
	caughtUp struct{}
	// stopped is a receiver's last message, whatever ended it.
	stopped struct{}
)

// errDone is how a receiver stops gracefully.
var errDone = errors.New("the actor has stopped")

// panicError is a receiver's panic.
type panicError struct {
	value any
	stack []byte
}

func (panicError) Error() string { return "the session's actor panicked" }

const (
	mailboxSize = 256
	maxRestarts = 2
)

// mailbox is a bounded queue with the receiver that drains it. It has a
// goroutine only while there is something to do, so an idle actor is cheap.
type mailbox struct {
	// Fixed.
	produce func() receiver
	ended   func(err error, last bool) // hears why each receiver ended
	space   chan struct{}
	done    chan struct{}

	// The draining goroutine's.
	receiver receiver
	restarts int

	mu      sync.Mutex
	queue   []any
	poked   bool
	running bool // also true for good once the actor has ended
}

// newMailbox returns an actor that starts with its first poke or message. After
// a panic, produce makes a new receiver, which starts from the log.
func newMailbox(produce func() receiver, ended func(err error, last bool)) *mailbox {
	return &mailbox{
		produce: produce,
		ended:   ended,
		space:   make(chan struct{}, mailboxSize),
		done:    make(chan struct{}),
	}
}

// send waits for room in the queue.
func (m *mailbox) send(ctx context.Context, message any) error {
	select {
	case <-m.done:
		return errDone
	case <-ctx.Done():
		return context.Cause(ctx)
	default: // of cases that are ready at once, select would pick any
	}
	select {
	case m.space <- struct{}{}:
		m.wake(message)
		return nil
	case <-m.done:
		return errDone
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// offer is send without the waiting. It reports whether there was room.
func (m *mailbox) offer(message any) bool {
	select {
	case m.space <- struct{}{}:
		m.wake(message)
		return true
	default:
		return false
	}
}

// poke makes sure of a caughtUp after this moment. It never blocks.
func (m *mailbox) poke() { m.wake() }

func (m *mailbox) wake(messages ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = append(m.queue, messages...)
	m.poked = true
	if !m.running {
		m.running = true
		go m.run()
	}
}

// take returns the next batch, or false once the goroutine should end.
func (m *mailbox) take() ([]any, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	batch := m.queue
	m.queue = nil
	m.running = m.poked
	m.poked = false
	for range batch {
		<-m.space
	}
	return batch, m.running
}

func (m *mailbox) run() {
	for batch, ok := m.take(); ok; batch, ok = m.take() {
		if m.receiver == nil {
			m.receiver = m.produce()
			batch = append([]any{started{}}, batch...)
		}
		err := m.deliver(append(batch, caughtUp{}))
		if err == nil {
			continue
		}
		if err := m.deliver([]any{stopped{}}); err != nil {
			m.ended(err, false)
		}
		m.receiver = nil
		m.restarts++
		if !errors.As(err, &panicError{}) || m.restarts > maxRestarts {
			close(m.done)
			m.ended(err, true)
			return
		}
		m.ended(err, false)
		m.poke()
	}
}

func (m *mailbox) deliver(batch []any) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicError{value, debug.Stack()}
		}
	}()
	for _, message := range batch {
		if err := m.receiver.receive(message); err != nil {
			return err
		}
	}
	return nil
}

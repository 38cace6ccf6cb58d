package client

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// recheckAfter is the longest that a stream relies on rights that it has read.
const recheckAfter = time.Second

// Recheck returns a context that ends when users, roles and tokens that are read
// after the call should be read again: as soon as the client hears of a change to
// any, and within a second in any case. It lets an edge hold its own open streams to
// [Client.Authenticate] without a read for each event. It needs an admin's client on NATS.
func (c *Client) Recheck() (context.Context, error) {
	d, err := c.operator("watching rights")
	if err != nil {
		return nil, err
	}
	return d.changes.current(), nil
}

// changes divides time into periods in which, as far as this process has heard,
// nobody's rights have changed. A stream checks its reader once in each.
//
// Every such change is in the system log before its maker is answered, and is
// republished from there as any commit is. So a process hears of it before it hears
// of whatever is done afterwards. That message can be lost, or its maker can die
// before logging it, which is why a period also ends by the clock.
type changes struct {
	store     *streams.Store
	directory *directory.Directory

	mu     sync.Mutex
	feed   *streams.Feed // nil until there is a first stream
	period *period
	closed bool
}

// period is a context that ends when the period does.
type period struct {
	context.Context
	end context.CancelFunc
	// directory reads each user once in the period, however many streams they have.
	directory *directory.Directory
}

func (c *changes) current() *period {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.feed == nil && !c.closed {
		c.subscribe()
	}
	c.takeNews()
	if c.period == nil || c.period.Err() != nil {
		p := &period{directory: c.directory.Cached()}
		p.Context, p.end = context.WithTimeout(context.Background(), recheckAfter)
		c.period = p
		go c.listen(p, c.feed)
	}
	return c.period
}

// subscribe leaves the feed nil if it fails. The next call tries again, and the
// clock ends periods meanwhile.
func (c *changes) subscribe() {
	if feed, err := c.store.UnattendedFeed(streams.SystemLog); err == nil {
		c.feed = feed
	}
}

// listen wakes the streams that are idle in a period.
func (c *changes) listen(p *period, feed *streams.Feed) {
	for feed != nil {
		select {
		case <-p.Done():
			return
		case <-feed.Ready():
			c.mu.Lock()
			c.takeNews()
			c.mu.Unlock()
		}
	}
}

// takeNews ends the period if the feed has shown a change, or may have missed one.
func (c *changes) takeNews() {
	if c.feed == nil {
		return
	}
	records, changed := c.feed.Take()
	for _, r := range records {
		for _, e := range r.Events {
			act, _ := e.Body.(events.AdminAct)
			changed = changed || strings.HasPrefix(act.Act, "user.") || act.Act == "token.revoked"
		}
	}
	if changed && c.period != nil {
		c.period.end()
	}
}

func (c *changes) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.feed != nil {
		c.feed.Close()
		c.feed = nil
	}
}

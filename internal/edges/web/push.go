package web

import (
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/push"
)

// withPush makes a handler that needs notifications to be on.
func withPush(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		if c.notifier == nil {
			return events.ErrUnsupported.With("the operator has turned notifications off (web.push)")
		}
		return handle(c)
	}
}

func (c *call) pushStatus() error {
	status, err := c.notifier.Status(c.ctx, c.token.ID)
	if err != nil {
		return err
	}
	return c.ok(status)
}

func (c *call) subscribe() error {
	var in push.PushSubscription
	if err := c.decode(&in); err != nil {
		return err
	}
	if err := c.notifier.Subscribe(c.ctx, c.token.ID, c.as.Principal(), in); err != nil {
		return err
	}
	return c.pushStatus()
}

func (c *call) unsubscribe() error {
	if err := c.notifier.Unsubscribe(c.ctx, c.token.ID); err != nil {
		return err
	}
	return c.pushStatus()
}

func (c *call) testPush() error {
	if err := c.notifier.Test(c.ctx, c.token.ID); err != nil {
		return err
	}
	return c.pushStatus()
}

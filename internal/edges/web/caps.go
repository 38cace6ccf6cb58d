package web

import "github.com/belay/belay/client"

func (c *call) caps() error {
	caps, err := c.as.Caps(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(caps)
}

func (c *call) liftCap() error {
	var lift client.Lift
	if err := c.decode(&lift); err != nil {
		return err
	}
	caps, err := c.as.LiftCap(c.ctx, lift)
	if err != nil {
		return err
	}
	return c.ok(caps)
}

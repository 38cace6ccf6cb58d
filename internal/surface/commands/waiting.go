package commands

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) waiting(ctx context.Context) (Result, error) {
	page, err := c.Client.Waiting(ctx, "", listed)
	if err != nil {
		return Result{}, err
	}
	if len(page.Sessions) == 0 {
		return say("Nothing is waiting for you.")
	}
	if c.Public {
		return say("Something waits for you in %s. Ask in a direct message to see what.",
			describe.Count(len(page.Sessions), "session"))
	}
	var lines []string
	for _, w := range page.Sessions[:min(len(page.Sessions), listed)] {
		name := describe.FullName(w.Session, c.Client.Principal())
		for _, gate := range w.Gates {
			lines = append(lines, fmt.Sprintf("%s, %s for %s: %s", name, gate.ID, w.Input.By.User, describe.Request(gate)))
		}
		if len(w.Gates) == 0 {
			lines = append(lines, fmt.Sprintf("%s: turn %d was lost", name, w.Session.Turns))
		}
	}
	if page.Next != "" || len(page.Sessions) > listed {
		lines = append(lines, "There are more, which `belay waiting` lists.")
	}
	return sayLines(lines)
}

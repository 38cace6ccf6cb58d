package retry

import (
	"context"
	"time"
)

// Poll calls done, soon at first and then less often, until it says so or
// fails. It is for a stored record that another process is about to change.
func Poll(ctx context.Context, done func() (bool, error)) error {
	return PollWithin(ctx, 400*time.Millisecond, done)
}

// PollWithin is [Poll] with a longest pause.
func PollWithin(ctx context.Context, longest time.Duration, done func() (bool, error)) error {
	pause := Backoff{First: 5 * time.Millisecond, Max: longest}
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

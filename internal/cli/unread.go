package cli

import (
	"context"
	"time"

	"github.com/belay/belay/events"
)

// markWait bounds a mark that nobody asked for, so that an outage does not hold up the command's end.
const markWait = 2 * time.Second

// sawEnding marks an ending as read, if it was shown to a person. One that went to a
// file or a program, as a nightly job's does, is still news in the morning.
func (t *target) sawEnding(ctx context.Context, r events.Receipt) {
	if !t.out.Terminal || r.Status != events.Terminal || r.Generation == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, markWait)
	defer cancel()
	_ = t.session.MarkRead(ctx, r.Generation) // then lists go on saying that it is unread
}

package chat

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/chat/internal/inbound"
	"github.com/belay/belay/chat/internal/outbound"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Run serves a platform until ctx ends, and then returns nil. It returns an
// error if the options will not do, or the platform can never listen. c must be
// an admin's client on NATS.
func Run(ctx context.Context, c *client.Client, p Platform, options Options) error {
	options = withDefaults(options)
	shared, err := store.Open(c, p.Traits().Name)
	if err != nil {
		return err
	}
	sender, err := send.New(shared, p, options)
	if err != nil {
		return err
	}
	in, err := inbound.New(shared, sender, options)
	if err != nil {
		return err
	}
	out := outbound.New(shared, sender, options)

	halves, ctx := errgroup.WithContext(ctx)
	halves.Go(func() error { return in.Run(ctx) })
	halves.Go(func() error { return out.Run(ctx, in.Leads) })
	return halves.Wait()
}

func withDefaults(o Options) Options {
	o.NotifyAfter = cmp.Or(o.NotifyAfter, 30*time.Second)
	o.ErrorDebounce = cmp.Or(o.ErrorDebounce, time.Minute)
	o.BatchQuiet = cmp.Or(o.BatchQuiet, 1500*time.Millisecond)
	o.BatchWait = cmp.Or(o.BatchWait, 10*time.Second)
	o.LongReply = max(cmp.Or(o.LongReply, 6), 1)
	o.Log = cmp.Or(o.Log, slog.Default())
	return o
}

// OpenThread opens a thread in one of a platform's chats and binds a session to
// it, in the name of by. It needs an admin's client on NATS, and waits for a
// running edge of that platform to do it. If ctx ends first, one still will.
func OpenThread(ctx context.Context, c *client.Client, by events.Principal, platform, chat, session string) (Place, error) {
	shared, err := store.Open(c, platform)
	if err != nil {
		return Place{}, err
	}
	return inbound.OpenThread(ctx, shared, by, chat, session)
}

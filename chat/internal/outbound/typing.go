package outbound

import (
	"context"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
)

// atWork reports whether a turn is running and waits for nobody.
func (d *delivery) atWork() bool { return d.Running && !d.Gone && d.find(kindCard, "") == nil }

// keepTyping shows the typing sign while the agent is at work, and returns when it must be renewed.
func (d *delivery) keepTyping(ctx context.Context) time.Time {
	typist, ok := d.sender.Platform.(chat.Typist)
	every := d.sender.Traits.Typing
	if !ok || every <= 0 || !d.atWork() {
		return time.Time{}
	}
	// A post puts the sign out.
	if time.Since(d.typingAt) >= every || d.typingAfter != d.writer.Last {
		d.typingAfter = d.writer.Last
		d.setTyping(ctx, typist, true)
		d.typingAt = time.Now()
	}
	return d.typingAt.Add(every)
}

// stopTyping puts the sign out, if it is on and the agent is no longer at work.
func (d *delivery) stopTyping(ctx context.Context) {
	if !d.typingAt.IsZero() && !d.atWork() {
		d.typingAt = time.Time{}
		d.setTyping(ctx, d.sender.Platform.(chat.Typist), false)
	}
}

func (d *delivery) setTyping(ctx context.Context, typist chat.Typist, on bool) {
	place := d.writer.Place
	// The sign runs out by itself, so a failure costs nothing.
	_ = d.sender.Call(ctx, send.KindTyping, place.Chat, func(ctx context.Context) error { return typist.Typing(ctx, place, on) })
}

//go:build interop

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"

	"golang.org/x/time/rate"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

const bulkSessions = 60

// bulkEdge gives the long run on hosts most of its inputs, as cheaply as they can be had: short
// prompts, as fast as they are answered, several at once in each session, and one reader for them all.
var bulkEdge = Edge{
	Name: "bulk", Lanes: 4 * bulkSessions, Pace: rate.Inf, Unreleased: true, Start: startBulk,
	Script: func(in *Input, _ *rand.Rand) {
		in.Text = in.Tag
		in.reply = in.Tag
	},
}

type bulk struct {
	*Run
	sessions []*client.Session
	waiting  sync.Map // tag → a channel that is closed at its ending
}

func startBulk(r *Run) Sender {
	b := &bulk{Run: r}
	for i := range bulkSessions {
		s, err := r.open(harness.Context(r.T), events.Spec{Name: fmt.Sprint("bulk-", i), OnLost: events.OnLostDiscard})
		harness.Must(r.T, err)
		b.sessions = append(b.sessions, s)
		r.Go(func(ctx context.Context) { b.readEndings(ctx, s) })
	}
	return b.send
}

func (b *bulk) send(ctx context.Context, in Input) error {
	ended := make(chan struct{})
	b.waiting.Store(in.Tag, ended)
	submit := events.Command{Kind: events.KindSubmit, InputID: in.Tag, Prompt: &events.Prompt{Text: in.Text}}
	err := Retry(ctx, func() error {
		_, err := b.sessions[in.Lane%bulkSessions].Post(ctx, submit)
		return err
	})
	if err != nil {
		return err
	}
	b.Accepted(in)
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *bulk) readEndings(ctx context.Context, s *client.Session) {
	var seen uint64
	_ = Retry(ctx, func() error {
		for e, err := range s.Stream(ctx, seen) {
			if err != nil {
				return err
			}
			seen = e.Seq
			receipt, _ := e.Ending()
			if ended, awaited := b.waiting.LoadAndDelete(receipt.InputID); awaited {
				turn, _ := e.Turn()
				receipt.Reply = turn.Reply()
				b.Told(Input{Tag: receipt.InputID}, receipt)
				close(ended.(chan struct{}))
			}
		}
		return nil
	})
}

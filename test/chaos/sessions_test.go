package chaos

import (
	"context"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// prompt sends an input through the Go API until it has ended, or its turn is lost.
func (r *Run) prompt(ctx context.Context, s *client.Session, in Input) (receipt events.Receipt, err error) {
	err = Retry(ctx, func() (err error) {
		receipt, err = s.Run(ctx, client.Input{ID: in.Tag, Text: in.Text})
		if receipt.Status != "" {
			r.Told(in, receipt)
		}
		if err == nil && receipt.Blocked {
			return events.ErrLostTurn
		}
		return err
	})
	return receipt, err
}

// open is the operator's, and lasts through faults.
func (r *Run) open(ctx context.Context, spec events.Spec) (s *client.Session, err error) {
	err = Retry(ctx, func() (err error) {
		s, err = r.Operator.Open(ctx, spec)
		return err
	})
	return s, err
}

// approve reads every event of a session that a user has opened, and allows each request.
func (r *Run) approve(ctx context.Context, s *client.Session, user string) {
	viewer := r.Viewer("approving stream", s.ID())
	var seen uint64
	_ = Retry(ctx, func() error {
		for e, err := range s.Stream(ctx, seen) {
			if err != nil {
				return err
			}
			viewer.Saw(e)
			seen = e.Seq
			if opened, ok := e.Body.(events.GateOpened); ok {
				r.Answering(Input{Tag: tagPattern.FindString(opened.Gate.Tool.Command)}, user, events.Allow)
				answer := &events.Answer{Gate: opened.Gate.ID, Verdict: events.Allow}
				_ = Retry(ctx, func() error {
					_, err := s.Post(ctx, events.Command{Kind: events.KindAnswer, InputID: answer.Gate, Answer: answer})
					return err
				})
			}
		}
		return nil
	})
}

package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// The Go API, as two clients with a link each. Every session has two lanes, one
// on each client, and a viewer on each. At a gate, three users race to answer.
func init() {
	Join(Edge{
		Name: "api", Gates: true, Lanes: 12, Start: startAPI,
		OwnerTOML: "[users.apikim]\nrole = \"approver\"\n[users.apilee]\nrole = \"approver\"\n[users." + unentitled + "]\nrole = \"driver\"\n",
	})
}

type apiEdge struct {
	*Run
	clients  [2]*client.Client
	sessions [][2]*client.Session
}

func startAPI(r *Run) Sender {
	a := &apiEdge{Run: r}
	for i := range a.clients {
		c, err := client.New(r.Cluster.Connect(r.EdgeConfig(fmt.Sprint("api", i+1), "")), client.Options{Patience: 4 * time.Second})
		harness.Must(r.T, err)
		r.T.Cleanup(c.Close)
		a.clients[i] = c
	}
	for i := range 6 * r.plan.lanes {
		a.open(i)
	}
	return a.send
}

func (a *apiEdge) open(n int) {
	ctx, spec := harness.Context(a.T), events.Spec{Name: fmt.Sprint("api-", n)}
	if n%3 > 0 {
		spec.OnLost = events.OnLostDiscard
	}
	var pair [2]*client.Session
	for i, c := range a.clients {
		harness.Must(a.T, Retry(ctx, func() (err error) { pair[i], err = c.Open(ctx, spec); return err }))
	}
	share := events.Command{Kind: events.KindConfigure, InputID: "share", Change: &events.Change{Share: []string{events.Everyone}}}
	harness.Must(a.T, Retry(ctx, func() error { _, err := pair[0].Post(ctx, share); return err }))
	a.sessions = append(a.sessions, pair)

	var seen [2]atomic.Uint64
	a.Go(func(ctx context.Context) { a.stream(ctx, pair[0], &seen[0]) })
	a.Go(func(ctx context.Context) { a.follow(ctx, pair[1], &seen[1]) })
	a.Finally(func(ctx context.Context) error {
		return Retry(ctx, func() error {
			state, err := pair[0].State(ctx)
			if err == nil && min(seen[0].Load(), seen[1].Load()) < state.Seq {
				err = fmt.Errorf("the viewers of %s are at seq %d and %d of %d", state.ID, seen[0].Load(), seen[1].Load(), state.Seq)
			}
			return err
		})
	})
}

func (a *apiEdge) send(ctx context.Context, in Input) error {
	pair, prompt := a.sessions[in.Lane/2], client.Input{ID: in.Tag, Text: in.Text}
	ask := func(call func() (events.Receipt, error)) error {
		return Retry(ctx, func() error {
			receipt, err := call()
			if receipt.Status != "" {
				a.Told(in, receipt)
			}
			return err
		})
	}
	err := ask(func() (events.Receipt, error) { return pair[in.Lane%2].Submit(ctx, prompt) })
	if err != nil {
		return err
	}
	// Only reading follows, so that no second sending can hide a lost first one.
	err = ask(func() (events.Receipt, error) {
		receipt, err := pair[in.Lane%2].Wait(ctx, in.Tag)
		if err == nil && receipt.Blocked {
			err = events.ErrLostTurn
		}
		return receipt, err
	})
	if err != nil || !in.Repeat {
		return err
	}
	return ask(func() (events.Receipt, error) { return pair[1-in.Lane%2].Submit(ctx, prompt) })
}

// stream reads every event, and after an error goes on from the last.
func (a *apiEdge) stream(ctx context.Context, s *client.Session, seen *atomic.Uint64) {
	v := a.Viewer("api stream", s.ID())
	_ = Retry(ctx, func() error {
		for e, err := range s.Stream(ctx, seen.Load()) {
			if err != nil {
				return err
			}
			v.Saw(e)
			seen.Store(e.Seq)
			if opened, ok := e.Body.(events.GateOpened); ok {
				a.answer(ctx, 0, s.ID(), opened.Gate, unentitled, events.Allow)
				a.answer(ctx, 0, s.ID(), opened.Gate, "apikim", events.Allow)
			}
		}
		return nil
	})
}

// follow may be resynced.
func (a *apiEdge) follow(ctx context.Context, s *client.Session, seen *atomic.Uint64) {
	var f *client.Follower
	if Retry(ctx, func() (err error) { f, err = s.Follow(ctx); return err }) != nil {
		return
	}
	defer f.Close()
	for v := a.Viewer("api follower", s.ID()); ; {
		seen.Store(f.State().Seq)
		var u client.Update
		if Retry(ctx, func() (err error) { u, err = f.Next(ctx); return err }) != nil {
			return
		}
		if u.Resync {
			v.Jumped()
			continue
		}
		v.Saw(u.Event)
		if opened, ok := u.Event.Body.(events.GateOpened); ok {
			a.answer(ctx, 1, s.ID(), opened.Gate, "apilee", events.Deny)
		}
	}
}

// answer claims the approver role for everyone: it is the actor that must know better.
func (a *apiEdge) answer(ctx context.Context, via int, session string, gate events.Gate, user string, verdict events.Verdict) {
	in, c := Input{Tag: gate.Tool.Command}, a.clients[via].As(events.Principal{User: user, Role: events.Approver, Via: "api"})
	command := events.Command{Kind: events.KindAnswer, InputID: user + gate.ID, Answer: &events.Answer{Gate: gate.ID, Verdict: verdict}}
	a.Answering(in, user, verdict)
	a.Go(func(context.Context) {
		_ = Retry(ctx, func() error {
			s, err := c.Session(ctx, session)
			if err != nil {
				return err
			}
			receipt, err := s.Control(ctx, command)
			switch {
			case receipt.Status != events.Terminal:
				return err
			case receipt.Outcome == events.Completed:
				a.Verdict(in, user, verdict)
			case receipt.Winner != nil && receipt.Winner.By != nil:
				a.Verdict(in, receipt.Winner.By.User, receipt.Winner.Verdict)
			}
			return nil
		})
	})
}

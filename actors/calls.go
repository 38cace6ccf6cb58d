package actors

import (
	"context"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

const (
	// maxCalls bounds a runner's calls that are reading or writing the store.
	maxCalls = 32
	// roomForDiff is what a remote runner may save beyond a turn's limit on output.
	roomForDiff = 32 << 20
	// leastSave is what a small blob counts as, since each also takes records of its own.
	leastSave = 4 << 10
)

// onCall answers a runner's call, now or later. The runner repeats a call after
// each attachment until it has a result.
func (s *session) onCall(r *runnerRef, call runner.Call) {
	answer := func(value any, err error) {
		result := runner.Result{Call: call.ID, Value: plain.JSON(value)}
		if err != nil {
			result = runner.Result{Call: call.ID, Error: events.ErrAgentFailed.Wrap(err)}
		}
		r.Send(runner.Order{Result: &result})
	}
	switch call.Method {
	case runner.Sync:
		s.afterCommit = append(s.afterCommit, func() { answer(nil, nil) })
	case runner.Steering:
		var prompts []events.Prompt
		if s.reauthoriseQueue() == nil { // otherwise they wait for the next call, or run as turns
			prompts = s.machine.Steering(s.now(), call.Count)
		}
		s.afterCommit = append(s.afterCommit, func() { answer(prompts, nil) })
	case runner.Withheld:
		answer(s.rules.Policy.Withholds(s.state(), call.Paths, call.Workspace), nil)
	case runner.OfferSteer:
		s.offerSteer(answer)
	case runner.OverBudget:
		s.answerOverBudget(answer)
	default:
		if err := s.chargeTurn(call); err != nil {
			answer(nil, err)
			return
		}
		s.callInBackground(s.storeCall(call), answer)
	}
}

// chargeTurn counts a remote runner's save against the running turn, or between turns against the last.
func (s *session) chargeTurn(call runner.Call) error {
	r := s.remote
	if r == nil || call.Method != runner.Save {
		return nil
	}
	if generation := s.state().Generation; generation != r.savedIn {
		r.savedIn = generation
		r.saved = 0
	}
	return s.chargeSave(&r.saved, call)
}

// chargeSave adds a save to the total of a turn or a job, unless that would pass the limit.
func (s *session) chargeSave(total *int, call runner.Call) error {
	size := max(len(call.Data), leastSave)
	if *total+size-roomForDiff > s.rules.MaxTurnOutput {
		return events.ErrTooLarge.With("a runner may store only %d bytes of files for one turn",
			s.rules.MaxTurnOutput+roomForDiff)
	}
	*total += size
	return nil
}

func (s *session) callInBackground(do func() (any, error), answer func(any, error)) {
	if s.calls.Add(1) > maxCalls {
		s.calls.Add(-1)
		answer(nil, events.ErrBusy.With("the runner has more than %d calls in flight", maxCalls))
		return
	}
	s.background.Go(func() {
		defer s.mailbox.poke() // a remote runner has not been read meanwhile
		defer s.calls.Add(-1)
		value, err := do()
		if s.ctx.Err() == nil { // otherwise the error is this owner's, and the next will answer
			answer(value, err)
		}
	})
}

// storeCall returns the work of a call, which touches nothing of the actor's.
func (s *session) storeCall(call runner.Call) func() (any, error) {
	store := s.owner.store
	session := s.at.Session
	switch {
	case call.Method == runner.History:
		latest := s.stored.Turn
		tip := s.state().Tip
		return func() (any, error) { return history(s.ctx, store, session, latest, tip, call.Count) }
	case call.Method == runner.Load && call.Blob != nil:
		return func() (any, error) { return store.Blob(s.ctx, session, *call.Blob) }
	case call.Method == runner.Save:
		return func() (any, error) {
			if err := s.noRoom(len(call.Data)); err != nil {
				return nil, err
			}
			return store.PutBlob(s.ctx, session, call.Data)
		}
	case call.Method == runner.FetchMCP && call.MCP != nil:
		refs := s.state().Settings.MCP
		return func() (any, error) { return s.mcp.fetch(s.ctx, store, session, refs, *call.MCP), nil }
	}
	return func() (any, error) {
		return nil, events.ErrInvalid.With("this owner does not know the call %q", events.Cut(string(call.Method), 64))
	}
}

// mcpServers holds, in memory only, the servers that clients have handed over in this epoch.
type mcpServers struct {
	mu    sync.Mutex
	known map[events.MCPRef]*events.MCPServer
}

// fetch returns the server behind one of the session's refs, asking its clients
// if need be, or nil. It forgets the servers that the session no longer has.
func (m *mcpServers) fetch(
	ctx context.Context, store *streams.Store, session string, refs []events.MCPRef, ref events.MCPRef,
) *events.MCPServer {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.known
	m.known = map[events.MCPRef]*events.MCPServer{}
	for _, kept := range refs {
		m.known[kept] = old[kept]
	}
	if known, allowed := m.known[ref]; known != nil || !allowed {
		return known
	}
	if server, ok := store.FetchMCP(ctx, session, ref); ok {
		m.known[ref] = &server
	}
	return m.known[ref]
}

// Package agenttest tests drivers: [Run] is the conformance suite that each of
// them passes, and [Host] stands in for a session in a driver's own tests.
package agenttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// patience bounds every wait. Only a failing test takes that long.
const patience = time.Minute

var errClosed = errors.New("the session has gone")

// Host is a strict [agents.Host] in memory: a breach of the contract fails the
// test. Methods that wait for the driver belong on the test's goroutine.
type Host struct {
	t testing.TB

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced at each change
	closed    bool
	state     events.State
	bodies    []events.Body
	last      events.Turn
	history   []events.Turn
	gates     []*Gate
	taken     int // gates that NextGate has returned
	allowAll  bool
	blobs     map[events.Blob][]byte
	steering  []events.Prompt
	afford    error
	syncErr   error
	block     func(events.Body) bool
	blocked   int // calls of Emit that wait
	wantsTurn bool
}

var _ agents.Host = (*Host)(nil)

// NewHost returns a host that closes when the test ends.
func NewHost(t testing.TB) *Host {
	h := &Host{t: t, changed: make(chan struct{}), blobs: map[events.Blob][]byte{}}
	t.Cleanup(h.Close)
	return h
}

// Close makes the session go: Emit fails and open gates are withdrawn.
func (h *Host) Close() {
	defer h.lock()()
	h.closed = true
	h.withdrawAll("the session has gone")
}

// lock takes mu. The function that it returns wakes waiters and gives mu back.
func (h *Host) lock() (unlock func()) {
	h.mu.Lock()
	return func() {
		close(h.changed)
		h.changed = make(chan struct{})
		h.mu.Unlock()
	}
}

// until waits for cond, which it calls with mu held. The caller holds mu.
func (h *Host) until(ctx context.Context, cond func() bool) error {
	for !cond() {
		if err := ctx.Err(); err != nil {
			return err
		}
		changed := h.changed
		h.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
	return nil
}

// await is until for the test's goroutine.
func (h *Host) await(what string, cond func() bool) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.until(ctx, cond) != nil {
		h.t.Fatalf("gave up waiting for %s; the last bodies were %.200v", what, h.bodies[max(len(h.bodies)-5, 0):])
	}
}

func (h *Host) apply(body events.Body) {
	h.state.Apply(events.Event{Seq: h.state.Seq + 1, Epoch: 1, Body: body})
}

func (h *Host) breach(format string, args ...any) error {
	err := fmt.Errorf("the driver "+format, args...)
	if !h.closed {
		h.t.Error(err)
	}
	return err
}

// Emit implements [agents.Host].
func (h *Host) Emit(body events.Body) error {
	unlock := h.lock()
	h.blocked++
	free := func() bool { return h.closed || h.block == nil || !h.block(body) }
	if !free() {
		unlock()
		unlock = h.lock()
		_ = h.until(context.Background(), free)
	}
	defer unlock()
	h.blocked--
	if h.closed {
		return errClosed
	}
	if fault := h.fault(body); fault != "" {
		return h.breach("emitted a %T %s", body, fault)
	}
	h.bodies = append(h.bodies, body)
	h.apply(body)
	return nil
}

func (h *Host) fault(body events.Body) string {
	switch b := body.(type) {
	case events.Chunk:
		switch {
		case !slices.Contains([]events.PartKind{events.PartText, events.PartThought, events.PartTool, events.PartMemo}, b.Kind):
			return fmt.Sprintf("of kind %q", b.Kind)
		case b.Kind == events.PartTool && b.ID == "":
			return "that names no tool call"
		case !utf8.ValidString(b.Text):
			return "that is not UTF-8"
		}
	case events.ToolUpdated:
		if b.Tool.ID == "" || b.Tool.Whole != nil {
			return "that has no id or is abridged"
		}
	case events.ImageShown:
		if _, ok := h.blobs[b.Image.Blob]; !ok {
			return "whose image was not saved"
		}
	case events.TextReplaced, events.PlanUpdated, events.UsageAdded, events.TitleSuggested, events.ContextCompressed,
		events.AgentAttached, events.AgentDescribed, events.BackgroundChanged, events.Notice,
		events.PlanningChanged, events.TurnSteered, events.SteerDeclined:
	default:
		return "that only the actor may write"
	}
	return ""
}

// Sync implements [agents.Host]. It waits while an Emit is blocked.
func (h *Host) Sync(ctx context.Context) error {
	defer h.lock()()
	if err := h.until(ctx, func() bool { return h.blocked == 0 }); err != nil || !h.closed {
		return cmp.Or(err, h.syncErr)
	}
	return errClosed
}

// FailSync sets what Sync returns.
func (h *Host) FailSync(err error) {
	defer h.lock()()
	h.syncErr = err
}

// Block makes Emit wait with each body that match accepts, until release is
// called. A nil match accepts all. It must not call the host.
func (h *Host) Block(match func(events.Body) bool) (release func()) {
	defer h.lock()()
	h.block = match
	if match == nil {
		h.block = func(events.Body) bool { return true }
	}
	return func() {
		defer h.lock()()
		h.block = nil
	}
}

// AwaitBlocked returns once a call of Emit is waiting.
func (h *Host) AwaitBlocked() {
	h.t.Helper()
	h.await("a blocked Emit", func() bool { return h.blocked > 0 })
}

// Bodies returns everything that was emitted, in order, in turns or not.
func (h *Host) Bodies() []events.Body {
	defer h.lock()()
	return slices.Clone(h.bodies)
}

// Emitted returns the bodies of one type.
func Emitted[T events.Body](h *Host) []T {
	var found []T
	for _, body := range h.Bodies() {
		if b, ok := body.(T); ok {
			found = append(found, b)
		}
	}
	return found
}

// AwaitBody returns the first body of type T, waiting for it if need be.
func AwaitBody[T events.Body](h *Host) (first T) {
	h.t.Helper()
	h.await(events.TypeOf(first), func() bool {
		return slices.ContainsFunc(h.bodies, func(body events.Body) (ok bool) {
			first, ok = body.(T)
			return ok
		})
	})
	return first
}

// Handle is that of the last [events.AgentAttached].
func (h *Host) Handle() string {
	defer h.lock()()
	return h.state.Handle
}

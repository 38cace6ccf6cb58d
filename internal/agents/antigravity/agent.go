package antigravity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/agents/transcript"
)

const (
	primingBytes = 256 << 10
	haltTimeout  = 4 * time.Second
)

var errClosed = errors.New("agy was closed")

type agent struct {
	// Fixed once Start returns.
	*driver
	host    agents.Host
	rpc     *client
	process *proc.Process // nil for an agy that is not ours
	cascade string
	life    context.Context // ends at Close
	end     context.CancelFunc

	// Run's own.
	attached bool     // the conversation has the session's context
	reasons  []string // for denials; agy has no confirmed way to take one with a verdict

	// mu is held from a send until agy is known to have it, and through a halt,
	// so that Close leaves no turn running.
	mu     sync.Mutex
	busy   bool
	folder string // of attachments
}

func (a *agent) Close() (err error) {
	a.end()
	if a.process != nil {
		err = a.process.Kill()
	} else {
		a.settle(true)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rpc != nil {
		a.rpc.close()
	}
	return errors.Join(err, os.RemoveAll(a.folder))
}

func (a *agent) Run(ctx context.Context, turn agents.Turn) (err error) {
	var died <-chan struct{}
	if a.process != nil {
		died = a.process.Done()
	}
	select {
	case <-a.life.Done():
		return agents.ErrGone
	case <-died:
		return agents.ErrGone
	default:
	}
	if turn.Kind == events.KindCompress {
		return events.ErrUnsupported.With("agy shortens its context by itself")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-a.life.Done():
			cancel(errClosed)
		case <-died:
			cancel(exited(a.process))
		case <-ctx.Done():
		}
	}()

	err = a.converse(ctx, turn)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	a.settle(err != nil)
	return err
}

func (a *agent) converse(ctx context.Context, asked agents.Turn) error {
	before, err := a.rpc.steps(ctx, a.cascade)
	if err != nil {
		return err
	}
	model, err := a.chooseModel(ctx, cmp.Or(asked.Options["model"], a.Model), before)
	if err != nil {
		return err
	}
	var retold string
	if !a.attached {
		history, err := a.host.History(ctx, primingBytes)
		if err != nil {
			return err
		}
		retold = transcript.Of(history)
	}
	text, err := a.compose(ctx, asked.Prompt)
	if err != nil {
		return err
	}
	t := a.newTurn(before)
	// agy has no idempotency key, so a send whose reply was lost is never
	// repeated. The steps will show whether it arrived.
	t.doubt = a.send(ctx, retold+text, model)
	if refused(t.doubt) {
		return t.doubt
	}
	t.primed = retold != ""
	a.reasons = nil
	return t.follow(ctx)
}

func (a *agent) send(ctx context.Context, text, model string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := cmp.Or(ctx.Err(), a.life.Err()); err != nil {
		return err
	}
	a.busy = true
	return a.rpc.call(ctx, "SendUserCascadeMessage", object{
		"cascadeId": a.cascade, "items": []object{{"text": text}},
		"cascadeConfig": object{"plannerConfig": object{"planModel": model}},
	}, nil)
}

// compose names attachments by path, which is the only way that agy takes them.
func (a *agent) compose(ctx context.Context, prompt events.Prompt) (string, error) {
	lines := slices.Clone(a.reasons)
	for _, file := range prompt.Attachments {
		data, err := a.host.Load(ctx, file.Blob)
		var path string
		if err == nil {
			path, err = a.save(file, data)
		}
		if err != nil {
			return "", fmt.Errorf("cannot give agy the attachment %q: %w", file.Name, err)
		}
		lines = append(lines, fmt.Sprintf("Attached file %q: %s", file.Name, path))
	}
	return strings.Join(append(lines, prompt.Text), "\n"), nil
}

func (a *agent) save(file events.Attachment, data []byte) (path string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life.Err() != nil {
		return "", errClosed
	}
	if err := a.makeFolder(); err != nil {
		return "", err
	}
	extension := filepath.Ext(file.Name)
	if len(extension) > 12 || strings.Trim(strings.ToLower(extension), ".abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		extension = ""
	}
	path = filepath.Join(a.folder, events.Digest(data)[:16]+extension)
	return path, os.WriteFile(path, data, 0o600)
}

func (a *agent) makeFolder() (err error) {
	if a.folder == "" {
		a.folder, err = os.MkdirTemp("", "belay-agy-")
	}
	return err
}

// settle ends a turn, by force if it did not end by itself.
func (a *agent) settle(force bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.busy && force {
		a.halt()
	}
	a.busy = false
}

// halt denies every gate and then cancels, because a cancel alone leaves a gate
// waiting. A denial may bring on another gate, so it looks again. It does what
// it can: whoever next resumes the conversation halts it too.
func (a *agent) halt() {
	ctx, cancel := context.WithTimeout(context.Background(), haltTimeout)
	defer cancel()
	for round := range maxRounds {
		cascades := []string{a.cascade}
		family, _ := a.rpc.family(ctx, a.cascade)
		for id, s := range family {
			if id != a.cascade && s.running() {
				cascades = append(cascades, id)
			}
		}
		denied := false
		for _, id := range cascades {
			steps, _ := a.rpc.steps(ctx, id)
			for _, s := range steps {
				if s.waiting() {
					denied = true
					_ = a.rpc.answer(ctx, s.at, s.respond(events.Answer{}))
				}
			}
			_ = a.rpc.call(ctx, "CancelCascadeSteps", object{"cascadeId": id}, nil)
		}
		if round > 0 && !denied {
			return
		}
	}
}

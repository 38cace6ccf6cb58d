package decide

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Kim creates the session and shares it with all but Eve.
var roles = map[string]events.Role{
	"admin": events.Admin, "kim": events.Approver, "lee": events.Approver, "eve": events.Approver,
	"dan": events.Driver, "vic": events.Viewer,
}

func principal(user string) events.Principal { return events.Principal{User: user, Role: roles[user]} }

// world stands in for the actor, with slices for streams. Whatever survives a
// crash has been through its stored form.
type world struct {
	t      failer
	now    time.Time
	rules  Rules
	onLost events.OnLost
	full   bool
	// resumable says that the agent can carry a turn on from the log.
	resumable bool
	demoted   map[string]events.Role

	runner  *fakeRunner
	runners int

	inbox  []events.Command
	cursor int         // as stored
	frames FrameCursor // as stored
	log    []events.Commit
	blobs  map[events.Blob][]byte
	folded *events.State // of the log
	index  map[string]events.Receipt

	m    *Machine
	read int // commands given to m
}

func newWorld(t failer) *world {
	return &world{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), folded: &events.State{ID: "s"},
		blobs: map[events.Blob][]byte{}, index: map[string]events.Receipt{}, demoted: map[string]events.Role{},
		rules: Rules{
			Policy: policy.Policy{Home: "/home/u", TempDir: "/tmp"}, Guarded: map[string][]string{"a": {"large"}},
			MaxQueue: 256, MaxTurnOutput: 8 << 20, GateTimeout: time.Hour, GrantDuration: 30 * time.Minute, Silence: 10 * time.Minute,
		},
	}
}

// claim throws away the machine and all that it had not stored. With adopt, the
// runner is still there, and is read again from where the log stands.
func (w *world) claim(adopt bool) {
	var state events.State // as from a snapshot
	if err := json.Unmarshal([]byte(asJSON(w.folded)), &state); err != nil {
		w.t.Fatalf("%v", err)
	}
	w.read = w.cursor
	w.m = New(&state, fmt.Sprint("owner", state.Epoch+1), &w.rules)
	if state.Seq == 0 {
		w.m.Create(w.now, events.SessionCreated{
			Spec:     events.Spec{Pool: "p", Agent: "a", Creator: principal("kim"), OnLost: w.onLost},
			Settings: events.Settings{Revision: 1, Mode: events.ModeDefault, Workspace: "/w", Members: []string{"dan", "lee", "vic"}},
		})
		return
	}
	w.m.Claim(w.now, w.frames, state.Gates)
	if adopt && w.runner != nil && w.runner.id == w.frames.Runner {
		w.runner.read = int(w.frames.Frame)
		return
	}
	w.loseRunner()
}

func (w *world) loseRunner() {
	w.runner = nil
	w.m.StopTasks(w.now, "its runner died")
	w.m.UseRunner("")
	switch {
	case w.resumable && w.m.CanResume():
		w.newRunner()
		w.m.Resume(w.now, w.runner.id)
		w.runner.begin(w.m.State.Generation)
	case w.m.State.Running():
		w.m.Lose(w.now, "The runner died.", w.turnFacts())
	default:
		w.m.ResolveLost(w.now, w.turnFacts())
	}
}

func (w *world) noRoom() error {
	if w.full {
		return events.ErrStoreFull
	}
	return nil
}

func (w *world) turnFacts() TurnFacts {
	f := TurnFacts{NoRoom: w.full}
	if turn := w.m.State.Turn; turn != nil {
		for _, data := range w.m.out.Blobs {
			w.blobs[events.BlobOf(data)] = data
		}
		f.Prompt, _ = events.Expand(turn.Admission.Prompt, w.load)
	}
	return f
}

func (w *world) load(b events.Blob) ([]byte, error) {
	if data, ok := w.blobs[b]; ok {
		return data, nil
	}
	return nil, errors.New("the log names a blob that was not stored first")
}

// role is the one that a user has now.
func (w *world) role(user string) events.Role { return cmp.Or(w.demoted[user], roles[user]) }

func (w *world) send(c events.Command) {
	c.Hash = c.ContentHash()
	w.inbox = append(w.inbox, c)
}

// readOne decides the next command of the inbox.
func (w *world) readOne() {
	c := w.inbox[w.read]
	f := Facts{Role: w.role(c.By.User), Turn: w.turnFacts()}
	id := events.AdmissionID("s", c.InputID)
	for _, r := range append(slices.Clone(w.m.Evicted()), w.index[id]) {
		if r.Admission == id {
			f.Evicted = &r
		}
	}
	if c.Change != nil {
		f.Workspace = c.Change.Workspace
	}
	f.Context = w.context()
	w.read++
	w.m.Command(w.now, c, f)
}

// context is the stored turns of the agent's context, newest first.
func (w *world) context() (turns []events.Turn) {
	tip := w.m.State.Tip
	for _, commit := range slices.Backward(w.log) {
		for _, e := range slices.Backward(commit.Events) {
			if turn, ok := e.Turn(); ok && turn.Generation == tip {
				turns, tip = append(turns, turn), turn.Parent
			}
		}
	}
	return turns
}

// store appends the first n commits of an output. If that is all of them, it
// checks that the log folds to just what the machine believes.
func (w *world) store(out Output, n int) {
	w.t.Helper()
	for _, data := range out.Blobs {
		w.blobs[events.BlobOf(data)] = data
	}
	for _, batch := range out.Commits[:n] {
		c := w.m.Commit(batch)
		data := c.Encode()
		stored, err := events.DecodeCommit(data)
		if err != nil || len(data) >= events.MaxCommit {
			w.t.Fatalf("a commit of %d bytes: %v", len(data), err)
		}
		evicted, err := w.folded.Fold(stored)
		if err != nil {
			w.t.Fatalf("%v", err)
		}
		for _, r := range evicted {
			w.index[r.Admission] = r
		}
		w.log = append(w.log, stored)
		w.m.State.Seal(c)
		w.frames = batch.Frames
	}
	if n < len(out.Commits) || n == 0 {
		return
	}
	w.cursor = w.read
	if ahead, stored := asJSON(w.m.State), asJSON(w.folded); ahead != stored {
		w.t.Fatalf("the machine's state is not the log's:\n%.3000s\n%.3000s", ahead, stored)
	}
}

func asJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

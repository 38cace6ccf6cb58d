package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// Each lane has a git repository, and each turn adds its tag to the file notes there.
// Half of the turns are then undone with their files, and some of those redone.
func init() {
	Join(Edge{Name: "rewind", Unreleased: true, HostsOnly: true, Pace: 1, Script: addNote, Start: startRewind})
}

func addNote(in *Input, _ *rand.Rand) {
	in.Text = fmt.Sprintf("[run] echo %s | tee -a notes", in.Tag)
	in.Asks = true
	in.reply = in.Tag + "\n"
}

type rewindLane struct {
	*Run
	session *client.Session
	folder  string
	sent    int
}

func startRewind(r *Run) Sender {
	var lanes []*rewindLane
	for lane := range 2 * r.plan.lanes {
		l := &rewindLane{Run: r, folder: r.T.TempDir()}
		harness.Repository(r.T, l.folder, "touch notes")
		var err error
		l.session, err = r.open(harness.Context(r.T), events.Spec{Name: fmt.Sprint("rewind-", lane), Workspace: l.folder})
		harness.Must(r.T, err)
		r.Go(func(ctx context.Context) { r.approve(ctx, l.session, events.Operator) })
		r.Finally(l.reportNotes)
		lanes = append(lanes, l)
	}
	return func(ctx context.Context, in Input) error { return lanes[in.Lane].send(ctx, in) }
}

func (l *rewindLane) send(ctx context.Context, in Input) error {
	l.sent++
	receipt, err := l.prompt(ctx, l.session, in)
	if err != nil || receipt.Outcome != events.Completed || l.sent%2 == 0 {
		return err
	}
	undo := events.Command{Kind: events.KindUndo, InputID: "undo" + in.Tag, Count: 1, Files: true}
	undone, err := l.control(ctx, undo, receipt.Generation)
	if undone && l.sent%3 == 0 {
		_, err = l.control(ctx, events.Command{Kind: events.KindRedo, InputID: "redo" + in.Tag}, receipt.Generation)
	}
	return err
}

// control sends a command until it is decided. A refusal is an ending too, and then no file may have changed.
func (l *rewindLane) control(ctx context.Context, c events.Command, generation uint64) (done bool, err error) {
	c.Generation = generation
	err = Retry(ctx, func() error {
		receipt, err := l.session.Control(ctx, c)
		if receipt.Status != events.Terminal {
			return fmt.Errorf("%s is not decided: %w", c.InputID, err)
		}
		done = receipt.Outcome == events.Completed
		if !done {
			l.T.Logf("%s was refused: %v", c.InputID, err)
		}
		return nil
	})
	return done, err
}

func (l *rewindLane) reportNotes(context.Context) error {
	notes, err := os.ReadFile(filepath.Join(l.folder, "notes"))
	l.said.mu.Lock()
	defer l.said.mu.Unlock()
	l.said.notes[l.session.ID()] = strings.Fields(string(notes))
	return err
}

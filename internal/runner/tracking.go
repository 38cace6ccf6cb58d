package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/internal/runner/workspace"
)

// recordTimeout bounds what recording can add to either end of a turn.
const recordTimeout = 2 * time.Minute

var errSlowRecord = fmt.Errorf("it took more than %s; the next turn goes on from there", recordTimeout)

// FileSettings are the operator's settings for workspaces. The zero value tracks none.
type FileSettings struct {
	// Track records the workspaces that are in a git repository, and with Always the others too.
	Track  bool        `json:"track,omitempty"`
	Always bool        `json:"always,omitempty"`
	Store  trees.Store `json:"store,omitzero"`
	// Sensitive and Home are as in [policy.Policy].
	Sensitive []string `json:"sensitive,omitempty"`
	Home      string   `json:"home,omitempty"`

	Git workspace.Options `json:"git,omitzero"`
	// Setup is a program to run in each new worktree, and its arguments.
	Setup []string `json:"setup,omitempty"`
	// Listed says whether files may be changed in a folder, given by its real path. Only a [Guard] sets it.
	Listed func(dir string) bool `json:"-"`
}

// open returns nil if the workspace is not tracked. Outside a repository that takes no process.
func (s FileSettings) open(ctx context.Context, dir string) (*trees.Folder, error) {
	if !s.Track {
		return nil, nil
	}
	folder, err := s.Store.Open(ctx, dir, s.Always)
	if folder != nil {
		folder.Listed = s.Listed
	}
	return folder, err
}

// recording follows the files through one turn. A failure is a notice, and never fails the turn.
type recording struct {
	settings FileSettings
	session  string
	folder   *trees.Folder
	visit    *trees.Visit
	changes  events.Changes
}

// newRecording returns nil if the workspace is not tracked.
func newRecording(ctx context.Context, settings FileSettings, session, dir string) (*recording, error) {
	folder, err := settings.open(ctx, dir)
	if folder == nil {
		return nil, err
	}
	visit, err := folder.Enter(ctx, session)
	if err != nil {
		return nil, err
	}
	changes := events.Changes{Root: folder.Root, Workspace: dir}
	return &recording{settings: settings, session: session, folder: folder, visit: visit, changes: changes}, nil
}

// resumeRecording takes up one that another runner began.
func resumeRecording(
	ctx context.Context, settings FileSettings, session string, begun events.Changes,
) (*recording, error) {
	rec, err := newRecording(ctx, settings, session, begun.Workspace)
	if rec == nil {
		return nil, err
	}
	if rec.folder.Root != begun.Root {
		rec.visit.Leave()
		return nil, errors.New("the workspace is no longer in the same repository")
	}
	rec.changes.Before = begun.Before
	rec.changes.Shared = begun.Shared
	rec.changes.Late = begun.Late
	return rec, nil
}

// beginRecording comes before the agent is given a turn. It returns nil if there is nothing to follow.
func (r *Runner) beginRecording(ctx context.Context, order Start) (rec *recording) {
	if !order.Files.Track {
		return nil
	}
	limited, cancel := context.WithTimeoutCause(ctx, recordTimeout, errSlowRecord)
	defer cancel()
	var err error
	switch resume := order.Resume; {
	case resume != nil && resume.Turn.Changes != nil:
		rec, err = resumeRecording(limited, order.Files, r.cfg.Session, *resume.Turn.Changes)
	case resume != nil && slices.ContainsFunc(resume.Turn.Parts, agentsCall):
		// A tree from now would miss what the turn has done so far.
	default:
		rec, err = r.recordBefore(limited, order)
	}
	if err != nil && ctx.Err() == nil {
		r.emitOwn(notRecorded(err))
	}
	return rec
}

func agentsCall(p events.Part) bool { return p.Tool != nil && p.ID != setupCall }

func (r *Runner) recordBefore(ctx context.Context, order Start) (*recording, error) {
	rec, err := newRecording(ctx, order.Files, r.cfg.Session, order.Workspace)
	if rec == nil {
		return nil, err
	}
	rec.changes.Before, err = rec.folder.Begin(ctx, rec.session)
	if err != nil {
		rec.visit.Leave()
		return nil, err
	}
	r.emitOwn(events.TreeRecorded{Changes: rec.changes})
	return rec, nil
}

type saveFunc = func(ctx context.Context, data []byte) (events.Blob, error)

// end comes once the agent has ended its turn, or is dead. It has save store the
// diff as a blob, and returns what the log should get. It does nothing if rec is nil.
func (rec *recording) end(ctx context.Context, save saveFunc) (bodies []events.Body) {
	if rec == nil {
		return nil
	}
	diff, dropped, err := rec.compare(ctx)
	if ctx.Err() != nil {
		rec.visit.Abandon()
		return nil
	}
	if rec.visit.Leave() {
		rec.changes.Shared = true
	}
	if err != nil {
		return []events.Body{notRecorded(err)}
	}
	if dropped > 0 {
		text := "The oldest records of this repository's files were dropped to stay within owner.trees_limit. " +
			"Those turns keep their diffs, and their files can no longer be rewound."
		bodies = append(bodies, events.Notice{Code: "trees_dropped", Text: text})
	}
	if len(diff.Files) > 0 {
		if err := rec.store(ctx, diff, save); err != nil {
			text := fmt.Sprintf("This turn's diff could not be stored: %v.", err)
			bodies = append(bodies, events.Notice{Code: "diff_not_stored", Text: text})
		}
	}
	return append(bodies, events.TreeRecorded{Changes: rec.changes})
}

func (rec *recording) compare(ctx context.Context) (diff trees.Diff, dropped int, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, recordTimeout, errSlowRecord)
	defer cancel()
	c := &rec.changes
	step, dropped, err := rec.folder.End(ctx, rec.session, c.Before)
	if err != nil {
		return diff, 0, err
	}
	c.Before = step.Before
	c.After = step.After
	c.Head = rec.folder.Head(ctx)
	guard := policy.Policy{Sensitive: rec.settings.Sensitive, Home: rec.settings.Home}
	diff, err = rec.folder.Diff(ctx, step, func(path string) bool {
		return guard.Hides(filepath.Join(c.Root, filepath.FromSlash(path)), c.Workspace)
	})
	return diff, dropped, err
}

func (rec *recording) store(ctx context.Context, diff trees.Diff, save saveFunc) error {
	set := diff.Set()
	rec.changes.Stat = set.Stat().Brief()
	data, err := set.Encode()
	if err != nil {
		return err
	}
	blob, err := save(ctx, data)
	if err == nil {
		rec.changes.Diff = &blob
	}
	return err
}

func notRecorded(err error) events.Notice {
	return events.Notice{
		Code: "changes_not_recorded",
		Text: fmt.Sprintf("This turn's changes to files are not recorded: %v.", err),
	}
}

// emitOwn sends events that are the runner's and not its agent's.
func (r *Runner) emitOwn(bodies ...events.Body) {
	if len(bodies) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, body := range bodies {
		if r.ctx.Err() == nil {
			event := events.NewEvent(0, 0, time.Time{}, body)
			_ = r.push(Frame{Emit: &event}) // it is far below the limit
		}
	}
}

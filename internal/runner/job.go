package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/attached"
	"github.com/belay/belay/internal/changeset"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/internal/runner/workspace"
)

const (
	jobTimeout = 10 * time.Minute
	// maxLeft bounds the files that a job names as left.
	maxLeft = 10
)

// Job is work on a session's files between its turns. Each is safe to repeat after a crash.
type Job struct {
	Kind      JobKind          `json:"kind"`
	Files     FileSettings     `json:"files,omitzero"`
	Workspace string           `json:"workspace,omitempty"`
	Worktree  *events.Worktree `json:"worktree,omitempty"`

	Steps   []trees.Step       `json:"steps,omitempty"`
	Changes *events.Changes    `json:"changes,omitempty"`
	Commit  *workspace.Commit  `json:"commit,omitempty"`
	Request *workspace.Request `json:"request,omitempty"`
	Parent  string             `json:"parent,omitempty"`

	OwnFolder bool     `json:"own_folder,omitempty"`
	Folders   []string `json:"folders,omitempty"`
	Agent     string   `json:"agent,omitempty"`
	Handles   []string `json:"handles,omitempty"`
	// Driver is Agent's. Only a [Guard] sets it.
	Driver agents.Driver `json:"-"`
}

// JobKind says what a job is.
type JobKind string

// The jobs, each with what it reads of a [Job] and sets in a [Done].
const (
	// PlanRewind works out how to take Steps back, given newest first, and changes no file. It sets Rewind.
	PlanRewind JobKind = "plan_rewind"
	// ApplyRewind carries out the one of Steps. It sets Rewind.Left.
	ApplyRewind JobKind = "apply_rewind"
	// RecordLost completes the Changes of a turn whose runner has gone. It sets Events.
	RecordLost JobKind = "record_lost"
	// CommitWork makes Commit, of all the Worktree if there is one. It sets Commit.
	CommitWork JobKind = "commit"
	// MergeWork merges the Worktree's branch. It sets Commit.
	MergeWork JobKind = "merge"
	// Furnish gives a new session the trees of its Parent, if any, and a worktree if there
	// is a Request, with the files after Changes if there are any. It sets Added.
	Furnish JobKind = "furnish"
	// Clear removes a deleted session's trees, its attachments in Folders, and its Worktree if
	// there is one. It sets Kept.
	Clear JobKind = "clear"
	// Locate sets Workspace to the one that a [Guard] has made of the job's. With OwnFolder, it
	// makes the session a folder there, and sets Added.Workspace.
	Locate JobKind = "locate"
	// Forget has Agent, started in Workspace, delete its own sessions that Handles name.
	Forget JobKind = "forget"
)

// Done is how a job ended.
type Done struct {
	Error  *events.Error       `json:"error,omitempty"`
	Rewind events.Rewind       `json:"rewind,omitzero"`
	Events []events.Event      `json:"events,omitempty"`
	Commit events.GitCommitted `json:"commit,omitzero"`
	// Added has no Workspace if no worktree was made.
	Added workspace.Added `json:"added,omitzero"`
	// Kept says why the worktree was not removed.
	Kept      string `json:"kept,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

func (r *Runner) startJob(job Job) {
	if r.hasJob {
		return
	}
	r.hasJob = true
	r.work.Go(func() {
		ctx, cancel := context.WithTimeoutCause(r.ctx, jobTimeout, fmt.Errorf("it took more than %s", jobTimeout))
		defer cancel()
		done, err := r.runJob(ctx, job)
		if conflict, ok := errors.AsType[*trees.Conflict](err); ok {
			err = events.ErrFilesConflict.With("nothing was changed, because of these files (%v)", conflict)
		}
		if err != nil {
			done.Error = events.ErrWorkspace.Wrap(err)
			done.Error.Message = events.Cut(done.Error.Message, maxReason/2)
		}

		r.mu.Lock()
		defer r.mu.Unlock()
		r.jobDone = encodeMessage(Frame{Done: &done})
		if r.conn != nil && r.ctx.Err() == nil {
			r.conn.write(r.jobDone)
			r.flush()
		}
	})
}

func (r *Runner) runJob(ctx context.Context, job Job) (done Done, err error) {
	if guard := r.cfg.Guard; guard != nil {
		if err := guard.Job(&job); err != nil {
			return done, err
		}
	}
	session := r.cfg.Session
	git := job.Files.Git
	switch {
	case job.Kind == Locate:
		done.Workspace = job.Workspace
		if job.OwnFolder {
			done.Added.Workspace, err = workspace.AddFolder(job.Workspace, session)
		}
	case job.Kind == Forget:
		err = job.forget(ctx)
	case job.Kind == PlanRewind:
		done.Rewind, err = job.plan(ctx, session)
	case job.Kind == ApplyRewind && len(job.Steps) == 1:
		done.Rewind.Left, err = job.apply(ctx, session)
	case job.Kind == RecordLost && job.Changes != nil:
		done.Events = job.recordLost(ctx, session, r.save)
	case job.Kind == CommitWork && job.Commit != nil && job.Worktree != nil:
		done.Commit, err = git.CommitAll(ctx, job.Worktree.Path, *job.Commit)
	case job.Kind == CommitWork && job.Commit != nil:
		done.Commit, err = git.CommitPaths(ctx, job.Workspace, *job.Commit)
	case job.Kind == MergeWork && job.Commit != nil && job.Worktree != nil:
		done.Commit, err = job.merge(ctx, session)
	case job.Kind == Furnish:
		done.Added, err = job.furnish(ctx, session)
	case job.Kind == Clear:
		done.Kept, err = job.clear(ctx, session)
	default:
		err = events.ErrUnsupported.With("this runner cannot do the job %q", events.Cut(string(job.Kind), 64))
	}
	return done, err
}

func (job Job) clear(ctx context.Context, session string) (kept string, err error) {
	var left error
	for _, dir := range job.Folders {
		left = errors.Join(left, attached.Remove(dir, session))
	}
	if job.Worktree != nil {
		kept, err = job.Files.Git.RemoveWorktree(ctx, *job.Worktree)
	}
	return kept, errors.Join(left, err, job.Files.Store.Remove(ctx, session))
}

func (job Job) forget(ctx context.Context) error {
	if job.Driver == nil {
		return events.ErrUnknownAgent.With("the runner no longer has the agent %q", events.Cut(job.Agent, 64))
	}
	store, keepsSessions := job.Driver.(agents.SessionStore)
	if !keepsSessions {
		return nil
	}
	var ids []string
	for _, handle := range job.Handles {
		ids = append(ids, store.SessionID(handle))
	}
	return store.DeleteSessions(ctx, job.Workspace, slices.Compact(slices.Sorted(slices.Values(ids))))
}

// folder opens a workspace that must be tracked.
func (job Job) folder(ctx context.Context, dir string) (*trees.Folder, error) {
	folder, err := job.Files.open(ctx, dir)
	if folder == nil && err == nil {
		err = events.ErrUnsupported.With("the files in %s are not tracked; see owner.track_changes", dir)
	}
	return folder, err
}

func (job Job) plan(ctx context.Context, session string) (events.Rewind, error) {
	folder, err := job.folder(ctx, job.Workspace)
	if err != nil {
		return events.Rewind{}, err
	}
	plan, err := folder.Plan(ctx, session, job.Steps)
	return events.Rewind{Before: plan.Before, After: plan.After, Count: plan.Count}, err
}

func (job Job) apply(ctx context.Context, session string) (left []string, _ error) {
	folder, err := job.folder(ctx, job.Workspace)
	if err != nil {
		return nil, err
	}
	// Another session's turn there must not pass for the author of this.
	visit, err := folder.Enter(ctx, session)
	if err != nil {
		return nil, err
	}
	defer visit.Leave()
	left, err = folder.Apply(ctx, session, job.Steps[0])
	return someQuoted(left), err
}

func someQuoted(paths []string) (quoted []string) {
	for _, path := range paths[:min(len(paths), maxLeft)] {
		quoted = append(quoted, events.Cut(changeset.Quote(path), 256))
	}
	return quoted
}

func (job Job) recordLost(ctx context.Context, session string, save saveFunc) (all []events.Event) {
	rec, err := resumeRecording(ctx, job.Files, session, *job.Changes)
	bodies := rec.end(ctx, save)
	if err != nil {
		bodies = append(bodies, notRecorded(err))
	}
	for _, body := range bodies {
		all = append(all, events.NewEvent(0, 0, time.Time{}, body))
	}
	return all
}

func (job Job) merge(ctx context.Context, session string) (events.GitCommitted, error) {
	// As for a rewind, but a merge needs no trees, and so goes ahead without them.
	if folder, _ := job.Files.open(ctx, job.Worktree.Repo); folder != nil {
		if visit, err := folder.Enter(ctx, session); err == nil {
			defer visit.Leave()
		}
	}
	return job.Files.Git.Merge(ctx, *job.Worktree, *job.Commit)
}

func (job Job) furnish(ctx context.Context, session string) (added workspace.Added, err error) {
	note := func(code, format string, args ...any) {
		added.Notices = append(added.Notices, events.Notice{
			Code: "worktree_" + code,
			Text: fmt.Sprintf(format, args...),
		})
	}
	if job.Request != nil {
		added, err = job.Files.Git.AddWorktree(ctx, *job.Request)
	}
	if errors.Is(err, workspace.ErrNoRepository) {
		note("none", "%s is not in a git repository, so the session has no worktree, "+
			"and works on the files that are there now.", job.Request.Dir)
	} else if err != nil {
		return added, err
	}
	if job.Parent != "" {
		if err := job.Files.Store.Share(ctx, job.Parent, session); err != nil {
			note("trees", "The files of the turns before the fork cannot be rewound here: %.500v.", err)
		}
	}
	if job.Changes == nil || added.Workspace == "" {
		return added, nil
	}

	var left []string
	folder, err := job.folder(ctx, added.Workspace)
	if err == nil {
		left, err = folder.Reset(ctx, session, job.Changes.After)
	}
	if err != nil {
		_, _ = job.Files.Git.RemoveWorktree(ctx, added.Worktree) // the first error is the one to tell
		return added, fmt.Errorf("the fork cannot have that turn's files: %w", err)
	}
	if len(left) > 0 {
		note("files", "Some files were too large to keep, and are not as they were at that turn: %q.", someQuoted(left))
	}
	return added, nil
}

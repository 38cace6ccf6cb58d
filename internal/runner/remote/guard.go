package remote

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/changeset"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/internal/runner/workspace"
)

// guard is the [runner.Guard] of one session. An honest owner has checked most of
// this already, from the offer. It is checked again because the machine is not the owner's.
type guard struct {
	cfg *Config
	// user is the identity of the runner's own. agent is empty for a job's runner.
	user, session, agent string
}

func (g guard) Start(order *runner.Start) (err error) {
	allow := g.cfg.Offer.Allow
	who := order.By.Identity()
	admitted := who == g.user || slices.Contains(allow, who) || slices.Contains(allow, events.Everyone)
	switch {
	case !admitted:
		return events.ErrForbidden.With("the runner's file does not list %q in allow under [runner]", who)
	case g.agent == "" || order.Resume != nil:
		return events.ErrUnsupported.With("this runner was not started for that turn")
	case len(order.MCP) > 0:
		return events.ErrUnsupported.With("a runner takes no MCP servers from the server")
	}
	order.Files = g.files(order.Files)
	order.Workspace, err = g.folder(order.Workspace)
	if err != nil {
		return err
	}
	if err := g.checkWorktree(order.Worktree, g.session); err != nil {
		return err
	}
	g.cfg.Log.Info("starting a turn",
		"session", g.session, "agent", g.agent, "for", order.By.User, "workspace", order.Workspace)
	return nil
}

// files are the machine's own settings. The server may only add to what is kept out of diffs.
func (g guard) files(asked runner.FileSettings) runner.FileSettings {
	own := g.cfg.Files
	own.Sensitive = slices.Concat(own.Sensitive, asked.Sensitive)
	own.Listed = g.holds
	own.Git.Listed = g.holds
	return own
}

// folder returns the real path of a listed folder, or of the default for "".
func (g guard) folder(dir string) (string, error) {
	path, err := workspace.Roots{Allowed: g.cfg.Offer.Workspaces}.Check(dir, "")
	if err != nil {
		text := strings.Replace(err.Error(), "on the owner's machine", "there", 1)
		return "", events.ErrWorkspace.With("on the runner, %s", text)
	}
	return path, nil
}

// listed reports whether a path, which need not exist, leads into a listed folder.
func (g guard) listed(path string) bool {
	return filepath.IsAbs(path) && g.holds(workspace.Resolve(path, []string{path})[0].Resolved)
}

// holds is listed for a path that is taken as it is written.
func (g guard) holds(path string) bool {
	return slices.ContainsFunc(g.cfg.Offer.Workspaces, func(root string) bool { return policy.Below(root, path) })
}

func unlisted(path string) error {
	return events.ErrWorkspace.With("on the runner, that would touch %s, which is outside workspaces under [owner]",
		path)
}

func (g guard) checkWorktree(w *events.Worktree, session string) error {
	switch {
	case w == nil:
	case !g.listed(w.Repo):
		return unlisted(w.Repo)
	case !g.listed(w.Path):
		return unlisted(w.Path)
	case filepath.Base(w.Path) != session || changeset.ProjectPath(w.Path) != w.Repo:
		return events.ErrWorkspace.With("%s is not the session's worktree", w.Path)
	}
	return nil
}

func (g guard) Job(job *runner.Job) (err error) {
	if g.agent != "" {
		return events.ErrUnsupported.With("this runner was not started for a job")
	}
	job.Files = g.files(job.Files)
	job.Folders = slices.DeleteFunc(job.Folders, func(dir string) bool { return !g.listed(dir) })
	switch job.Kind {
	case runner.Locate, runner.PlanRewind, runner.ApplyRewind, runner.CommitWork:
		job.Workspace, err = g.folder(job.Workspace)
	case runner.Forget:
		job.Driver = g.cfg.Drivers[job.Agent]
		job.Workspace, err = g.folder(job.Workspace)
		if err != nil {
			job.Workspace, err = g.folder("") // it may have been removed since
		}
	case runner.RecordLost:
		if job.Changes != nil {
			_, err = g.folder(job.Changes.Workspace)
		}
	case runner.MergeWork, runner.Furnish, runner.Clear:
	default:
		err = events.ErrUnsupported.With("this runner cannot do the job %q", events.Cut(string(job.Kind), 64))
	}
	if err != nil {
		return err
	}
	return cmp.Or(g.checkWorktree(job.Worktree, g.session), g.checkRequest(job), g.checkCommit(job), checkTrees(job))
}

// checkRequest needs the whole repository to be listed, since a worktree is a copy of it, at its top.
func (g guard) checkRequest(job *runner.Job) (err error) {
	r := job.Request
	if r == nil {
		return nil
	}
	r.Session = g.session
	r.Dir, err = g.folder(r.Dir)
	if err != nil {
		return err
	}
	if top := changeset.ProjectPath(trees.Checkout(r.Dir)); top != "" && !g.listed(top) {
		return unlisted(top)
	}
	return g.checkWorktree(r.From, job.Parent)
}

// checkCommit is for a listed folder within a repository, where paths start at a top that is not listed.
func (g guard) checkCommit(job *runner.Job) error {
	if job.Commit == nil || job.Worktree != nil {
		return nil
	}
	top := cmp.Or(trees.Checkout(job.Workspace), job.Workspace)
	for _, name := range job.Commit.Paths {
		if path := filepath.Join(top, changeset.Unquote(name)); !g.holds(path) {
			return unlisted(path)
		}
	}
	return nil
}

var treeID = lazy.Regexp(`^([0-9a-f]{40,64})?$`)

// checkTrees keeps the server from giving git anything but ids.
func checkTrees(job *runner.Job) error {
	var ids []string
	for _, step := range job.Steps {
		ids = append(ids, step.Before, step.After)
	}
	if c := job.Changes; c != nil {
		ids = append(ids, c.Before, c.After)
	}
	for _, id := range ids {
		if !treeID().MatchString(id) {
			return events.ErrInvalid.With("%q is not a tree's id", events.Cut(id, 64))
		}
	}
	return nil
}

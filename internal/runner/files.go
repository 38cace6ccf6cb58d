package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/runner/workspace"
)

const (
	maxReplyFiles     = 10
	maxReplyFileBytes = 25 << 20
	// mtimeSlack allows for file systems whose clocks are coarse.
	mtimeSlack = 2 * time.Second
)

// attachFiles ends a reply with the files that it points to, so that people who are
// not at this machine get them. Whatever goes wrong is a notice, and never fails the turn.
func (r *Runner) attachFiles(ctx context.Context, t *turn) {
	r.mu.Lock()
	h := r.agent
	reply := t.reply
	t.reply = replyTail{}
	r.mu.Unlock()
	pointers := reply.pointers()
	if h == nil || len(pointers) == 0 {
		return
	}
	root := workspace.Resolve(t.Workspace, []string{t.Workspace})[0].Resolved
	// Emit fails only if the session has gone.
	notify := func(format string, args ...any) {
		_ = h.Emit(events.Notice{Code: "file_not_attached", Text: fmt.Sprintf(format, args...)})
	}
	seen := map[string]bool{}
	for _, p := range pointers {
		paths := workspace.Resolve(t.Workspace, []string{p.path})
		if ctx.Err() != nil || seen[paths[0].Given] || !p.wanted(root, paths[0], t.began) {
			continue
		}
		if len(seen) == maxReplyFiles {
			notify("The reply points to more than %d files, and the rest were not attached.", maxReplyFiles)
			return
		}
		seen[paths[0].Given] = true
		file, err := h.saveFile(ctx, root, paths)
		if err != nil {
			notify("%s was not attached: %v.", events.Cut(p.path, 200), err)
			continue
		}
		_ = h.Emit(events.ImageShown{Image: file})
	}
}

// wanted reports whether a reader would expect the file. A link that leads to none is only a link.
func (p pointer) wanted(root string, path policy.Path, turnBegan time.Time) bool {
	if p.embedded {
		return true
	}
	if !policy.Below(root, path.Resolved) {
		return !p.onlyIfNew // the reader is told why not, and nothing of what is there
	}
	info, err := os.Stat(path.Resolved)
	return err == nil && (!p.onlyIfNew || info.ModTime().After(turnBegan.Add(-mtimeSlack)))
}

// saveFile reads a file only once the owner's policy has let it go.
func (h *host) saveFile(ctx context.Context, root string, paths []policy.Path) (events.Attachment, error) {
	var why string
	if err := h.runner.call(ctx, Call{Method: Withheld, Paths: paths, Workspace: root}, &why); err != nil {
		return events.Attachment{}, err
	}
	if why != "" {
		return events.Attachment{}, errors.New(why)
	}
	data, err := readBelow(root, paths[0].Resolved, agents.SandboxOf(h.runner.cfg.Driver))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err // the notice names the file
	}
	if err != nil {
		return events.Attachment{}, err
	}
	name := filepath.Base(paths[0].Given)
	blob, err := h.Save(ctx, data)
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(mime.TypeByExtension(filepath.Ext(name)), http.DetectContentType(data)))
	return events.Attachment{Name: name, MediaType: mediaType, Blob: blob}, err
}

// readBelow cannot be led out of root by a link that was made after the check, nor
// to what the agent's sandbox hides, if it has one.
func readBelow(root, path string, box *sandbox.Policy) ([]byte, error) {
	folder, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	name, err := filepath.Rel(root, path)
	if err != nil {
		return nil, err
	}
	info, err := folder.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not an ordinary file")
	case info.Size() == 0:
		return nil, errors.New("it is empty")
	case info.Size() > maxReplyFileBytes:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxReplyFileBytes)
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if box != nil && !box.Shows(root, file) {
		return nil, errors.New("it is hidden from the agent")
	}
	return io.ReadAll(io.LimitReader(file, info.Size()))
}

package client

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/changeset"
)

// MaxBlame is the size in bytes of the largest file whose lines are followed.
const MaxBlame = 1 << 20

// BlameQuery names a file to blame.
type BlameQuery struct {
	// Path is the file's real path on the machine that runs the agents.
	Path string
	// Content is the file as it is now. If it is nil, the file is taken as the last turn left it.
	Content []byte
	// Read, if set, returns another file as it is now, or nil if that is gone. It lets
	// lines be followed that a person has moved from there.
	Read func(path string) []byte
}

// Blame says who wrote each line of a file.
type Blame struct {
	Path  string      `json:"path"`
	Lines []BlameLine `json:"lines"`
}

// BlameLine has only Line and Text unless an agent is known to have written it.
type BlameLine struct {
	// Line counts from 1.
	Line int    `json:"line"`
	Text string `json:"text"`

	Session     string    `json:"session_id,omitempty"`
	SessionName string    `json:"session_name,omitempty"`
	Generation  uint64    `json:"generation,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	Prompter    string    `json:"prompter,omitempty"`
	// Approvers are the users who allowed that turn's calls, and the grants, modes and rules that did.
	Approvers []string `json:"approvers,omitempty"`
	// Doubtful is as in [DiffTurn].
	Doubtful bool `json:"doubtful,omitempty"`
}

// blamedTurn is one whose changes stand.
type blamedTurn struct {
	session   *Session
	admission string
	copied    bool // from the session that this one is a fork of
	changes   *events.Changes
	// line is what each of its lines is given.
	line BlameLine
}

// Blame follows a file's lines through the turns of the sessions that work in its
// folder, or in worktrees of it. It reads only sessions that the client may see.
func (c *Client) Blame(ctx context.Context, q BlameQuery) (Blame, error) {
	blame := Blame{Path: q.Path, Lines: []BlameLine{}}
	switch {
	case !filepath.IsAbs(q.Path):
		return blame, events.ErrInvalid.With("give the file's whole path, on the machine that runs the agents")
	case len(q.Content) > MaxBlame:
		return blame, events.ErrTooLarge.With("lines are followed only in files of up to %d bytes", MaxBlame)
	case slices.Contains(q.Content[:min(len(q.Content), 8000)], 0):
		return blame, events.ErrInvalid.With("%s is a binary file, and has no lines", q.Path)
	}
	path := filepath.Clean(q.Path)
	key := changeset.ProjectPath(path)
	turns, err := c.turnsAround(ctx, key)
	if err != nil {
		return blame, err
	}

	var blamer changeset.Blamer
	var recorded []byte
	for i, t := range turns {
		set, _, err := t.session.changeSet(ctx, t.changes)
		if gone(err) {
			continue
		}
		if err != nil {
			return blame, err
		}
		onDisk := func(name string) string { return filepath.Join(t.changes.Root, changeset.Unquote(name)) }
		blamer.Add(set, func(name string) string { return changeset.ProjectPath(onDisk(name)) }, i+1)
		for _, f := range set.Files {
			if onDisk(f.Path) == path && !f.Binary {
				recorded, _ = set.Content(f.NewID)
			} else if onDisk(f.OldPath()) == path {
				recorded = nil
			}
		}
	}
	if q.Content == nil && recorded == nil {
		return blame, events.ErrNotFound.With("no turn has left %s as text that can be shown", q.Path)
	}
	if q.Content == nil {
		q.Content = recorded
	}

	lines, authors := blamer.Blame(key, q.Content, besides(path, key, q.Read))
	for i, text := range lines {
		var line BlameLine
		if authors[i] != 0 {
			line = turns[authors[i]-1].line
		}
		line.Line = i + 1
		line.Text = text
		blame.Lines = append(blame.Lines, line)
	}
	return blame, nil
}

// besides has read look in the same checkout as path, whose key is given.
func besides(path, key string, read func(string) []byte) func(string) []byte {
	if read == nil {
		return nil
	}
	for path != key && filepath.Base(path) == filepath.Base(key) {
		path = filepath.Dir(path)
		key = filepath.Dir(key)
	}
	return func(other string) []byte {
		if rest, inside := strings.CutPrefix(other, key); inside {
			other = path + rest
		}
		return read(other)
	}
}

// gone reports whether a session was deleted or unshared since it was listed.
func gone(err error) bool {
	return errors.Is(err, events.ErrDeleted) ||
		errors.Is(err, events.ErrForbidden) || errors.Is(err, events.ErrNotFound)
}

// turnsAround returns, oldest first, the turns of every session whose workspace holds a file.
func (c *Client) turnsAround(ctx context.Context, key string) (turns []blamedTurn, _ error) {
	for q := (Query{Limit: 500, Archived: true}); ; {
		page, err := c.List(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Sessions {
			rest, err := filepath.Rel(changeset.ProjectPath(entry.Workspace), key)
			if err != nil || !filepath.IsLocal(rest) {
				continue
			}
			own, err := c.standingTurns(ctx, entry.ID)
			if err != nil && !gone(err) {
				return nil, err
			}
			turns = append(turns, own...)
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			break
		}
	}

	// A fork's copy of a turn counts only if the original is out of sight.
	original := map[string]bool{}
	for _, t := range turns {
		original[t.admission] = original[t.admission] || !t.copied
	}
	seen := map[string]bool{}
	turns = slices.DeleteFunc(turns, func(t blamedTurn) bool {
		repeat := seen[t.admission] || t.copied && original[t.admission]
		seen[t.admission] = seen[t.admission] || !repeat
		return repeat
	})
	slices.SortStableFunc(turns, func(a, b blamedTurn) int { return a.line.Time.Compare(b.line.Time) })
	return turns, nil
}

// standingTurns returns, oldest first, a session's turns that changed files and were not rewound.
func (c *Client) standingTurns(ctx context.Context, id string) (turns []blamedTurn, _ error) {
	s, err := c.Session(ctx, id)
	if err != nil {
		return nil, err
	}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return nil, err
	}
	for t, err := range s.pastTurns(ctx, state) {
		if err != nil {
			return nil, err
		}
		changes := t.Changed()
		if changes == nil || slices.Contains(state.Reverted, t.Generation) {
			continue
		}
		line := BlameLine{
			Session:     id,
			SessionName: state.Spec.Name,
			Generation:  t.Generation,
			Time:        t.Started,
			Prompter:    t.Admission.By.User,
			Approvers:   approvers(t),
			Doubtful:    changes.Shared || changes.Late,
		}
		copied := state.Spec.Fork != nil && t.Generation <= state.Spec.Fork.Tip
		turns = append(turns, blamedTurn{
			session:   s,
			admission: t.Admission.ID,
			copied:    copied,
			changes:   changes,
			line:      line,
		})
	}
	slices.Reverse(turns)
	return turns, nil
}

func approvers(t events.Turn) (names []string) {
	for _, p := range t.Parts {
		r := p.Resolution
		if r == nil || r.Verdict != events.Allow || p.ID == "" {
			continue // a verdict with no call is about the budget
		}
		name := r.Rule
		if r.By != nil {
			name = r.By.User
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

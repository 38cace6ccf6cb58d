package commands

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/describe"
)

// blamed is how many lines one reply shows.
const blamed = 60

func (c *call) diff(ctx context.Context) (Result, error) {
	turn, err := c.turnToDiff(ctx)
	if err != nil {
		return Result{}, err
	}
	diff, err := c.Session.Diff(ctx, turn)
	if err != nil {
		return Result{}, err
	}
	lines := append(Summary(diff, 2*listed), diff.Notes...)
	var res Result
	switch {
	case diff.Patch() == "":
	case c.SendsPatch:
		res.PatchOf = &turn
	case turn == 0:
		lines = append(lines, "The patch is in the web app's Changes tab, and: belay diff "+c.Session.ID())
	default:
		lines = append(lines, fmt.Sprintf("The patch is in the web app's Changes tab, and: belay diff %s --turn %d",
			c.Session.ID(), turn))
	}
	res.Reply = strings.Join(lines, "\n")
	return res, nil
}

// Summary says whose diff it is, and has a line for each of at most limit files.
func Summary(diff client.Diff, limit int) []string {
	subject := "The session"
	if diff.Turn != 0 {
		subject = fmt.Sprint("Turn ", diff.Turn)
	}
	if len(diff.Files) == 0 {
		return []string{subject + " has no changes to files."}
	}
	stat := diff.Stat()
	return append([]string{fmt.Sprintf("%s changed %s:", subject, describe.Stat(stat))}, describe.Files(stat, limit)...)
}

func (c *call) turnToDiff(ctx context.Context) (uint64, error) {
	if c.word("last") && c.args == "" {
		state, err := c.state(ctx)
		if err != nil {
			return 0, err
		}
		if state.Running() && state.Generation > 1 {
			return state.Generation - 1, nil
		}
		return state.Generation, nil
	}
	c.word("turn")
	if c.args == "" {
		return 0, nil
	}
	return c.turnNumber(c.args)
}

func (c *call) turnNumber(text string) (uint64, error) {
	turn, err := strconv.ParseUint(text, 10, 64)
	if err != nil || turn == 0 {
		return 0, c.misused()
	}
	return turn, nil
}

var lineRange = lazy.Regexp(`^(.+?)(?:\s+(\d{1,9})(?:-(\d{1,9}))?)?$`)

// blame shows the file as the last turn left it, since the sender may have no copy.
func (c *call) blame(ctx context.Context) (Result, error) {
	words := lineRange().FindStringSubmatch(c.args)
	if words == nil {
		return Result{}, c.misused()
	}
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	path := words[1]
	if !filepath.IsAbs(path) {
		path = filepath.Join(state.Settings.Workspace, path)
	}
	if rest, err := filepath.Rel(state.Settings.Workspace, path); err != nil || !filepath.IsLocal(rest) {
		return Result{}, events.ErrInvalid.With("%s is outside the session's workspace", words[1])
	}
	blame, err := c.Client.Blame(ctx, client.BlameQuery{Path: path})
	if err != nil {
		return Result{}, err
	}

	first, _ := strconv.Atoi(words[2]) // either may be empty
	last, _ := strconv.Atoi(words[3])
	first = max(first, 1)
	if last == 0 || last > len(blame.Lines) {
		last = len(blame.Lines)
	}
	if first > last {
		return Result{}, events.ErrInvalid.With("the file has %s, and none in that range",
			describe.Count(len(blame.Lines), "line"))
	}
	end := min(last, first+blamed-1)
	var lines []string
	author := ""
	for _, line := range blame.Lines[first-1 : end] {
		if next := Author(line); next != author {
			author = next
			lines = append(lines, describe.Capital(author)+":")
		}
		lines = append(lines, fmt.Sprintf("  %d  %s", line.Line, events.Cut(line.Text, 200)))
	}
	if end < last {
		lines = append(lines, fmt.Sprintf("For the rest: %s %s %d-%d", c.spell("blame"), words[1], end+1, last))
	}
	return sayLines(lines)
}

// Author is a phrase for who wrote a line: "session fix, turn 2, asked by kim, allowed by lee".
func Author(line client.BlameLine) string {
	if line.Session == "" {
		return "no known turn"
	}
	name := describe.Name(events.Summary{ID: line.Session, Spec: events.Spec{Name: line.SessionName}})
	text := fmt.Sprintf("session %s, turn %d, asked by %s", name, line.Generation, line.Prompter)
	if len(line.Approvers) > 0 {
		text += ", allowed by " + strings.Join(line.Approvers, " and ")
	}
	if line.Doubtful {
		text += " (or by someone else at that time)"
	}
	return text
}

func (c *call) commit(ctx context.Context) (Result, error) {
	return c.git(ctx, events.Command{Kind: events.KindCommit, Message: c.args})
}

func (c *call) merge(ctx context.Context) (Result, error) {
	return c.git(ctx, events.Command{Kind: events.KindMerge})
}

func (c *call) git(ctx context.Context, cmd events.Command) (Result, error) {
	done, err := outcome[events.GitCommitted](ctx, c, cmd)
	if err != nil {
		return Result{}, err
	}
	return say("%s.", describe.Capital(describe.Committed(done)))
}

package web

import (
	"net/http"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) readDiff() (client.Diff, error) {
	turn, err := c.number("turn", 0)
	if err != nil {
		return client.Diff{}, err
	}
	return c.session.Diff(c.ctx, uint64(turn))
}

func (c *call) diff() error {
	diff, err := c.readDiff()
	if err != nil {
		return err
	}
	return c.ok(diff)
}

func (c *call) patch() error {
	diff, err := c.readDiff()
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Disposition", "attachment; filename="+describe.PatchName(diff.Turn))
	write(c.w, http.StatusOK, string(octets), []byte(diff.Patch()))
	return nil
}

type blameBody struct {
	// Path is whole, on the machine that runs the agents.
	Path string `json:"path"`
	// Content is the file as it is now. Without it, the file is taken as the last turn left it.
	Content *string `json:"content,omitempty"`
}

func (c *call) blame() error {
	var in blameBody
	tooLarge := events.ErrTooLarge.With("lines are followed only in files of up to %d bytes", client.MaxBlame)
	if err := c.decodeUpTo(&in, 6*client.MaxBlame+smallBody, tooLarge); err != nil {
		return err
	}
	q := client.BlameQuery{Path: in.Path}
	if in.Content != nil {
		q.Content = append([]byte{}, *in.Content...)
	}
	blame, err := c.as.Blame(c.ctx, q)
	if err != nil {
		return err
	}
	return c.ok(blame)
}

// changesView is a turn's ending's list of files.
type changesView struct {
	Heading string   `json:"heading"`
	Files   []string `json:"files"`
}

func drawChanges(t events.Turn) *changesView {
	changes := t.Changed()
	if changes == nil || t.Ended.IsZero() {
		return nil
	}
	v := &changesView{Heading: describe.Changed(*changes)}
	for _, line := range describe.Files(changes.Stat, describe.FilesListed) {
		v.Files = append(v.Files, plain.Line(line))
	}
	return v
}

// drawLeftovers is the text of a lost turn's card, if there is any.
func drawLeftovers(s *events.State) string {
	if !s.Lost {
		return ""
	}
	return plain.Text(describe.Leftovers(s.Turn.Leftovers))
}

package web

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// sender writes a response that is never held whole.
type sender struct{ w http.ResponseWriter }

func (s sender) Write(data []byte) (int, error) { return len(data), send(s.w, data) }

// abortIf breaks the connection, so that a response which has begun is not taken for a whole one.
func abortIf(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

// history copies a large turn straight from its blob, which is its JSON.
func (c *call) history() error {
	limit, err := c.number("limit", 20)
	if err != nil {
		return err
	}
	brief, err := c.flag("brief", false)
	if err != nil {
		return err
	}
	h, err := c.session.Previews(c.ctx, c.query("cursor"), limit)
	if err != nil {
		return err
	}
	if brief || !slices.ContainsFunc(h.Turns, events.Turn.Large) {
		return c.ok(h)
	}
	c.w.Header().Set("Content-Type", "application/json")
	abortIf(c.writeHistory(h))
	return nil
}

func (c *call) writeHistory(h client.History) error {
	w := bufio.NewWriter(sender{c.w}) // it keeps the first error
	_, _ = w.WriteString(`{"turns":[`)
	for i, turn := range h.Turns {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		if turn.Whole == nil {
			_, _ = w.Write(plain.JSON(turn))
		} else if err := c.copyBlob(w, *turn.Whole); err != nil {
			return err
		}
	}
	_ = w.WriteByte(']')
	if h.Older != "" {
		_, _ = w.WriteString(`,"older":` + string(plain.JSON(h.Older)))
	}
	_, _ = w.WriteString("}\n")
	return w.Flush()
}

func (c *call) copyBlob(w io.Writer, blob events.Blob) error {
	in, err := c.session.OpenBlob(c.ctx, blob)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.Copy(w, in)
	return err
}

// sendBlob checks a blob of up to [events.LargeTurn] bytes before it answers, and a larger one as it goes.
func (c *call) sendBlob(blob events.Blob) error {
	in, err := c.session.OpenBlob(c.ctx, blob)
	if err != nil {
		return err
	}
	defer in.Close()
	start, err := io.ReadAll(io.LimitReader(in, events.LargeTurn+1))
	if err != nil {
		return err
	}
	mediaType := http.DetectContentType(start)
	header := c.w.Header()
	if !slices.Contains(pictures, mediaType) {
		mediaType = string(octets)
		header.Set("Content-Disposition", "attachment")
	}
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cache-Control", "private, max-age=600")
	header.Set("Content-Type", mediaType)
	header.Set("Content-Length", strconv.Itoa(blob.Size))
	abortIf(send(c.w, start))
	_, err = io.Copy(sender{c.w}, in)
	abortIf(err)
	return nil
}

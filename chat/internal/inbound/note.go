package inbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

const (
	// maxNote bounds the text of a note, which is stored with its job.
	maxNote = 32 << 10
	// replyLife is less than the time for which any platform takes a private reply.
	replyLife = 14 * time.Minute
)

// note is the engine's own reply to a message or click: Markdown, or as a file the whole of a gate or a patch.
type note struct {
	Text string `json:"text,omitempty"`
	send.Message

	Session string `json:"session,omitempty"`
	Gate    string `json:"gate,omitempty"`
	// PatchOf is a turn, or zero for the whole session.
	PatchOf *uint64     `json:"patch_of,omitempty"`
	File    send.Upload `json:"file,omitzero"`
}

func (n *note) isFile() bool { return n.Gate != "" || n.PatchOf != nil }

type replyFunc = func(context.Context, chat.Content) error

// keepReply holds a way to reply privately. It is a credential, so it is never stored,
// and a job that another copy finishes replies by direct message instead.
func (e *Engine) keepReply(key string, reply replyFunc) {
	e.replies.Store(key, reply)
	time.AfterFunc(replyLife, func() { e.replies.Delete(key) })
}

// sendNote sends a job's first note, and removes it. If the place will not have it, it goes to the sender alone.
func (e *Engine) sendNote(ctx context.Context, j *job, w *send.Writer) error {
	n := j.Notes[0]
	var err error
	if j.Private {
		err = e.sendPrivately(ctx, j, w, n)
	} else {
		err = e.show(ctx, w, n)
	}
	switch {
	case errors.Is(err, chat.ErrGone) && !j.Private && j.By.Account != "":
		j.Private = true
		j.Notes[0] = &note{Text: n.Text, Session: n.Session, Gate: n.Gate, PatchOf: n.PatchOf}
		why := fmt.Sprintf("I cannot write where you wrote to me (%v), so my reply is here", err)
		j.Notes = slices.Insert(j.Notes, 0, &note{Text: words.Warning(why)})
		return nil
	case send.Permanent(err):
		e.log.Warn("a reply could not be sent anywhere", "message", j.Key, "error", err)
	case err != nil:
		return err
	}
	j.Notes = j.Notes[1:]
	return nil
}

func (e *Engine) sendPrivately(ctx context.Context, j *job, w *send.Writer, n *note) (err error) {
	if reply, ok := e.replies.Load(j.Key); ok && !n.isFile() && !n.Begun() {
		for _, piece := range e.sender.Split(n.Text) {
			if err = reply.(replyFunc)(ctx, chat.Content{Text: piece}); err != nil {
				break
			}
		}
		if err == nil {
			return nil
		}
		e.replies.Delete(j.Key)
		e.log.Warn("cannot reply privately, so the reply goes by direct message", "message", j.Key, "error", err)
	}
	if w.Place, err = e.sender.Direct(ctx, j.By.Account); err != nil {
		return err
	}
	return e.show(ctx, w, n)
}

func (e *Engine) show(ctx context.Context, w *send.Writer, n *note) error {
	if !n.isFile() {
		return w.Show(ctx, &n.Message, send.Text{Markdown: n.Text})
	}
	for {
		again, err := w.Upload(ctx, &n.File, time.Second, func() (chat.File, error) {
			if n.PatchOf != nil {
				return e.patchFile(ctx, n.Session, *n.PatchOf)
			}
			return e.gateFile(ctx, n.Session, n.Gate)
		})
		if err != nil || again.IsZero() {
			return err
		}
		if err := retry.Sleep(ctx, time.Until(again)); err != nil {
			return err
		}
	}
}

func (e *Engine) gateFile(ctx context.Context, session, gateID string) (chat.File, error) {
	f := chat.File{Name: gateID + ".txt", MediaType: "text/plain"}
	s, err := e.store.Client.Session(ctx, session)
	if err != nil {
		return f, err
	}
	state, err := s.State(ctx)
	if err != nil {
		return f, err
	}
	gate, open := state.Gate(gateID)
	if !open {
		return f, events.ErrGateClosed
	}
	gate, err = client.Whole(ctx, s, gate)
	f.Data = []byte(plain.Text(describe.Gate(gate)) + "\n")
	return f, err
}

func (e *Engine) patchFile(ctx context.Context, session string, turn uint64) (chat.File, error) {
	f := chat.File{Name: describe.PatchName(turn), MediaType: "text/plain"}
	s, err := e.store.Client.Session(ctx, session)
	if err != nil {
		return f, err
	}
	diff, err := s.Diff(ctx, turn)
	f.Data = []byte(diff.Patch())
	if err == nil && len(f.Data) == 0 {
		err = events.ErrNotFound.With("its changes have been rewound since")
	}
	return f, err
}

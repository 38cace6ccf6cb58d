package inbound

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// prompt plans to submit an input to the conversation's session, or to a new one.
func (r *reading) prompt(ctx context.Context, in client.Input) error {
	if len(files(r.msg)) > 0 && !r.leased && r.storable(r.msg) {
		return errLater // a download must not keep the platform waiting for its acknowledgement
	}
	verbatim := in.Text == r.msg.Text
	spoken, err := r.transcribe(ctx)
	if err != nil {
		return err
	}
	earlier, err := r.threadSoFar(ctx)
	if err != nil {
		return err
	}
	// What was heard, edited or quoted is no command of the agent's either.
	in.Literal = in.Literal || in.Text == "" || !r.msg.Edited.IsZero()
	if spoken != "" {
		in.Text = strings.TrimSpace(in.Text + "\n\n" + spoken)
	}
	quotes := slices.Concat(r.msg.Quotes, earlier)
	title := in.Text
	if title == "" && len(quotes) > 0 {
		title = quotes[0].Text
	}
	in.Text = withQuotes(in.Text, quotes)
	if in.Text == "" && len(r.msg.Attachments) == 0 {
		r.job.say("Write your prompt after my name, or send `!help`.")
		return nil
	}
	s, err := r.sessionFor(ctx, title)
	if err != nil {
		return err
	}
	if in.Attachments, err = r.upload(ctx, s); err != nil {
		return err
	}
	if r.trailsItsComment() {
		in.Kind = events.KindSteer
	}
	in.ID = r.store.Qualify(r.job.Key)
	r.job.Session = s.ID()
	r.job.opened = s
	r.job.Input = &in
	r.job.Prompted = &prompted{Session: s.ID(), Input: in.ID, Verbatim: verbatim}
	return nil
}

// trailsItsComment reports whether a bare forward came just after the words that began the
// running turn. Those were an ordinary message, and were not held back for it.
func (r *reading) trailsItsComment() bool {
	bare := r.msg.Text == "" && slices.ContainsFunc(r.msg.Quotes, func(q chat.Quote) bool { return q.Kind == chat.Forwarded })
	if !bare || r.state == nil || !r.state.Running() || len(r.state.Queue) > 0 || r.atGate() {
		return false
	}
	turn := r.state.Turn
	return turn.Admission.By == r.job.By && r.msg.Sent.Sub(turn.Started).Abs() < partWait
}

func (r *reading) sessionFor(ctx context.Context, title string) (*client.Session, error) {
	sender := r.store.Client.As(r.job.By)
	if r.state != nil {
		return sender.Reopen(ctx, r.session)
	}
	r.job.Join = r.joining(title)
	// The key makes every copy that reads this message open the same session. Where
	// there will be no new thread, a person's next message opens that one too.
	spec := r.defaults()
	spec.Key = "chat:" + r.store.Qualify(r.job.Key)
	if r.job.Join.Thread == nil {
		spec.Key = fmt.Sprintf("chat:%s#%d#%s", r.job.By.Place, r.conv.Left, r.job.By.Identity())
	}
	return sender.Open(ctx, spec)
}

// defaults is what a new session in the message's chat begins with.
func (r *reading) defaults() events.Spec {
	here := r.options.Chats[r.msg.Place.Chat]
	return events.Spec{
		Agent:     cmp.Or(here.Agent, r.options.Defaults.Agent),
		Workspace: cmp.Or(here.Workspace, r.options.Defaults.Workspace),
		Pool:      cmp.Or(here.Pool, r.options.Defaults.Pool),
		Runner:    cmp.Or(here.Runner, r.options.Defaults.Runner),
	}
}

// joining is how a session comes to the message's place: in a channel, by a new thread.
func (r *reading) joining(title string) *join {
	j := &join{Direct: r.msg.Direct}
	if !r.msg.Slash {
		j.Message = r.msg.ID
	}
	if !r.msg.Direct && r.msg.Place.Thread == "" && r.state == nil {
		j.Thread = threadCalled(title)
	}
	return j
}

// upload stores the message's files. If one cannot be had, the prompt is refused whole.
func (r *reading) upload(ctx context.Context, s *client.Session) ([]events.Attachment, error) {
	files := files(r.msg)
	limits := r.store.Client.Limits()
	switch {
	case len(files) > limits.Attachments:
		return nil, events.ErrTooLarge.With("the message has %d files; the limit is %d", len(files), limits.Attachments)
	case len(files) > 0 && !r.job.By.Role.AtLeast(events.Driver):
		return nil, events.ErrForbidden.With("sending files needs the driver role")
	}
	var stored []events.Attachment
	for _, a := range files {
		data, err := r.download(ctx, a)
		if err != nil {
			return nil, err
		}
		one, err := s.Upload(ctx, client.File{Name: events.Cut(a.Name, 255), MediaType: a.MediaType, Data: data})
		if err != nil {
			return nil, err
		}
		stored = append(stored, one)
	}
	return stored, nil
}

func (r *reading) download(ctx context.Context, a chat.Attachment) ([]byte, error) {
	limit := int64(r.store.Client.Limits().AttachmentBytes)
	tooLarge := events.ErrTooLarge.With("the file %s is past the limit of %d bytes, so nothing was sent to the agent", a.Name, limit)
	if a.Size > limit {
		return nil, tooLarge
	}
	body, err := r.open(ctx, a)
	// A file that keeps failing must not hold up the place for ever.
	if send.Permanent(err) || err != nil && ctx.Err() == nil && time.Since(r.job.At) > downloadPatience {
		return nil, events.ErrInvalid.With("the file %s cannot be downloaded, so nothing was sent to the agent: %v", a.Name, err)
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

const downloadPatience = 2 * time.Minute

// open fetches the file of a message that was stored, or else opens the platform's own.
func (r *reading) open(ctx context.Context, a chat.Attachment) (io.ReadCloser, error) {
	if a.Open != nil {
		return a.Open(ctx)
	}
	if fetcher, ok := r.platform.(chat.Fetcher); ok {
		return fetcher.Fetch(ctx, a.Ref)
	}
	return nil, chat.ErrRejected
}

package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

const (
	pageSize = 200
	// lookBack is how old a thread with no session may be for a mention in it to be caught up.
	lookBack = 24 * time.Hour
	// extraPages is how much further a channel's history is read for older threads. Those
	// that it does not reach are asked about one by one, if they have lately been used.
	extraPages = 5
	// threadPages bounds the reading of a thread that the bot is called into.
	threadPages = 10
)

// timestamp writes a time as a message's id. Ids have one width, so they compare as text.
func timestamp(t time.Time) string {
	micros := max(t.UnixMicro(), 0)
	return fmt.Sprintf("%010d.%06d", micros/1e6, micros%1e6)
}

func timeOf(id string) time.Time {
	micros, _ := strconv.ParseInt(strings.Replace(id, ".", "", 1), 10, 64)
	return time.UnixMicro(micros)
}

// page reads some of a place's messages from oldest on. A thread's root comes with every page.
func (p *Platform) page(ctx context.Context, in chat.Place, oldest, cursor string) (_ []message, next string, _ error) {
	method := "conversations.history"
	form := url.Values{
		"channel": {in.Chat}, "oldest": {oldest}, "inclusive": {"1"}, "cursor": {cursor},
		"limit": {strconv.Itoa(pageSize)}, "include_all_metadata": {"1"},
	}
	if in.Thread != "" {
		method = "conversations.replies"
		form.Set("ts", in.Thread)
	}
	var answer struct {
		Messages []message
		Metadata struct {
			Next string `json:"next_cursor"`
		} `json:"response_metadata"`
	}
	_, err := p.call(ctx, method, form, &answer)
	for i := range answer.Messages {
		answer.Messages[i].Channel = in.Chat
	}
	return answer.Messages, answer.Metadata.Next, p.failure(err)
}

// catchUp reads every conversation that the bot is in, even one that has had no session yet.
func (l *listener) catchUp(ctx context.Context, since time.Time) error {
	known, err := l.host.Chats(ctx)
	if err != nil {
		return err
	}
	joined, err := l.joined(ctx)
	if err != nil {
		return err
	}
	for _, id := range joined {
		if !slices.ContainsFunc(known, func(c chat.Chat) bool { return c.ID == id }) {
			known = append(known, chat.Chat{ID: id})
		}
	}
	var failures []error
	for _, c := range known {
		failures = append(failures, l.catchUpOn(ctx, c, since))
	}
	return errors.Join(failures...)
}

func (l *listener) catchUpOn(ctx context.Context, c chat.Chat, from time.Time) error {
	since := timestamp(from)
	// History lists roots by their own age, newest first, however new their replies are.
	recent := timestamp(from.Add(-lookBack))
	var missed []message
	var threads []string
	reached := timestamp(time.Now())
	extra := 0
	complete, err := l.history(ctx, chat.Place{Chat: c.ID}, min(recent, cmp.Or(c.FirstThread, recent)), func(page []message) bool {
		for _, root := range page {
			reached = root.ID
			if root.ID >= since {
				missed = append(missed, root)
			}
			if root.LatestReply >= since {
				threads = append(threads, root.ID)
			}
		}
		if reached < recent {
			extra++
		}
		return extra < extraPages
	})
	if err != nil {
		return err
	}
	if directory, ok := l.host.(chat.Directory); ok && !complete {
		used, err := directory.Threads(ctx, c.ID)
		if err != nil {
			return err
		}
		threads = append(threads, slices.DeleteFunc(used, func(thread string) bool { return thread >= reached })...)
	}
	for _, thread := range threads {
		replies, err := l.since(ctx, chat.Place{Chat: c.ID, Thread: thread}, since)
		if err != nil {
			return err
		}
		missed = append(missed, replies...)
	}
	return l.receiveAll(ctx, missed)
}

func (l *listener) receiveAll(ctx context.Context, messages []message) error {
	slices.SortFunc(messages, func(a, b message) int { return strings.Compare(a.ID, b.ID) })
	for _, m := range messages {
		if err := l.receive(ctx, m, true); err != nil {
			return err
		}
	}
	return nil
}

// since returns the messages of a place from an id on, without a thread's root.
func (p *Platform) since(ctx context.Context, in chat.Place, oldest string) (messages []message, _ error) {
	_, err := p.history(ctx, in, oldest, func(page []message) bool {
		messages = append(messages, slices.DeleteFunc(page, func(m message) bool { return m.ID == in.Thread })...)
		return true
	})
	return messages, err
}

// rereadWait keeps a rate limit on history from holding a prompt back.
const rereadWait = 3 * time.Second

// Reread implements [chat.Rereader].
func (p *Platform) Reread(ctx context.Context, host chat.Host, in chat.Place, from string) error {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, rereadWait)
	defer cancel()
	messages, err := p.since(reading, in, from)
	if err != nil {
		return err
	}
	l := &listener{p, host, me.UserID}
	return l.receiveAll(ctx, messages)
}

// ThreadBefore implements [chat.ThreadReader].
func (p *Platform) ThreadBefore(ctx context.Context, in chat.Place, id string, limit int) ([]chat.Quote, error) {
	var root, replies []message
	cursor := ""
	for range threadPages {
		page, next, err := p.page(ctx, in, "", cursor)
		if is(err, "missing_scope") {
			err = fmt.Errorf("%w: %w", chat.ErrRejected, err)
		}
		if err != nil {
			return nil, err
		}
		for _, m := range page {
			if m.ID == in.Thread {
				root = []message{m}
			} else if m.ID < id {
				replies = append(replies, m)
			}
		}
		cursor = next
		if cursor == "" {
			break
		}
	}
	reader := &listener{Platform: p}
	var quotes []chat.Quote
	for _, m := range append(root, replies[max(len(replies)-limit, 0):]...) {
		whole := reader.read(ctx, m)
		q := chat.Quote{From: cmp.Or(m.Username, m.BotProfile.Name), Text: whole.Text, Attachments: whole.Attachments}
		if q.From == "" && m.User != "" {
			q.From = p.name(ctx, "@"+m.User)
		}
		for _, shared := range whole.Quotes {
			q.Text = chatio.Join("\n", q.Text, shared.Text)
		}
		quotes = append(quotes, q)
	}
	return quotes, nil
}

// history passes each page of a place's messages to take, until that returns false, and
// reports whether it came to the end. A place that the bot may not read has none.
func (p *Platform) history(
	ctx context.Context, in chat.Place, oldest string, take func([]message) bool,
) (complete bool, _ error) {
	for cursor := ""; ; {
		var page []message
		var next string
		err := chatio.Patiently(ctx, func() (err error) {
			page, next, err = p.page(ctx, in, oldest, cursor)
			return err
		})
		if errors.Is(err, chat.ErrGone) || errors.Is(err, chat.ErrRejected) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		if !take(page) || next == "" {
			return next == "", nil
		}
		cursor = next
	}
}

func (l *listener) joined(ctx context.Context) (ids []string, _ error) {
	query := slack.GetConversationsForUserParameters{
		Types:           []string{"public_channel", "private_channel", "im", "mpim"},
		ExcludeArchived: true,
		Limit:           pageSize,
	}
	for {
		err := chatio.Patiently(ctx, func() error {
			channels, next, err := l.api.GetConversationsForUserContext(ctx, &query)
			if err != nil {
				return l.failure(err)
			}
			for _, c := range channels {
				ids = append(ids, c.ID)
			}
			query.Cursor = next
			return nil
		})
		if is(err, "missing_scope") {
			l.opts.Log.Warn("catching up only on conversations that have had a session", "error", err)
			return nil, nil
		}
		if err != nil || query.Cursor == "" {
			return ids, err
		}
	}
}

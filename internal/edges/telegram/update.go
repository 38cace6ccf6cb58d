package telegram

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// listener turns updates into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   *models.User
}

// update is one of the Bot API's. One that cannot be read is skipped: to refuse it would hold up all that follow.
type update struct {
	ID int64
	gjson.Result
	// introduces says that a forward from the same person comes next.
	introduces bool
}

func (l *listener) decode(raw []byte) update {
	u := gjson.ParseBytes(raw)
	return update{ID: u.Get("update_id").Int(), Result: u}
}

// message is the one that the update is about.
func (u update) message() message {
	if u.Get("callback_query").Exists() {
		return message{u.Get("callback_query.message")}
	}
	if u.Get("edited_message").Exists() {
		return message{u.Get("edited_message")}
	}
	return message{u.Get("message")}
}

// mayIntroduce reports whether the update could be the comment on a forward, which a client sends just before it.
func (u update) mayIntroduce() bool {
	m := message{u.Get("message")}
	kind, _ := m.origin()
	return kind == "" && m.str("text") != "" && m.fromPerson()
}

// markComments finds the comments among updates that came together.
func markComments(batch []update) {
	for i := range len(batch) - 1 {
		m := batch[i].message()
		next := message{batch[i+1].Get("message")}
		kind, _ := next.origin()
		batch[i].introduces = batch[i].mayIntroduce() && kind == chat.Forwarded && next.place() == m.place() &&
			next.str("from.id") == m.str("from.id") && next.Get("date").Int()-m.Get("date").Int() <= 1
	}
}

func (u update) lane() string {
	place := u.message().place()
	return place.Chat + "/" + place.Thread
}

func (l *listener) handle(ctx context.Context, u update) error {
	if query := u.Get("callback_query"); query.Exists() {
		return l.press(ctx, query, u.message())
	}
	in, ok := l.read(u.message())
	if !ok {
		return nil
	}
	if u.Get("edited_message").Exists() {
		in.Edited = time.Unix(max(u.message().Get("edit_date").Int(), 1), 0)
	}
	if u.introduces && in.Sequel == "" {
		in.Sequel = chat.MoreItems
	}
	return l.host.Receive(ctx, in)
}

func (l *listener) press(ctx context.Context, query gjson.Result, m message) error {
	if !m.Exists() {
		return nil // the button is on a message that the bot did not post
	}
	click := chat.Click{
		ID:      query.Get("id").String(),
		Place:   m.place(),
		Message: m.id(),
		From:    chat.Account{ID: query.Get("from.id").String()},
		Data:    query.Get("data").String(),
	}
	notice, err := l.host.Press(ctx, click)
	if err != nil {
		return err
	}
	// The press is stored, so a query that is too old to answer costs only the notice.
	answer := &bot.AnswerCallbackQueryParams{CallbackQueryID: click.ID, Text: notice, ShowAlert: notice != ""}
	if _, err := l.api.AnswerCallbackQuery(ctx, answer); err != nil {
		l.opts.Log.Debug("a press was not answered", "error", l.failure(err))
	}
	return nil
}

// Fetch implements [chat.Fetcher].
func (p *Platform) Fetch(ctx context.Context, id string) (io.ReadCloser, error) {
	f, err := p.api.GetFile(ctx, &bot.GetFileParams{FileID: id})
	if says(err, "file is too big") {
		return nil, fmt.Errorf("%w: Telegram gives a bot no file over 20 MB", chat.ErrRejected)
	}
	if err != nil {
		return nil, p.failure(err)
	}
	return chatio.Download(ctx, p.http, p.api.FileDownloadLink(f), "")
}

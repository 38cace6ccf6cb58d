package telegram

import (
	"testing"

	"github.com/go-telegram/bot/models"
)

func FuzzUpdate(f *testing.F) {
	f.Add(`{"message":{"from":{"id":1},"chat":{"id":1},"text":"🙂 @bot\nb","entities":[{"type":"blockquote","offset":1,"length":8},{"type":"mention","offset":3,"length":4}]}}`)
	f.Add(`{"message":{"from":{"id":1},"chat":{"id":1},"forward_origin":{},"rich_message":{"blocks":[{"type":"list","items":[{"blocks":[{"text":["a"]}]}]}]}}}`)
	l := &listener{Platform: &Platform{}, me: &models.User{Username: "bot"}}
	f.Fuzz(func(t *testing.T, raw string) {
		u := l.decode([]byte(raw))
		if in, _ := l.read(u.message()); u.message().Get("forward_origin").Exists() && in.Text != "" {
			t.Errorf("a forward has the words %q of its sender's", in.Text)
		}
	})
}

package telegram_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/telegram"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/faketelegram"
)

const library = "github.com/go-telegram/bot/models"

// example is a value of one of the library's types as JSON has it, with "words" in each text.
func example(t reflect.Type, depth int) any {
	switch {
	case t == reflect.TypeFor[models.RichText]() || t.Kind() == reflect.String:
		return "words"
	case t == reflect.TypeFor[models.RichBlock]():
		return object{"type": "paragraph", "text": "words"}
	case t.Kind() == reflect.Pointer:
		return example(t.Elem(), depth)
	case t.Kind() == reflect.Slice:
		return []any{example(t.Elem(), depth)}
	case t.Kind() == reflect.Bool:
		return true
	case t.Kind() != reflect.Struct:
		return 1
	}
	out := object{}
	for f := range t.Fields() {
		if name := jsonName(f); name != "" && depth < 3 {
			out[name] = example(f.Type, depth+1)
		}
	}
	return out
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

// Each field of the library's Message is content that is read, content that is answered, a fact
// about a message, or else Telegram's own word about a chat. One that is new fails here until it is placed.
func TestEveryKindOfMessageIsReadOrAnswered(t *testing.T) {
	read := strings.Fields(`text rich_message animation audio document photo video video_note voice caption
		checklist contact dice poll venue location live_photo`)
	answered := strings.Fields(`paid_media sticker story widget game invoice users_shared chat_shared gift unique_gift
		gift_upgrade_sent passport_data giveaway giveaway_winners ton_wallet_transfer web_app_data`)
	facts := strings.Fields(`message_id message_thread_id direct_messages_topic from sender_chat sender_boost_count
		sender_business_bot sender_tag receiver_user ephemeral_message_id date business_connection_id chat forward_origin
		is_topic_message is_automatic_forward reply_to_message external_reply quote reply_to_story reply_to_checklist_task_id
		via_bot edit_date has_protected_content is_from_offline is_paid_post media_group_id author_signature paid_star_count
		entities link_preview_options suggested_post_info effect_id caption_entities show_caption_above_media has_media_spoiler
		guest_bot_caller_user guest_bot_caller_chat guest_query_id reply_to_poll_option_id reply_markup`)
	s, host, ada := start(t)
	host.Listen(t, s.Platform())
	ids := map[string]string{}
	for f := range reflect.TypeFor[models.Message]().Fields() {
		if name := jsonName(f); !slices.Contains(facts, name) {
			ids[name] = s.SayWith(ada, s.DirectWith(ada), chattest.Said{}, object{name: example(f.Type, 0)})
		}
	}
	got := s.After(t, host, ada, s.DirectWith(ada))
	for name, id := range ids {
		m, handed := got[id]
		isRead, isAnswered := fakechat.Gist(m) != "", m.Unreadable != ""
		if isRead != slices.Contains(read, name) || isAnswered != slices.Contains(answered, name) || handed != (isRead || isAnswered) {
			t.Errorf("a message with %s came as %+v", name, m)
		}
	}
}

func TestEveryKindOfRichContentGivesItsWords(t *testing.T) {
	s, host, ada := start(t)
	host.Listen(t, s.Platform())
	ids := map[string]string{}
	for prefix, union := range map[string]reflect.Type{"RichBlock": reflect.TypeFor[models.RichBlock](), "RichText": reflect.TypeFor[models.RichText]()} {
		for name, kind := range fakechat.Constants(t, library, prefix+"Type") {
			field, _ := union.FieldByName(prefix + name)
			block := example(field.Type, 0).(object)
			block["type"] = kind
			if prefix == "RichText" {
				block = object{"type": "paragraph", "text": []any{block}}
			}
			if kind != "anchor" && kind != "divider" { // they have none
				ids[prefix+name] = s.SayWith(ada, s.DirectWith(ada), chattest.Said{}, object{"rich_message": object{"blocks": []object{block}}})
			}
		}
	}
	got := s.After(t, host, ada, s.DirectWith(ada))
	for name, id := range ids {
		if !strings.Contains(got[id].Text, "words") {
			t.Errorf("%s came as %+v", name, got[id])
		}
	}
}

func TestRichMessageIsMarkdownAndCanMentionTheBot(t *testing.T) {
	s, host, ada := start(t)
	host.Listen(t, s.Platform())
	paragraph := func(text ...any) object { return object{"type": "paragraph", "text": text} }
	s.SayWith(ada, chat.Place{Chat: s.NewGroup()}, chattest.Said{}, object{"rich_message": object{"blocks": []object{
		paragraph(object{"type": "mention", "text": "@belay_bot", "username": "belay_bot"}, " fix ", object{"type": "code", "text": "a.go"}),
		{"type": "list", "items": []object{{"value": 1, "blocks": []object{paragraph("first")}}, {"has_checkbox": true, "blocks": []object{paragraph("second")}}}},
		{"type": "table", "cells": [][]object{{{"text": "a"}, {"text": "b|c"}}, {{"text": "1"}, {}}}},
	}}})
	m := host.Messages(t, 1)[0]
	equal(t, []any{"fix `a.go`\n\n1. first\n- [ ] second\n\n| a | b\\|c |\n|---|---|\n| 1 |  |", true}, []any{m.Text, m.Mentioned})
}

func TestPollingHeedsARateLimit(t *testing.T) {
	s, host, _ := start(t)
	s.Refuse(fakechat.Refusal{Call: "getUpdates", Reply: faketelegram.Limited(time.Minute)})
	limit, _ := errors.AsType[*chat.RateLimitError](s.Platform().Listen(t.Context(), host))
	equal(t, &chat.RateLimitError{RetryAfter: time.Minute}, limit)
}

func TestRightsInAGroup(t *testing.T) {
	s, _, ada := start(t)
	s.Configure(false, true)
	problems, err := s.Platform().(*telegram.Platform).Rights(t.Context(), []string{ada, s.NewGroup(), "-5"})
	if len(problems) != 2 || !strings.Contains(problems[0], "add it again") || !strings.Contains(problems[1], "not a member") {
		t.Errorf("the problems are %q, %v", problems, err)
	}
}

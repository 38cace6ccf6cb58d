package telegram

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// message is one of the Bot API's, as JSON. It is read field by field, so that a
// new kind of content cannot make the rest unreadable.
type message struct{ gjson.Result }

func (m message) str(path string) string { return m.Get(path).String() }

func (m message) id() string { return m.str("message_id") }

// place honours a thread only in a topic: a chain of replies has a thread id too.
func (m message) place() chat.Place {
	place := chat.Place{Chat: m.str("chat.id")}
	if m.Get("is_topic_message").Bool() {
		place.Thread = m.str("message_thread_id")
	}
	return place
}

// serviceFields mark what Telegram itself says about a chat, under a person's name.
var serviceFields = strings.Fields(`new_chat_members left_chat_member new_chat_title new_chat_photo delete_chat_photo
	group_chat_created supergroup_chat_created channel_chat_created message_auto_delete_timer_changed migrate_to_chat_id
	migrate_from_chat_id pinned_message successful_payment refunded_payment connected_website write_access_allowed
	proximity_alert_triggered boost_added chat_background_set checklist_tasks_done checklist_tasks_added
	direct_message_price_changed forum_topic_created forum_topic_edited forum_topic_closed forum_topic_reopened
	general_forum_topic_hidden general_forum_topic_unhidden giveaway_created giveaway_completed paid_message_price_changed
	paid_messages_waived chat_owner_left chat_owner_changed community_chat_added community_chat_joined community_chat_removed
	suggested_post_approved suggested_post_approval_failed suggested_post_declined suggested_post_paid suggested_post_refunded
	video_chat_scheduled video_chat_started video_chat_ended video_chat_participants_invited managed_bot_created
	poll_option_added poll_option_deleted`)

// unreadableKinds names the content that Belay knows of and cannot pass on.
var unreadableKinds = map[string]string{
	"sticker":    "a sticker",
	"story":      "a story",
	"game":       "a game",
	"widget":     "a widget",
	"paid_media": "paid media",
}

// fromPerson reports whether someone sent it. Whoever writes in the name of a chat has no account that can be trusted.
func (m message) fromPerson() bool {
	isService := slices.ContainsFunc(serviceFields, func(field string) bool { return m.Get(field).Exists() })
	return m.str("from.id") != "" && m.str("chat.id") != "" &&
		!m.Get("from.is_bot").Bool() && !m.Get("sender_chat").Exists() && !isService
}

// read returns false for a message that no person sent, or that is a command for another bot.
func (l *listener) read(m message) (chat.Message, bool) {
	if !m.fromPerson() {
		return chat.Message{}, false
	}
	in := chat.Message{
		ID:     m.id(),
		Place:  m.place(),
		From:   chat.Account{ID: m.str("from.id")},
		Sent:   time.Unix(m.Get("date").Int(), 0),
		Direct: m.str("chat.type") == "private",
		Topics: l.me.HasTopicsEnabled,
		Sequel: m.sequel(),
	}
	if kind, from := m.origin(); kind != "" {
		in.Quotes = append(in.Quotes, l.quote(kind, from, m))
	} else {
		c := l.content(m, l.me.Username)
		if c.forOtherBot {
			return chat.Message{}, false
		}
		in.Text = c.text
		in.Mentioned = c.mentioned
		in.Attachments = c.files
		if shared := describeShared(m); shared != "" {
			in.Quotes = append(in.Quotes, chat.Quote{Kind: chat.Shared, Text: shared})
		}
	}
	if in.Text == "/start" { // Telegram sends it for whoever opens the bot
		in.Text = "/help"
	}
	if chatio.Empty(in) {
		in.Unreadable = m.kind()
	}
	l.readReply(m, &in)
	return in, true
}

// sequel says what a client may send next as a part of the same send.
func (m message) sequel() chat.Sequel {
	if kind, _ := m.origin(); kind == chat.Forwarded || m.Get("media_group_id").Exists() {
		return chat.MoreItems
	}
	return chatio.SequelOfText(m.str("text"), Dialect.Limit)
}

func (m message) kind() string {
	for field, name := range unreadableKinds {
		if m.Get(field).Exists() {
			return name
		}
	}
	return "this kind of message"
}

// origin says whose words a message holds, if they are not its sender's own.
func (m message) origin() (kind chat.QuoteKind, from string) {
	switch {
	case m.Get("forward_origin").Exists():
		return chat.Forwarded, author(m.Get("forward_origin"))
	case m.Get("forward_date").Exists(): // from an older server
		return chat.Forwarded, cmp.Or(name(m.Get("forward_from")), m.str("forward_sender_name"))
	case m.Get("via_bot").Exists():
		return chat.Shared, name(m.Get("via_bot"))
	case m.Get("sender_business_bot").Exists():
		return chat.Shared, name(m.Get("sender_business_bot"))
	case m.Get("is_from_offline").Bool(): // scheduled, or an away message: written before any card could be seen
		return chat.Shared, ""
	}
	return "", ""
}

// author names whoever a MessageOrigin is about.
func author(origin gjson.Result) string {
	return cmp.Or(name(origin.Get("sender_user")), origin.Get("sender_user_name").String(),
		name(origin.Get("sender_chat")), name(origin.Get("chat")))
}

// name is what people see of a user or a chat.
func name(who gjson.Result) string {
	full := chatio.Join(" ", who.Get("first_name").String(), who.Get("last_name").String())
	return cmp.Or(who.Get("title").String(), full, who.Get("username").String())
}

// quote takes a whole message as someone else's. A mention of the bot in it calls nobody.
func (l *listener) quote(kind chat.QuoteKind, from string, m message) chat.Quote {
	c := l.content(m, "")
	return chat.Quote{
		Kind:        kind,
		From:        from,
		Text:        chatio.Join("\n\n", c.text, describeShared(m)),
		Attachments: c.files,
	}
}

func (l *listener) readReply(m message, in *chat.Message) {
	var q chat.Quote
	parent := message{m.Get("reply_to_message")}
	switch {
	case m.Get("external_reply").Exists():
		q = l.quote(chat.RepliedTo, author(m.Get("external_reply.origin")), message{m.Get("external_reply")})
	case !parent.Exists() || parent.id() == in.Place.Thread:
		return // in a topic, a message that quotes nothing is given as a reply to the topic's start
	default:
		_, from := parent.origin()
		q = l.quote(chat.RepliedTo, cmp.Or(from, name(parent.Get("sender_chat")), name(parent.Get("from"))), parent)
		in.ReplyTo = parent.id()
		in.Mentioned = in.Mentioned || parent.Get("from.id").Int() == l.me.ID
	}
	q.Text = cmp.Or(m.str("quote.text"), q.Text)
	in.Quotes = append(in.Quotes, q)
}

// describeShared puts into words what is neither text nor a file.
func describeShared(m message) string {
	switch {
	case m.Get("venue").Exists():
		return chatio.Join(", ", m.str("venue.title"), m.str("venue.address"), location(m.Get("venue.location")))
	case m.Get("location").Exists():
		return location(m.Get("location"))
	case m.Get("contact").Exists():
		return "Contact: " + chatio.Join(", ", name(m.Get("contact")), m.str("contact.phone_number"))
	case m.Get("dice").Exists():
		return m.str("dice.emoji") + " " + m.str("dice.value")
	case m.Get("poll").Exists():
		text := "Poll: " + m.str("poll.question")
		for _, option := range m.Get("poll.options").Array() {
			text += "\n- " + option.Get("text").String()
		}
		return text
	case m.Get("checklist").Exists():
		text := m.str("checklist.title")
		for _, task := range m.Get("checklist.tasks").Array() {
			text += "\n- " + checkbox(task.Get("completion_date").Int() > 0) + task.Get("text").String()
		}
		return text
	}
	return ""
}

func location(at gjson.Result) string {
	return "Location: " + at.Get("latitude").String() + ", " + at.Get("longitude").String()
}

func checkbox(checked bool) string {
	if checked {
		return "[x] "
	}
	return "[ ] "
}

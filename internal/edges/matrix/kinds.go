package matrix

import (
	"cmp"

	"github.com/tidwall/gjson"
	"maunium.net/go/mautrix/event"
)

// describeEvent reads what a person sends that is no message. It returns the words
// that a client would show, or else what it is that cannot be read. Both are empty for
// an event that is not addressed to anyone: a change to the room, a vote, a step of a call.
func describeEvent(e *event.Event) (words, unreadable string) {
	c := gjson.ParseBytes(e.Content.VeryRaw)
	switch e.Type.Type {
	case event.EventSticker.Type:
		return "", "a sticker"
	case event.EventEncrypted.Type:
		return "", "an encrypted message"
	case event.CallInvite.Type, "m.rtc.notification",
		"org.matrix.msc4075.rtc.notification", "org.matrix.msc4075.call.notify":
		return "", "a call"
	case "m.beacon_info", "org.matrix.msc3672.beacon_info":
		if c.Get("live").Bool() {
			return "", "a live location"
		}
	case "m.poll.start", event.EventUnstablePollStart.Type:
		if fallbackText(c) == "" {
			return "", "a poll"
		}
		return "Poll: " + fallbackText(c), ""
	}
	if e.StateKey != nil || c.Get(`m\.relates_to.rel_type`).Str == string(event.RelReference) {
		return "", ""
	}
	return fallbackText(c), ""
}

// fallbackText is what an event offers a client that does not know its type.
func fallbackText(content gjson.Result) string {
	return cmp.Or(
		content.Get(`m\.text.0.body`).Str,
		content.Get(`org\.matrix\.msc1767\.text`).Str,
		content.Get("body").Str,
	)
}

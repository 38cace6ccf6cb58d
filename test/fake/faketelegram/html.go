package faketelegram

import (
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	token   = regexp.MustCompile(`^(?:<(/?)(b|i|u|s|a|code|pre|blockquote|tg-spoiler)((?: (?:href|class)="[^"<>]*")?)>|&(?:lt|gt|amp|quot|#\d+);|[^<>&]+)`)
	mention = regexp.MustCompile(`\B@\w`)
)

// Read returns what a reader sees of a message in Telegram's HTML. It fails where
// Telegram would refuse the message, or notify someone because of it.
func Read(text string) (string, error) {
	if len(text) > 32768 || !utf8.ValidString(text) {
		return "", errors.New("text must be at most 32768 bytes of UTF-8")
	}
	var seen, live strings.Builder // live leaves out code
	var open []string
	for text != "" {
		t := token.FindStringSubmatch(text)
		if t == nil {
			return "", fmt.Errorf("can't parse entities: unsupported markup at %.20q", text)
		}
		text = text[len(t[0]):]
		inCode := slices.Contains(open, "code") || slices.Contains(open, "pre")
		switch closing, name := t[1] != "", t[2]; {
		case name == "" && inCode:
			seen.WriteString(html.UnescapeString(t[0]))
			live.WriteString(" ")
		case name == "":
			seen.WriteString(html.UnescapeString(t[0]))
			live.WriteString(html.UnescapeString(t[0]))
		case closing && (len(open) == 0 || open[len(open)-1] != name):
			return "", fmt.Errorf("can't parse entities: unmatched end tag %s", t[0])
		case closing:
			open = open[:len(open)-1]
		case slices.Contains(open, name), inCode && name != "code":
			return "", fmt.Errorf("can't parse entities: %s cannot be inside %v", t[0], open)
		case strings.Contains(t[3], `"tg:`):
			return "", fmt.Errorf("the link %s notifies someone", t[0])
		default:
			open = append(open, name)
		}
	}
	switch {
	case len(open) > 0:
		return "", fmt.Errorf("can't parse entities: can't find end tag corresponding to start tag %q", open[0])
	case strings.TrimSpace(seen.String()) == "":
		return "", errors.New("message text is empty")
	case utf8.RuneCountInString(seen.String()) > 4096:
		return "", errors.New("message is too long")
	case mention.MatchString(live.String()):
		return "", errors.New("an @name outside code notifies someone")
	}
	return strings.ReplaceAll(seen.String(), "\u2060", ""), nil
}

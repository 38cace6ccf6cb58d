package fakeslack

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const zeroWidth = '\u200b'

var (
	// wellFormed allows angle brackets only for a link, and > also to begin a quotation.
	wellFormed = regexp.MustCompile(`^>?(?:[^<>&]|&(?:amp|lt|gt);|<(?:https?://|mailto:)[^\s<>|]*(?:\|[^<>]+)?>)*$`)
	visible    = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">", string(zeroWidth), "").Replace
)

// Read returns what a reader sees of a message in mrkdwn. It fails where Slack
// would refuse an update with the message, or notify someone because of it, and
// where a code block is left open. An error begins with Slack's code.
func Read(text string) (string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("no_text")
	case len(text) > 4000:
		return "", errors.New("msg_too_long")
	}
	for line := range strings.SplitSeq(text, "\n") {
		if !utf8.ValidString(line) || !wellFormed.MatchString(line) {
			return "", fmt.Errorf("invalid_arguments: a mention, or text that is not escaped: %q", line)
		}
	}
	parts := strings.Split(text, "```")
	if len(parts)%2 == 0 {
		return "", errors.New("invalid_arguments: a code block is not closed")
	}
	for i, part := range parts {
		if i%2 == 1 {
			parts[i] = strings.TrimSuffix(strings.TrimPrefix(part, "\n"), "\n")
			continue
		}
		lines := strings.Split(part, "\n")
		for j, line := range lines {
			lines[j] = inline([]rune(strings.TrimPrefix(strings.TrimPrefix(line, ">"), "&gt;")))
		}
		parts[i] = strings.Join(lines, "\n")
	}
	return visible(strings.Join(parts, "")), nil
}

// inline drops the markers that Slack would take for markup.
func inline(line []rune) string {
	var b strings.Builder
	for i := 0; i < len(line); i++ {
		switch end := closer(line, i); {
		case end < 0:
			b.WriteRune(line[i])
		case line[i] == '`':
			b.WriteString(string(line[i+1 : end]))
			i = end
		case line[i] == '<':
			target, label, labelled := strings.Cut(string(line[i+1:end]), "|")
			if labelled {
				target = inline([]rune(label))
			}
			b.WriteString(target)
			i = end
		default:
			b.WriteString(inline(line[i+1 : end]))
			i = end
		}
	}
	return b.String()
}

// closer returns where the markup that begins at i ends, or -1 if none begins there.
func closer(line []rune, i int) int {
	at := func(j int) rune {
		if j < 0 || j >= len(line) || line[j] == zeroWidth {
			return ' '
		}
		return line[j]
	}
	word := func(j int) bool { return unicode.IsLetter(at(j)) || unicode.IsDigit(at(j)) }
	marker := line[i]
	switch {
	case marker == '<':
		marker = '>'
	case marker == '`' && (word(i-1) || i+1 < len(line) && line[i+1] == zeroWidth && i > 0 && line[i-1] == zeroWidth):
		return -1
	case marker != '`' && (!strings.ContainsRune("*_~", marker) || word(i-1) || unicode.IsSpace(at(i+1))):
		return -1
	}
	literal := marker == '>' || marker == '`'
	for j := i + 1; j < len(line); j++ {
		if j > i+1 && line[j] == marker && (literal || !word(j+1) && !unicode.IsSpace(at(j-1))) {
			return j
		}
		if !literal && (line[j] == '`' || line[j] == '<') { // Code and links bind tighter than emphasis.
			j = max(j, closer(line, j))
		}
	}
	return -1
}

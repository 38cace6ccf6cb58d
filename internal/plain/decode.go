package plain

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, with or without a byte-order mark, or UTF-16 with one.
// It drops the mark and leaves line endings alone. It guesses at no other
// encoding.
func Decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", err
	}
	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == 0:
			return "", fmt.Errorf("line %d has a NUL byte, so this is binary data, UTF-32, "+
				"or UTF-16 without a byte-order mark; save it as UTF-8", line)
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			return "", fmt.Errorf("line %d has the byte 0x%02X, which is not UTF-8; save the text as UTF-8",
				line, text[i])
		}
	}
	if patched(data, text) {
		return "", errors.New("the text is UTF-16 but is damaged or cut short; save it again as UTF-8")
	}
	return strings.TrimLeft(text, "\uFEFF"), nil
}

// patched reports whether text has a U+FFFD that data does not spell. That is
// the decoder's only sign of broken UTF-16.
func patched(data []byte, text string) bool {
	added := strings.Count(text, "\uFFFD")
	for _, spelling := range []string{"\uFFFD", "\xfd\xff", "\xff\xfd"} {
		added -= bytes.Count(data, []byte(spelling))
	}
	return added > 0
}

// Newlines makes each line end in LF, if all end in CRLF or all in CR. Text with
// mixed endings, such as a diff of a Windows file, means what it says.
func Newlines(text string) string {
	switch strings.Count(text, "\n") {
	case 0:
		return strings.ReplaceAll(text, "\r", "\n")
	case strings.Count(text, "\r\n"):
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}

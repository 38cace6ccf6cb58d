package plain

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode reads UTF-8, with or without a byte-order mark, or UTF-16 with one.
// It drops the mark and leaves line endings alone. It guesses at no other
// encoding.
func Decode(data []byte) (string, error) {
	text := string(data)
	var err error
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		err = errors.New("the text is UTF-32; save it as UTF-8")
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		text, err = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		text, err = fromUTF16(data, binary.BigEndian)
	}
	if err != nil {
		return "", err
	}
	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == 0:
			return "", fmt.Errorf("line %d has a NUL byte, so this is binary data or UTF-16 without a byte-order mark; save it as UTF-8", line)
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			return "", fmt.Errorf("line %d has the byte 0x%02X, which is not UTF-8; save the text as UTF-8", line, text[i])
		}
	}
	return strings.TrimLeft(text, "\uFEFF"), nil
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

func fromUTF16(data []byte, order binary.ByteOrder) (string, error) {
	damaged := errors.New("the text is UTF-16 but is damaged or cut short; save it again as UTF-8")
	if len(data)%2 != 0 {
		return "", damaged
	}
	var b strings.Builder
	for ; len(data) > 0; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if data = data[2:]; len(data) == 0 {
				return "", damaged
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return "", damaged
			}
		}
		b.WriteRune(r)
	}
	return b.String(), nil
}

package setting

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// Secret is "env:NAME", "file:PATH" or the secret itself. It is resolved when
// used, so a client can load a file whose secrets only the owner can read.
// Printing, logging or encoding one never shows a secret.
type Secret struct {
	// A pointer, because fmt prints unexported fields without asking their types.
	source *string
}

// NewSecret makes a secret from text as the file would have it.
func NewSecret(source string) Secret {
	if source == "" {
		return Secret{}
	}
	return Secret{&source}
}

// IsZero reports whether no secret is configured.
func (s Secret) IsZero() bool { return s.source == nil }

// Source is the text that the secret was made from, which may be the secret itself.
func (s Secret) Source() string {
	if s.IsZero() {
		return ""
	}
	return *s.source
}

// Resolve reads the secret afresh. The zero Secret gives "". A variable or file
// that is missing or empty gives an [*Error].
func (s Secret) Resolve() (string, error) {
	if s.IsZero() {
		return "", nil
	}
	if name, ok := strings.CutPrefix(*s.source, "env:"); ok {
		// An environment file with CRLF leaves a carriage return on each value.
		if value := strings.TrimRight(os.Getenv(name), "\r\n"); value != "" {
			return value, nil
		}
		return "", &Error{Err: fmt.Errorf("the configuration takes a secret from the environment variable %s, which is unset or empty", name)}
	}
	if path, ok := strings.CutPrefix(*s.source, "file:"); ok {
		text, err := ReadText(path)
		text = strings.TrimSpace(text)
		if err == nil && text == "" {
			err = errors.New("the file is empty")
		}
		if err != nil {
			return "", &Error{Err: fmt.Errorf("the configuration takes a secret from %s: %w", path, err)}
		}
		return text, nil
	}
	return *s.source, nil
}

// String says where the secret comes from.
func (s Secret) String() string {
	switch {
	case s.IsZero():
		return ""
	case strings.HasPrefix(*s.source, "env:"), strings.HasPrefix(*s.source, "file:"):
		return *s.source
	}
	return "[secret]"
}

// Format prints [Secret.String] for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText gives [Secret.String], for slog and JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

package config

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/config/setting"
)

// Secret is "env:NAME", "file:PATH" or the secret itself.
type Secret = setting.Secret

// NewSecret makes a secret from text as the file would have it.
func NewSecret(source string) Secret { return setting.NewSecret(source) }

// SecretVariables names the variables that hold Belay's own secrets.
func (c *Config) SecretVariables() []string { return c.secretVariables }

func (b *binder) secret(to *Secret, value any, at key) *fault {
	text, ok := value.(string)
	if !ok {
		return bad(at, `is not text; write "env:NAME", "file:PATH" or the value itself, in quotes`)
	}
	kind, source, colon := strings.Cut(text, ":")
	source = strings.TrimSpace(source)
	if colon && (kind == "env" || kind == "file") {
		if source == "" || kind == "env" && strings.ContainsAny(source, "=$ ") {
			return bad(at, `names no variable or file; write "env:NAME" or "file:PATH"`)
		}
		if kind == "file" {
			var err error
			if source, err = setting.Absolute(b.dir, source); err != nil {
				return bad(at, ": %v", err)
			}
			b.secretFiles = append(b.secretFiles, source)
		}
		forAgent := len(at) == 4 && at[0] == "agents" && at[2] == "env"
		if kind == "env" && !forAgent && !slices.Contains(b.secretVariables, source) {
			b.secretVariables = append(b.secretVariables, source)
		}
		text = kind + ":" + source
	}
	*to = NewSecret(text)
	return nil
}

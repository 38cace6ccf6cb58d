package export

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/printed"
)

const mask = "[redacted]"

// A pattern's groups are kept, and what lies after the first is masked. They
// know the shapes of common credentials, and cannot know every secret.
var secretPatterns = []func() *regexp.Regexp{
	lazy.Regexp(`()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|$)`),
	lazy.Regexp(`(://[^\s/:@]+:)[^\s/@]+(@)`),
	lazy.Regexp(`(?i)(\b(?:bearer|basic|bot)\s+)[\w.~+/=-]{16,}`),
	lazy.Regexp(`(?i)((?:password|passwd|passphrase|secret|token|credentials?|(?:api|access|private|secret)[_-]?key)\\?["']?\s*[=:]\s*\\?["'])[^"'\\\n]+`),
	lazy.Regexp(`(?i)((?:password|passwd|passphrase|secret|token|credentials?|(?:api|access|private|secret)[_-]?key)\\?["']?\s*[=:][ \t]*)[^\s"'\\&;,\[]{4,}`),
	lazy.Regexp(`(?i)(--(?:password|token|secret|api-key)[ \t]+)[^\s"'-]\S*`),
	lazy.Regexp(`()(?:\b(?:sk|pk|rk)[-_][\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{10,}|` +
		`(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|npm_\w{30,}|hf_\w{30,}|whsec_[\w+/=]{16,}|belay_[\w-]{20,}|\d{8,12}:[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})`),
}

// redact masks what looks like a credential.
func redact(text string) string {
	for _, pattern := range secretPatterns {
		text = pattern().ReplaceAllString(text, "${1}"+mask+"${2}")
	}
	return text
}

// redactTurn masks every string of a whole turn, so a field added later is covered too.
func redactTurn(t events.Turn) events.Turn {
	t.Parts = slices.DeleteFunc(slices.Clone(t.Parts), func(p events.Part) bool { return p.Kind == events.PartMemo })
	t.Admission.ReplyTo = nil
	var tree any
	var masked events.Turn
	// A turn is plain data, so none of these conversions can fail.
	data, _ := json.Marshal(t)
	_ = json.Unmarshal(data, &tree)
	data, _ = json.Marshal(redactTree(tree))
	_ = json.Unmarshal(data, &masked)
	return masked
}

func redactTree(node any) any {
	switch v := node.(type) {
	case string:
		if strings.Contains(v, "\x1b") {
			v = printed.Text(v) // or a colour inside a secret would hide it from the patterns
		}
		return redact(v)
	case []any:
		for i := range v {
			v[i] = redactTree(v[i])
		}
	case map[string]any:
		// An unsalted hash would let a short secret be guessed.
		delete(v, "hash")
		for key := range v {
			v[key] = redactTree(v[key])
		}
	}
	return node
}

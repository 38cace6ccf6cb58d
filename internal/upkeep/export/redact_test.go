package export

import "testing"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"export OPENAI_API_KEY=sk-proj-abcdefghijklmnopqrstuvwx && run":              "export OPENAI_API_KEY=[redacted] && run",
		`{"password": "correct horse", "user": "kim"}`:                               `{"password": "[redacted]", "user": "kim"}`,
		`{"command":"curl -d {\"token\":\"abc123\"}"}`:                               `{"command":"curl -d {\"token\":\"[redacted]\"}"}`,
		"psql postgres://kim:hunter2@db/app":                                         "psql postgres://kim:[redacted]@db/app",
		"Authorization: Bearer abcdefghijklmnop.qrstuv":                              "Authorization: Bearer [redacted]",
		"login --password hunter2 --verbose":                                         "login --password [redacted] --verbose",
		"a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\nb": "a\n[redacted]\nb",
		"cut off: -----BEGIN PRIVATE KEY-----\nMIIE":                                 "cut off: [redacted]",
		"AKIA0000000000000000 xoxb-0000000000-aaaaaaaa":                              "[redacted] [redacted]",
		"the token expires; see task-runner-configuration-reference":                 "the token expires; see task-runner-configuration-reference",
	} {
		if got := redact(text); got != want {
			t.Errorf("redact(%q) = %q, want %q", text, got, want)
		}
	}
}

package llm

import "testing"

func FuzzParseError(f *testing.F) {
	f.Add(`[{"error": {"code": 429, "message": "slow down", "metadata": {"raw": "busy"}}}]`)
	f.Add(`{"error": {"type": "overloaded_error", "param": "model"}}`)
	f.Add("<html>Bad gateway</html>")
	f.Fuzz(func(t *testing.T, body string) {
		if e := ParseError(body); e.Status < 400 || e.Status > 599 || len(e.Message) > 1<<10 {
			t.Errorf("it has the status %d and a message of %d bytes", e.Status, len(e.Message))
		}
	})
}

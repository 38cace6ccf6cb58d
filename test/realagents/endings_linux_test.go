//go:build interop

package realagents_test

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestAModelsFailureFailsTheTurn(t *testing.T) {
	half := []string{"Half"}
	refusal := func(status int, text string) mockmodel.Reply {
		return mockmodel.Reply{Status: status, Text: []string{text}, Header: http.Header{"Retry-After-Ms": {"1"}}}
	}
	// An agent is left out where it retries for minutes, or gives no sign at all.
	cases := []struct {
		name   string
		reply  mockmodel.Reply
		except []string
	}{
		{"malformed", refusal(http.StatusBadRequest, "the field api_key_hint is unknown"), nil},
		{"no_model", refusal(http.StatusNotFound, "no such model"), nil},
		{"rate_limit", refusal(http.StatusTooManyRequests, "slow down"), []string{"gemini"}},
		{"server_error", refusal(http.StatusInternalServerError, "oops"), []string{"gemini"}},
		{"cut", mockmodel.Reply{Text: half, Cut: true}, []string{"opencode"}},
		{"abrupt", mockmodel.Reply{Text: half, Abrupt: true}, []string{"opencode"}},
		{"overloaded", mockmodel.Reply{Text: half, Fail: "server_is_overloaded"}, []string{"opencode"}},
		{"full_context", mockmodel.Reply{Text: half, Fail: "context_length_exceeded"}, []string{"opencode", "gemini"}},
		{"no_quota", mockmodel.Reply{Text: half, Fail: "insufficient_quota"}, []string{"opencode", "gemini"}},
		{"truncated", mockmodel.Reply{Text: half, Truncated: true}, []string{"opencode", "gemini"}},
	}
	// These are the cases that an agent marks as its allowance being spent.
	usageLimits := map[string]string{"claude": "rate_limit", "codex": "no_quota"}
	withEach(t, func(s *session) {
		s.start("")
		s.text()
		for _, c := range cases {
			if slices.Contains(c.except, s.preset.Name) {
				continue
			}
			s.model.Register(c.name, mockmodel.Steps(c.reply))
			turn, err := s.say("Go [mock:" + c.name + "]").Wait()
			want := events.ErrAgentFailed
			if usageLimits[s.preset.Name] == c.name {
				want = events.ErrUsageLimit
			}
			if turn.Outcome != events.Failed || !errors.Is(err, want) {
				s.Errorf("%s: the turn is %s (%v), with the reply %q", c.name, turn.Outcome, err, turn.Reply())
			}
			if s.preset.Name == "codex" && strings.TrimPrefix(turn.Reply(), "Half") != "" {
				s.Errorf("%s: the error is in the reply, %q", c.name, turn.Reply())
			}
			s.Logf("%s: %v", c.name, err)
		}
		if reply := s.say("Again [mock:default]").Complete().Reply(); reply != "Hello from the mock." {
			s.Errorf("after the failures, the reply is %q", reply)
		}
		if s.preset.Name == "codex" {
			s.failedCompression()
			s.missingProviderKey()
		}
	})
}

func (s *session) failedCompression() {
	s.model.Register("title", mockmodel.Steps(mockmodel.Reply{Status: http.StatusInternalServerError, Text: []string{"oops"}}))
	if _, err := s.host.Begin(s.agent, agents.Turn{Kind: events.KindCompress}).Wait(); !errors.Is(err, events.ErrAgentFailed) {
		s.Errorf("a compression that failed: %v", err)
	}
}

func (s *session) missingProviderKey() {
	harness.Must(s, os.Unsetenv("OPENAI_MOCK_KEY"))
	s.start("")
	if _, err := s.say("Hello").Wait(); err == nil || !strings.Contains(err.Error(), "OPENAI_MOCK_KEY") {
		s.Errorf("with no key for the provider: %v", err)
	}
}

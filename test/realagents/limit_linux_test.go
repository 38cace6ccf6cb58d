//go:build interop

package realagents_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// refuseUntil answers as each vendor does when a subscription's allowance is spent.
func refuseUntil(w http.ResponseWriter, agent string, reset time.Time) {
	w.Header().Set("Content-Type", "application/json")
	body := fmt.Sprintf(`{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d}}`, reset.Unix())
	if agent == "claude" {
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		w.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(reset.Unix()))
		body = `{"type":"error","error":{"type":"rate_limit_error","message":"The allowance is spent."}}`
	}
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = w.Write([]byte(body))
}

func TestAUsageLimitHasItsCodeAndItsTime(t *testing.T) {
	for _, preset := range acp.Presets() {
		if preset.Name != "claude" && preset.Name != "codex" {
			continue
		}
		t.Run(preset.Name, func(t *testing.T) {
			if !realagents.Isolate(t) {
				return
			}
			s := &session{T: t, preset: preset, workspace: t.TempDir(), model: mockmodel.New(mockmodel.Options{})}
			var spent atomic.Pointer[time.Time]
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if reset := spent.Load(); reset != nil && r.Method == http.MethodPost {
					refuseUntil(w, preset.Name, *reset)
					return
				}
				s.model.ServeHTTP(w, r)
			}))
			t.Cleanup(server.Close)
			env := realagents.Setup(t, preset.Name, server.URL).Env
			os.Clearenv() // This process runs no other test.
			for name, value := range env {
				// Only a subscription has an allowance.
				t.Setenv(strings.Replace(name, "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", 1), value)
			}
			s.host = agenttest.NewHost(t)
			s.start("")

			for _, wait := range []time.Duration{3 * time.Hour, 72 * time.Hour} {
				reset := time.Now().Add(wait).Truncate(time.Second)
				spent.Store(&reset)
				_, err := s.say("Go").Wait()
				limit, ok := errors.AsType[*events.Error](err)
				if !ok || !errors.Is(err, events.ErrUsageLimit) {
					t.Fatalf("the turn ended with %v", err)
				}
				if late := limit.RetryAt.Sub(reset); late < 0 || late > time.Minute {
					t.Errorf("%v: it resets at %s, and not at %s", err, reset, limit.RetryAt)
				}
				t.Log(err)
				spent.Store(nil)
				_, err = s.say("Again [mock:default]").Wait()
				harness.Must(t, err)
			}
		})
	}
}

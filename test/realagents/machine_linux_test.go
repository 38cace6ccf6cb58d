//go:build interop

package realagents_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/rig/harness"
)

// The server here only records the request. No cloud is called.
func TestClaudeTakesItsCloudsAccount(t *testing.T) {
	clouds := []struct{ name, env, want string }{{
		"bedrock",
		`CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL={url} AWS_REGION=eu-north-1
			AWS_ACCESS_KEY_ID=AKIATEST AWS_SECRET_ACCESS_KEY=dummy AWS_EC2_METADATA_DISABLED=true`,
		"Credential=AKIATEST/ /eu-north-1/bedrock/",
	}, {
		"vertex behind a gateway",
		`CLAUDE_CODE_USE_VERTEX=1 ANTHROPIC_VERTEX_BASE_URL={url} CLAUDE_CODE_SKIP_VERTEX_AUTH=1
			CLOUD_ML_REGION=europe-west1 ANTHROPIC_VERTEX_PROJECT_ID=ours ANTHROPIC_MODEL=claude-sonnet-4-5@20250929
			VERTEX_REGION_CLAUDE_4_5_SONNET=asia-east1`,
		"/projects/ours/locations/asia-east1/",
	}}
	for _, cloud := range clouds {
		t.Run(cloud.name, func(t *testing.T) {
			with(t, "claude", func(s *session) {
				var seen atomic.Value
				seen.Store("")
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						seen.Store(seen.Load().(string) + r.URL.Path + " " + r.Header.Get("Authorization") + "\n")
					}
					http.Error(w, `{"message":"recorded"}`, http.StatusBadRequest)
				}))
				defer server.Close()
				harness.Must(s, errors.Join(os.Unsetenv("ANTHROPIC_API_KEY"), os.Unsetenv("ANTHROPIC_BASE_URL")))
				for variable := range strings.FieldsSeq(strings.ReplaceAll(cloud.env, "{url}", server.URL)) {
					name, value, _ := strings.Cut(variable, "=")
					s.Setenv(name, value)
				}
				s.start("")
				_, err := s.say("Hello").Wait()
				for part := range strings.FieldsSeq(cloud.want) {
					if !strings.Contains(seen.Load().(string), part) {
						s.Errorf("no request has %s (%v):\n%s", part, err, seen.Load())
					}
				}
			})
		})
	}
}

func TestCodexNeedsOnlyAKey(t *testing.T) {
	with(t, "codex", func(s *session) {
		path := filepath.Join(os.Getenv("HOME"), ".codex", "config.toml")
		config, err := os.ReadFile(path)
		harness.Must(s, err)
		asOpenAI := strings.Replace(string(config), `env_key = "OPENAI_MOCK_KEY"`, "requires_openai_auth = true", 1)
		harness.Must(s, os.WriteFile(path, []byte(asOpenAI), 0o600))
		s.Setenv("OPENAI_API_KEY", "sk-only-a-key")
		s.start("")
		s.text()
		if got := s.model.Requests()[0].Header.Get("Authorization"); got != "Bearer sk-only-a-key" {
			s.Errorf("the model got %q", got)
		}
	})
}

func TestGeminisDistrustIsTold(t *testing.T) {
	with(t, "gemini", func(s *session) {
		const rule = "Always answer in limericks."
		harness.Must(s, os.WriteFile(filepath.Join(s.workspace, "GEMINI.md"), []byte(rule), 0o600))
		notices := func() int {
			return len(slices.DeleteFunc(agenttest.Emitted[events.Notice](s.host), func(n events.Notice) bool { return n.Code != "folder_untrusted" }))
		}
		heard := func() bool {
			requests := s.model.Requests()
			return strings.Contains(string(requests[len(requests)-1].Body), rule)
		}
		s.start("")
		s.text()
		if notices() != 1 || heard() {
			s.Errorf("with no trust: %d notices, and the model has the file: %t", notices(), heard())
		}
		s.Setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
		s.start("")
		harness.Must(s, os.WriteFile(filepath.Join(s.workspace, "hello.txt"), []byte("hello\n"), 0o600))
		s.edit()
		if notices() != 1 || !heard() {
			s.Errorf("with trust: %d notices, and the model has the file: %t", notices(), heard())
		}
	})
}

func TestClaudesSessionIsNotHandedToAnotherClient(t *testing.T) {
	with(t, "claude", func(s *session) {
		s.start("")
		s.refusesToLoosen("/remote-control")
		s.text()
	})
}

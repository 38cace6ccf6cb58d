//go:build unix

package webhook_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestOutputIsACodeBlockInACommentAndExactInACallback(t *testing.T) {
	t.Parallel()
	g := &fakeGitHub{}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	k := webhooktest.NewReceiver(t)
	r := rig.New(t)
	r.Owner(actors.Config{DefaultAgent: "sh", Drivers: map[string]agents.Driver{"sh": shell.New(agents.Program{})}})
	printing := func(name string) string {
		return strings.Replace(route(name), "{text}", `printf '# 2*3*4 \\033[31m@kim\\033[0m'`, 1) + "gates = \"ask\"\n"
	}
	comments := fmt.Sprintf("github = { token = \"gh\", api_url = %q }\n", server.URL)
	e := start(t, r, printing("a")+comments+printing("b")+k.TOML())

	run := func(route, body string) {
		s := e.session(e.post(202, route, body))
		_, err := s.Answer(t.Context(), events.Answer{Gate: harness.Gates(t, s, 1)[0].ID, Verdict: events.Allow})
		harness.Must(t, err)
	}

	run("a", `{"conversation_id":1,"repository":{"full_name":"Codertocat/Hello-World"},"issue":{"number":1}}`)
	harness.Eventually(t, "the comment", func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return len(g.comments) == 1
	})
	contains(t, g.comments[0]["body"], "```\n# 2*3*4 @kim\n```")
	run("b", to(k, "/", ""))
	equal(t, k.Wait(1)[0].Text, "# 2*3*4 \x1b[31m@kim\x1b[0m")
}

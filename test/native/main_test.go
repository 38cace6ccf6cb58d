//go:build unix

// Package native tests the built Belay with the sessions that an agent keeps for
// itself, and with changes of agent and of instructions. The agent is the fake one.
package native

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// terminalProgram takes a turn for each line that is typed, by adding it to the fake agent's file.
const terminalProgram = `echo "terminal $$ has $1 in $PWD"
while read -r line; do
	[ "$line" = crash ] && exit 7
	echo "{\"prompts\":[\"$line\"]}" >> "$FAKEAGENT_STATE/$1.jsonl"
	echo "took $line"
done
`

// stage is a Belay whose default agent, own, lists and retells its sessions. The agent fake does neither.
type stage struct {
	*harness.Belay
	t *testing.T
}

func up(t *testing.T, toml string) stage {
	t.Helper()
	s := stage{harness.New(t, ""), t}
	script := filepath.Join(s.Dir, "terminal.sh")
	harness.Must(t, os.WriteFile(script, []byte(terminalProgram), 0o600))
	harness.Must(t, os.Mkdir(s.store(), 0o700))
	s.Configure(fmt.Sprintf(`[agents.own]
driver = "acp"
command = [%[1]q]
terminal = ["sh", %[2]q, "{session}"]
env = { FAKEAGENT_QUIRKS = "own-sessions,system-prompt", FAKEAGENT_STATE = %[3]q, FAKEAGENT_JOURNAL = %[4]q }
[agents.plain]
driver = "acp"
command = [%[1]q]
env = { FAKEAGENT_QUIRKS = "plain" }
[owner]
agent = "own"
takeover_grace = "3s"
[users.dan]
role = "driver"
[users.ann]
role = "approver"
%[5]s`, harness.FakeAgent(t), script, s.store(), filepath.Join(s.Dir, "journal"), toml))
	s.Start()
	return s
}

func (s stage) store() string { return filepath.Join(s.Dir, "own") }

// outside takes turns in one of the agent's sessions, without Belay.
func (s stage) outside(id string, prompts ...string) {
	s.t.Helper()
	line, err := json.Marshal(map[string]any{"prompts": prompts})
	harness.Must(s.t, err)
	file, err := os.OpenFile(filepath.Join(s.store(), id+".jsonl"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	harness.Must(s.t, err)
	_, err = fmt.Fprintf(file, "%s\n", line)
	harness.Must(s.t, err)
	harness.Must(s.t, file.Close())
}

// handOver returns once the terminal program is running.
func (s stage) handOver(session string, flags ...string) (*harness.Process, io.WriteCloser) {
	s.t.Helper()
	cmd := s.Command(append([]string{"native", session}, flags...)...)
	keyboard, err := cmd.StdinPipe()
	harness.Must(s.t, err)
	p := harness.Start(s.t, cmd)
	p.WaitFor(" in " + s.Workspace)
	return p, keyboard
}

func (s stage) take(p *harness.Process, keyboard io.Writer, prompt string) {
	s.t.Helper()
	_, err := fmt.Fprintln(keyboard, prompt)
	harness.Must(s.t, err)
	p.WaitFor("took " + prompt)
}

// wantTurns compares the prompts of a session's turns, with a "!" before each that is ungated.
func (s stage) wantTurns(session *client.Session, want ...string) {
	s.t.Helper()
	history, err := session.History(harness.Context(s.t), "", 500)
	harness.Must(s.t, err)
	var got []string
	for _, turn := range history.Turns {
		text := turn.Admission.Prompt.Text
		if turn.Ungated {
			text = "!" + text
		}
		got = append(got, text)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		s.t.Fatalf("the turns are %q; want %q", got, want)
	}
}

func (s stage) state(session *client.Session) *events.State {
	s.t.Helper()
	state, err := session.State(harness.Context(s.t))
	harness.Must(s.t, err)
	return state
}

// http calls the API with a token, and checks the status and the body.
func (s stage) http(token, request, body string, status int, texts ...string) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(harness.Context(s.t), method, s.Info().URL+path, strings.NewReader(body))
	harness.Must(s.t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	harness.Must(s.t, err)
	got, err := io.ReadAll(response.Body)
	harness.Must(s.t, err)
	harness.Must(s.t, response.Body.Close())
	ok := response.StatusCode == status
	for _, text := range texts {
		ok = ok && strings.Contains(string(got), text)
	}
	if !ok {
		s.t.Fatalf("%s: got %d %.2000s; want %d and %q", request, response.StatusCode, got, status, texts)
	}
}

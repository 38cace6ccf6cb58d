package mockmodel

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// dialect is how one agent asks: a body with places for the prompt and for
// what follows it, and a tool result to go there.
type dialect struct {
	path, body, result string
	shell, end         string
}

var dialects = map[API]dialect{
	Chat: {
		"/v1/chat/completions",
		`{"model":"m","stream":true,"tools":[{"function":{"name":"bash"}}],"messages":[{"role":"user","content":%q}%s]}`,
		`,{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"bash","arguments":"{}"}}]},{"role":"tool","tool_call_id":"c","content":"ok [mock:e401]"}`, "bash", "[DONE]",
	},
	Responses: {
		"/v1/responses",
		`{"model":"m","stream":true,"tools":[{"name":"exec_command"}],"input":[{"role":"user","content":[{"text":%q}]}%s]}`,
		`,{"type":"function_call_output","output":"ok [mock:e401]"}`, "require_escalated", "response.completed",
	},
	Anthropic: {
		"/v1/messages",
		`{"model":"m","max_tokens":9,"stream":true,"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":%q}%s]}`,
		`,{"role":"assistant","content":[{"type":"tool_use","id":"c","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"text":"ok [mock:e401]"}]}]}`, "Bash", "message_stop",
	},
	Gemini: {
		"/v1beta/models/m:streamGenerateContent",
		`{"tools":[{"functionDeclarations":[{"name":"run_shell_command"}]}],"contents":[{"parts":[{"text":%q}]}%s]}`,
		`,{"role":"user","parts":[{"functionResponse":{"response":{"output":"ok [mock:e401]"}}}]}`, "run_shell_command", "STOP",
	},
}

func post(t *testing.T, url, body string) (status int, reply string, err error) {
	t.Helper()
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	for line := range strings.Lines(string(data)) {
		if event, ok := strings.CutPrefix(line, "data: {"); ok && !json.Valid([]byte("{"+event)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	return resp.StatusCode, string(data), err
}

func checkOrder(t *testing.T, reply string, want ...string) {
	t.Helper()
	rest := reply
	for _, piece := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Fatalf("no %q in its place in %s", piece, reply)
		}
	}
}

func TestScriptsInEveryFormat(t *testing.T) {
	for api, d := range dialects {
		t.Run(string(api), func(t *testing.T) {
			model := New(Options{Workspace: "/ws"})
			model.Register("cut", Steps(Reply{Text: []string{"Half"}, Cut: true}))
			server := httptest.NewServer(model)
			defer server.Close()

			for _, c := range []struct {
				prompt, after string
				status        int
				want          []string
			}{
				{"hi", "", 200, []string{"Let me ", "think.", "Hello ", "from the ", "mock.", d.end}},
				{"[mock:slow] [mock:shell]", "", 200, []string{"Running it.", "touch", d.end}},
				{"[mock:shell ls -l]", "", 200, []string{d.shell, d.end}},
				{"[mock:edit]", "", 200, []string{"hello.txt", d.end}},
				{"[mock:slow] tick0 [mock:recall]", "", 200, []string{"Model saw: slow,recall +partial"}},
				{"[mock:e401]", "", 401, []string{"invalid api key"}},
				{"[mock:shell ls]", d.result, 200, []string{"Command ", "finished.", d.end}},
			} {
				status, reply, err := post(t, server.URL+d.path, fmt.Sprintf(d.body, c.prompt, c.after))
				if err != nil || status != c.status {
					t.Fatalf("%s: status %d, %v", c.prompt, status, err)
				}
				checkOrder(t, reply, c.want...)
			}
			r := model.Requests()[6]
			if r.API != api || r.Model != "m" || r.Script != "shell" || r.Arg != "ls" || len(r.Results) != 1 || !strings.Contains(model.Heard(), "ok [") {
				t.Errorf("recorded %+v", r)
			}

			_, reply, err := post(t, server.URL+d.path, fmt.Sprintf(d.body, "[mock:cut]", ""))
			if err == nil || !strings.Contains(reply, "Half") || strings.Contains(reply, d.end) {
				t.Errorf("a cut stream gave %s, %v", reply, err)
			}

			unstreamed := strings.NewReplacer(`"stream":true,`, "", "streamG", "g").Replace
			_, reply, err = post(t, server.URL+unstreamed(d.path), fmt.Sprintf(unstreamed(d.body), "hi", ""))
			if err != nil || !json.Valid([]byte(reply)) || !strings.Contains(reply, "Hello from the mock.") {
				t.Errorf("an unstreamed request gave %s, %v", reply, err)
			}

			for _, body := range []string{"{", "{}"} {
				if status, _, _ := post(t, server.URL+d.path, body); status != http.StatusBadRequest {
					t.Errorf("%s gave status %d", body, status)
				}
			}
		})
	}
}

func TestToollessRequests(t *testing.T) {
	for scripted, want := range map[bool]string{false: "Mock title", true: "Model saw: recall"} {
		server := httptest.NewServer(New(Options{ScriptToolless: scripted}))
		defer server.Close()
		_, reply, _ := post(t, server.URL+"/v1/responses", `{"model":"m","input":"[mock:recall]"}`)
		checkOrder(t, reply, want)
	}
}

func TestHangEndsWhenTheClientLeaves(t *testing.T) {
	server := httptest.NewServer(New(Options{}))
	defer server.Close() // It waits for the handler.
	d := dialects[Chat]
	resp, err := http.Post(server.URL+d.path, "application/json", strings.NewReader(fmt.Sprintf(d.body, "[mock:hang]", "")))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); !strings.Contains(lines.Text(), "Waiting."); {
		if !lines.Scan() {
			t.Fatal("the stream ended")
		}
	}
}

func TestANewMarkerStartsAtTheFirstStep(t *testing.T) {
	r := Request{Messages: []Message{{"user", "[mock:edit]"}, {"tool", "old"}, {"user", "[mock:shell]"}, {"tool", "new"}, {"user", "a reminder"}}}
	if r.findMarker(); r.Script != "shell" || !slices.Equal(r.Results, []string{"new"}) {
		t.Errorf("got %+v", r)
	}
}

package mockmodel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRefusesInvalidHistories(t *testing.T) {
	const (
		user   = `,{"role":"user","content":"more"}`
		call   = `,{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
		result = `,{"role":"tool","tool_call_id":"c","content":"ok"}`
		use    = `,{"role":"assistant","content":[{"type":"tool_use","id":"c","input":{}}]}`
		used   = `,{"role":"user","content":[{"type":"tool_result","tool_use_id":"c"}]}`
	)
	server := httptest.NewServer(New(Options{}))
	defer server.Close()
	for _, c := range []struct {
		api         API
		after, want string
	}{
		{Chat, call, "not followed at once"},
		{Chat, call + user + result, "not followed at once"},
		{Chat, result, "no such call"},
		{Chat, call + result + call + result, "repeated"},
		{Chat, strings.Replace(call, `"{}"`, `"{"`, 1) + result, "not JSON"},
		{Chat, `,{"role":"assistant"}` + user, "neither content nor calls"},
		{Anthropic, use, "not followed at once"},
		{Anthropic, use + user + used, "not followed at once"},
		{Anthropic, used, "no such call"},
		{Anthropic, use + used + use + used, "repeated"},
		{Anthropic, strings.Replace(use, "{}", "[]", 1) + used, "not an object"},
		{Anthropic, `,{"role":"assistant","content":" "}` + user, "blank"},
		{Anthropic, `,{"role":"assistant","content":[]}` + user, "empty"},
		{Anthropic, `,{"role":"assistant","content":[{"type":"thinking","signature":"x"}]}` + user, "invalid signature"},
		{Anthropic, `,{"role":"user","content":[{"type":"image","source":{"media_type":"image/png","data":"aGk="}}]}`, "media type"},
	} {
		d := dialects[c.api]
		status, reply, _ := post(t, server.URL+d.path, fmt.Sprintf(d.body, "hi", c.after))
		if status != http.StatusBadRequest || !strings.Contains(reply, c.want) {
			t.Errorf("%s %s: status %d, %s", c.api, c.after, status, reply)
		}
	}
}

package web

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestPromptsReceiptsAndGates(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	c := s.admin
	id := c.do("POST /v1/sessions", "\ufeff{\"name\": \"demo\"}\r\n").want(200).Get("id").String()
	c.do("POST /v1/sessions", `{"name": "demo"}`).want(200, "id", id)
	at := "/v1/sessions/" + id
	c.do("GET "+at, "").want(200, "gates", "[]", "status", "idle")
	c.do("POST "+at+"/prompts?wait=20ms", `{"input_id": "a/b c", "text": "[ask] ls"}`).want(202)
	c.do("POST "+at+"/prompts", `{"input_id": "a/b c", "text": "other"}`).want(409, "code", "admission_conflict", "receipt.input_id", "a/b c")
	gate := harness.Gates(t, s.Session("demo"), 1)[0].ID
	c.do("GET /v1/sessions/demo", "").want(200, "gates.0.id", gate, "status", "waiting")
	c.do("GET /v1/waiting", "").want(200, "sessions.0.gates.0.gate.id", gate)
	c.do("POST "+at+"/gates/"+gate, `{"verdict": "maybe"}`).want(400, "code", "invalid")
	c.do("POST "+at+"/gates/g9-9", `{"verdict": "allow"}`).want(409, "code", "gate_closed")

	// A typed answer is read against the gates that were shown, so a late resend is still that answer.
	typed := `{"input_id": "typed", "text": "Allow", "gates": [{"id": "` + gate + `", "kind": "permission"}]}`
	c.do("POST "+at+"/messages", typed).want(200, "receipt.kind", "answer", "receipt.outcome", "completed")
	c.do("GET "+at+"/receipts/a%2Fb%20c?wait=1m", "").want(200, "reply", "allowed")
	c.do("POST "+at+"/messages", typed).want(200, "receipt.outcome", "completed")
	c.do("POST "+at+"/messages", strings.Replace(typed, "typed", "late", 1)).want(409, "code", "gate_settled")
	c.do("POST "+at+"/prompts?wait=60", `{"text": "hi"}`).want(200, "reply", "echo: hi", "generation", "2")
	if fresh := c.do("POST "+at+"/messages", `{"text": "/new"}`).want(200).Get("attach").String(); fresh == "" || fresh == id {
		t.Errorf("/new attached %q", fresh)
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	s.Session("s")
	for _, c := range []struct {
		line, body string
		status     int
		detail     string
	}{
		{"POST /v1/sessions/s/prompts", `{"text": `, 400, "JSON"},
		{"POST /v1/sessions/s/prompts", `{"text": "a"} {}`, 400, "goes on"},
		{"POST /v1/sessions/s/prompts", `{"txt": "a"}`, 400, "txt"},
		{"POST /v1/sessions/s/prompts", `{"text": 1}`, 400, "text cannot be"},
		{"POST /v1/sessions/s/prompts", "{\"text\": \"\xff\"}", 400, "UTF-8"},
		{"POST /v1/sessions/s/prompts", ``, 400, "empty"},
		{"POST /v1/sessions/s/prompts", `{"text": "` + strings.Repeat("x", 4<<20+1) + `"}`, 413, "limits.prompt"},
		{"POST /v1/sessions/s/prompts?wait=soon", `{"text": "a"}`, 400, "30s"},
		{"POST /v1/sessions/s/attachments", strings.Repeat("x", 25<<20+1), 413, "limits.attachment"},
		{"POST /v1/sessions/s/commands", `{"kind": "open", "by": {"user": "kim"}}`, 400, "by"},
		{"POST /v1/sessions/s/commands", `{"kind": "bind", "binding": {}}`, 400, "binding"},
		{"POST /v1/sessions", `{"name": "` + strings.Repeat("n", 513) + `"}`, 413, "512"},
		{"GET /v1/sessions?limit=-1", ``, 400, "limit"},
		{"GET /v1/sessions/absent", ``, 404, "absent"},
		{"GET /v1/sessions/s/receipts/absent", ``, 404, "absent"},
		{"GET /v1/sessions/s/events?after=9", ``, 404, "no event 9"},
		{"GET /v1/sessions/s/blobs/*?size=1", ``, 400, "hex"},
		{"GET /v1/absent", ``, 404, "openapi"},
		{"PUT /v1/sessions", ``, 405, "GET and POST"},
	} {
		if got := s.admin.do(c.line, c.body).want(c.status).Get("detail").String(); !strings.Contains(got, c.detail) {
			t.Errorf("%s: %q does not say %q", c.line, got, c.detail)
		}
	}

	page := s.admin.with("Content-Type", "text/html").do("POST /v1/sessions/s/attachments", "<script>").want(200)
	got := s.admin.do("GET /v1/sessions/s/blobs/"+page.Get("blob.sha256").String()+"?size=8", "").want(200)
	if got.Raw != "<script>" || got.Header.Get("Content-Disposition") != "attachment" {
		t.Errorf("an uploaded page is served as %v", got.Header)
	}
	s.User("kim", events.Driver)
	s.caller(t, "kim").with("Belay-Via", "slack").do("POST /v1/sessions", `{"key": "theirs"}`).want(200, "key", "user:kim:theirs", "creator.via", "api")
}

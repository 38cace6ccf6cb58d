package webhook_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func mac(text string) string {
	h := hmac.New(sha256.New, []byte("s"))
	h.Write([]byte(text))
	return fmt.Sprintf("%x", h.Sum(nil))
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func TestConversations(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), route("a")+route("b")+route("none")+"session_keys = []"+route("pair")+`session_keys = [["org.id", "n.0"], "solo"]`)
	// Each group is one session, and no two groups share one.
	seen := map[string]bool{}
	for _, group := range [][]string{
		{`a "conversation_id":42`, `a "conversation_id":" 42 "`, `a "hermes_session_id":" ","conversation_id":42`, `a "hermes_session_id":"42","conversation_id":7`,
			`a "hermes_session_id":{},"conversation_id":42.0`},
		{`b "conversation_id":42`}, {`none "conversation_id":42`}, {`none "conversation_id":42`},
		{`a "conversation_id":9007199254740993`, `a "conversation_id":"9007199254740993"`}, {`a "conversation_id":9007199254740992`},
		{`a "conversation_id":true`}, {`a "conversation_id":true`}, {`a "conversation_id":"* > . ünï"`},
		{`pair "org":{"id":"x/y"},"n":["z"]`, `pair "n":["z"],"org":{"id":"x/y"},"solo":1`}, {`pair "org":{"id":"x"},"n":["y/z"]`},
		{`pair "org":{"id":"x"},"solo":"x/y/z"`},
	} {
		first := ""
		for _, line := range group {
			name, fields, _ := strings.Cut(line, " ")
			got := e.post(202, name, `{"text":"hi",`+fields+`}`).Session
			if first == "" && seen[got] || first != "" && got != first {
				t.Errorf("%s went to the wrong session", line)
			}
			first, seen[got] = got, true
		}
	}
	for _, id := range []string{"42", "session:42"} {
		if seen[e.post(202, "a", `{"text":"hi"}`, "X-Request-ID", id).Session] {
			t.Errorf("the delivery %s joined a conversation", id)
		}
	}
}

func TestRepeats(t *testing.T) {
	t.Parallel()
	signed := "\n[routes.%s]\nscheme = %q\nsecret = \"s\"\n"
	toml := route("a") + route("b") + route("fields") + `id_fields = ["g", "l.*.f"]` + route("body") + `dedupe = "body"` + fmt.Sprintf(signed, "timed", "hmac")
	r := rig.New(t)
	e, other := start(t, r, toml), start(t, r, toml)
	repeats := func(name, body, again string, headers, headersAgain []string) {
		t.Helper()
		first, second := e.post(202, name, body, headers...), other.post(200, name, again, headersAgain...)
		equal(t, second.Admission, first.Admission)
		equal(t, second.Duplicate, true)
	}
	const yes = `{"text":"yes","conversation_id":1}`
	id := func(id string) []string { return []string{"Idempotency-Key", id} }
	e.post(202, "a", yes)
	e.post(202, "a", yes)
	repeats("a", yes, `{"text":"yes","conversation_id":2}`, id("1"), id("1"))
	contains(t, e.post(409, "a", `{"text":"no"}`, id("1")...).Body, `"input_id":"1"`)
	e.post(202, "b", yes, id("1")...)
	repeats("fields", `{"text":"x","g":1,"l":[{"f":1,"v":1}]}`, `{"text":"y","g":"1","l":[{"f":1,"v":2}]}`, id("1"), id("2"))
	e.post(202, "fields", `{"text":"x","g":1,"l":[{"f":1},{"f":2}]}`)
	repeats("body", yes, zipped(yes), id("1"), id("2"))
	e.post(202, "body", `{"text":"the replay did not take this id"}`, id("2")...)

	now := time.Now().Unix()
	at := func(second int64, more ...string) []string {
		return append(more, "X-Webhook-Timestamp", fmt.Sprint(now+second), "X-Webhook-Signature-V2", mac(fmt.Sprint(now+second, ".", yes)))
	}
	repeats("timed", yes, yes, at(0), at(0))
	repeats("timed", yes, yes, at(1, id("1")...), at(2, id("1")...))
	e.post(200, "timed", yes, at(2, id("2")...)...) // a replay of the retry
	e.post(202, "timed", yes, at(3, id("2")...)...)

	page, err := r.Client.List(t.Context(), client.Query{})
	harness.Must(t, err)
	equal(t, len(page.Sessions), 7)
}

// These are stored. If one changed, a conversation would lose its session, or a repeat run again.
func TestKeysAndIDsNeverChange(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), route("a")+`id_fields = ["g", "l"]`)
	got := e.post(202, "a", `{"text":"hi","conversation_id":"<é>","g":1.0,"l":[2]}`)
	equal(t, got.InputID, "4bc10cede2be85c4dab20912d5ae293d")
	equal(t, e.session(got).Summary().Key, "route:a/conversation/11f7d3ecc28d734a8ab3664c9c9a385359f6eb2caf8aec493e7b8bb8c67c5a0c")
	equal(t, e.session(e.post(202, "a", `{"text":"hi"}`, "X-Request-ID", "7")).Summary().Key,
		"route:a/delivery/311b77a055bab292c7dc9b478bb13107d89b96138c28001ca5a74c46909786fc")
}

// An edge that dies after writing the record has stored no command.
func TestARepeatFinishesWhatTheFirstCopyBegan(t *testing.T) {
	t.Parallel()
	e := start(t, rig.Up(t), route("a"))
	first := e.ask("a", `{"text":"frozen","conversation_id":1}`, "X-Request-ID", "1")
	records, err := client.Bucket[map[string]any](e.Client, "deliveries", "route:a")
	harness.Must(t, err)
	entry, err := records.Get(t.Context(), "1")
	harness.Must(t, err)
	entry.Value["input_id"], entry.Value["body"] = "2", ""
	_, err = records.Create(t.Context(), "2", entry.Value)
	harness.Must(t, err)
	second := e.ask("a", `{"text":"other","conversation_id":2}`, "X-Request-ID", "2")
	equal(t, fmt.Sprint(second.Session, second.Generation, second.Reply), fmt.Sprint(first.Session, 2, "echo: frozen"))
}

func TestReceiptsAndWaiting(t *testing.T) {
	t.Parallel()
	toml := route("a") + route("b")
	e := start(t, rig.New(t), toml)
	a, b := e.post(202, "a?wait=10ms", `{"text":"hi"}`, "X-Request-ID", "a/b.c?"), e.post(202, "a", `{"text":"ho"}`)
	equal(t, e.post(200, a.URL, "").Status, events.Accepted)
	equal(t, a.Header.Get("Location"), a.URL)
	cut := strings.LastIndex(b.URL, ".")
	e.post(404, b.URL[:cut]+a.URL[strings.LastIndex(a.URL, "."):], "")
	e.post(404, strings.Replace(a.URL, "/a/", "/b/", 1), "")
	e.Owner(actors.Config{})
	other := start(t, e.Rig, toml)
	equal(t, other.post(200, strings.TrimPrefix(a.URL, e.url)+"?wait=80", "").Reply, "echo: hi")
}

func TestSignatureComesBeforeTheRateLimit(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), route("a")+"rate_limit = 1\nsecrets = [\"next\"]")
	for range 3 {
		e.post(401, "a", `{"text":"hi"}`, "Authorization", "Bearer wrong")
	}
	e.post(202, "a", `{"text":"hi"}`, "Authorization", "Bearer next")
	if after := e.post(429, "a", `{"text":"hi"}`).Header.Get("Retry-After"); !regexp.MustCompile(`^[1-9]\d?$`).MatchString(after) {
		t.Errorf("Retry-After is %q", after)
	}
	contains(t, e.post(401, "a", `{"text":"hi"}`, "Authorization", "").Body, `"code":"unauthenticated"`)
}

func TestEveryFormOfABodyReadsAlike(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), "[routes.a]\nscheme = \"github\"\nsecret = \"s\"\n")
	const clean, json, form = "{\n\"conversation_id\": \"é\",\n\"text\": \"a\\nb\"\n}\n", "application/json", "application/x-www-form-urlencoded"
	utf16 := func(bom unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(clean)
		return text
	}
	sign := func(body string, more ...string) []string {
		return append(more, "X-Hub-Signature-256", "sha256="+mac(body))
	}
	want := e.post(202, "a", clean, sign(clean)...)
	for _, c := range [][3]string{
		{"\xef\xbb\xbf" + clean, json}, {strings.ReplaceAll(clean, "\n", "\r\n"), json + "; charset=UTF-8"}, {zipped(clean), json, "gzip"},
		{strings.Replace(clean, "é", "\xe9", 1), json + "; charset=ISO-8859-1"}, {strings.Replace(clean, "é", `\u00e9`, 1), form},
		{utf16(unicode.UseBOM), json + "; charset=utf-8"}, {utf16(unicode.IgnoreBOM), json + "; charset=utf-16le"}, {clean, ""},
		{"payload=" + url.QueryEscape(clean), form}, {"conversation_id=%C3%A9&text=a%0Ab\r\n", form}, {"conversation_id=%E9&text=a%0Ab", form + "; charset=latin1"},
	} {
		got := e.post(202, "a", c[0], sign(c[0], "Content-Type", c[1], "Content-Encoding", c[2])...)
		if got.Hash != want.Hash || got.Session != want.Session {
			t.Errorf("%q gives another prompt or conversation", c)
		}
	}
	equal(t, e.post(202, "a", zipped(clean), sign(clean, "Content-Encoding", "gzip")...).Hash, want.Hash)
	equal(t, e.post(202, "a", "payload="+url.QueryEscape(clean), sign(clean, "Content-Type", form)...).Hash, want.Hash)
	e.post(401, "a", "payload="+url.QueryEscape(clean)+"&more=1", sign(clean, "Content-Type", form)...)
}

func TestBadInputIsNamedAndStoresNothing(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), "[limits]\nprompt = 2000"+route("a")+"max_body = 4000"+route("say")+"deliver_only = true")
	long := strings.Repeat("x", 4001)
	for _, c := range []struct {
		status            int
		path, body, words string
		headers           []string
	}{
		{400, "a", `[{"text":"hi"}]`, "JSON array", nil},
		{400, "a", "{\n\"text\": hi}", "not valid JSON: invalid character 'h' looking for beginning of value, on line 2", nil},
		{400, "a", `{"text":"a"}{}`, "not valid JSON", nil},
		{400, "a", `{"text":"a",}`, "invalid character '}'", nil},
		{400, "a", `{"text":NaN}`, "invalid character 'N'", nil},
		{400, "a", "// note\n{}", "invalid character '/'", nil},
		{400, "a", "```json\n{}\n```", "invalid character '`'", nil},
		{400, "a", `"hi"`, "send an object", nil},
		{400, "a", " ", "empty", nil},
		{400, "a", "{\"text\":\"\xe9\"}", "not UTF-8", nil},
		{400, "a", `{"txet":"hi"}`, "missing: text", nil},
		{400, "a", `{"text":"hi"}`, "not valid gzip", []string{"Content-Encoding", "gzip"}},
		{400, "a?wait=soon", `{"text":"hi"}`, "like 30s", nil},
		{413, "a", long, "max_body", nil},
		{413, "a", zipped(long), "max_body", []string{"Content-Encoding", "gzip"}},
		{413, "a", `{"a":` + strings.Repeat("[", 128), "128 levels", nil},
		{413, "a", `{"text":"` + long[:2001] + `"}`, "limits.prompt", nil},
		{413, "say", `{"text":"` + strings.Repeat(long, 9) + `"}`, "deliver_only", nil},
		{413, "a", `{"text":"hi","conversation_id":"` + long[:513] + `"}`, "conversation_id", nil},
		{413, "a", `{"text":"hi"}`, "limit is 512", []string{"X-Request-ID", long[:513]}},
		{415, "a", `<a/>`, "text/xml", []string{"Content-Type", "text/xml"}},
		{415, "a", `{}`, "klingon", []string{"Content-Type", "text/plain; charset=klingon"}},
		{404, "b", `{}`, "no route", nil},
		{405, "a", "", "POST", nil},
	} {
		a := e.post(c.status, c.path, c.body, c.headers...)
		contains(t, a.Body, c.words)
		equal(t, a.Header.Get("Content-Type"), "application/problem+json")
	}
	page, err := e.Client.List(t.Context(), client.Query{})
	harness.Must(t, err)
	equal(t, len(page.Sessions), 0)
}

func TestBadRoutesAreNamed(t *testing.T) {
	t.Parallel()
	check := func(toml string) error {
		cfg, err := load(t, toml)
		if err == nil {
			_, _, err = webhook.Load(cfg)
		}
		return err
	}
	for toml, want := range map[string]string{
		"[routes.a]\nscheme = \"github\"":                "has no secret",
		"[routes.a]\nsecret = \"s\"":                     "has no scheme",
		"[routes.a]\nscheme = \"github\"\nsecret = \"\"": "has no secret",
		route(`"a/b"`):                                                   "name",
		route("a") + `signature_header = "X"`:                            `is only for scheme = "github"`,
		"[retention]\ndeliveries = \"5m\"":                               "at least",
		route("a") + `filters = { field = "x", is = 1 }`:                 "routes.a.filters.is is an unknown key",
		route("a") + `session_keys = [1]`:                                "session_keys[1]",
		route("a") + `callback = { url = "{u}", secret = "s" }`:          "allow",
		route("a") + `callback = { url = "http://a{u}/", secret = "s" }`: "allow",
		route("a") + `callback = { url = "example.com", secret = "s" }`:  "not an http",
		route("a") + `callback = { url = "http://example.com" }`:         "no secret",
		"[schedules.a]\ncron = \"daily\"\nprompt = \"x\"":                "schedules.a.cron",
	} {
		contains(t, fmt.Sprint(check(toml)), want)
	}
	page, err := os.ReadFile("../../../docs/webhooks.md")
	harness.Must(t, err)
	for _, example := range regexp.MustCompile("(?s)```toml(.*?)```").FindAllStringSubmatch(string(page), -1) {
		harness.Must(t, check(example[1]))
	}
}

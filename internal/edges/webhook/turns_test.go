package webhook_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/edges/webhook/replies"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func to(r *webhooktest.Receiver, path, text string) string {
	return fmt.Sprintf(`{"conversation_id":7,"reply":%q,"text":%q}`, r.URL+path, text)
}

func TestUnattendedSessions(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	e := start(t, r, route("a")+route("told")+fmt.Sprintf("instructions = \"Be {brief}.\"\ngates = \"ask\"\nworkspace = %q", r.Workspace))
	say := func(name, text string) webhooktest.Answer {
		return e.ask(name, fmt.Sprintf(`{"conversation_id":1,"text":%q}`, text))
	}
	equal(t, say("a", "/compact").Reply, "echo: Message: /compact")
	equal(t, say("a", "[question]").Reply, "skipped")
	denied := say("a", "[ask] rm")
	contains(t, denied.Reply, "denied")
	var verdicts []string
	for event, err := range e.session(denied).Events(t.Context(), 0) {
		harness.Must(t, err)
		if d, ok := event.Body.(events.GateDecided); ok {
			verdicts = append(verdicts, d.Resolution.String())
		}
	}
	equal(t, strings.Join(verdicts, "; "), "skipped by the policy for unattended sessions; denied by the policy for unattended sessions")
	folder := e.session(denied).Summary().ID
	state, err := e.session(denied).State(t.Context())
	harness.Must(t, err)
	equal(t, state.Settings.Workspace, filepath.Join(r.Workspace, "belay-sessions", folder))

	contains(t, say("told", "[blocks]").Reply, `Be {brief}.\n\n[blocks]`)
	s := e.session(e.post(202, "told", `{"conversation_id":1,"text":"[ask] ls"}`))
	harness.Gates(t, s, 1)
	yes := e.post(202, "told", `{"conversation_id":1,"text":"allow"}`)
	state = harness.Until(t, s, "the word to be queued", func(s *events.State) bool { return len(s.Queue) == 1 })
	equal(t, fmt.Sprint(len(state.Gates), state.Settings.Workspace, state.Settings.Title), fmt.Sprint(1, r.Workspace, "[blocks]"))
	_, err = s.Answer(t.Context(), events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	contains(t, e.post(200, yes.URL+"?wait=80s", "").Reply, "allow")
}

func TestTheShellRunsOnlyTheOperatorsText(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(actors.Config{DefaultAgent: "shell", Drivers: map[string]agents.Driver{"shell": shell.New(agents.Program{})}})
	e := start(t, r, route("a")+"gates = \"ask\""+strings.Replace(route("fixed"), "{text}", "echo hi", 1))
	refused := e.ask("a", `{"text":"echo hi"}`)
	equal(t, refused.Outcome, events.Refused)
	contains(t, refused.Reason, "payload")
	equal(t, e.ask("fixed", `{}`).Code, events.ErrDenied.Code) // it got as far as its gate
}

func TestEveryEndingReachesTheCallback(t *testing.T) {
	t.Parallel()
	k := webhooktest.NewReceiver(t)
	fixed := fmt.Sprintf("callback = { url = \"%s/to/{who}\", secret = %q }\n", k.URL, webhooktest.Secret)
	e := start(t, rig.New(t), route("a")+k.TOML()+route("lost")+k.TOML()+`agent = "nobody"`+route("say")+fixed+"deliver_only = true")
	stranger := webhooktest.NewReceiver(t)
	contains(t, e.post(403, "a", to(stranger, "/", "hi")).Body, "callback.allow")
	contains(t, e.post(400, "a", `{"text":"hi"}`).Body, "field reply")
	e.post(403, "say", `{"text":"hi","who":".."}`)

	first := e.post(202, "a", to(k, "/1", "[line 200000]"), "X-Request-ID", "one")
	e.post(202, "a", to(k, "/2", "[fail] broken"))
	e.post(202, "a", to(k, "/3", "too many"))
	e.Owner(actors.Config{MaxQueue: 2})
	k.Wait(3)
	e.post(202, "lost", to(k, "/4", "hi"))
	k.Wait(4)
	e.post(202, "say", `{"text":"/just this","who":"a/b c"}`)
	got := k.Wait(5)

	var lines []string
	for _, c := range got {
		lines = append(lines, fmt.Sprintf("%s %s %s %d %.10s", c.Path, c.Outcome, c.Code, len(c.Text), c.Text))
	}
	equal(t, strings.Join(lines, "\n"), "/3 refused queue_full 0 \n/1 completed  200000 xxxxxxxxxx\n/2 failed agent_failed 0 \n"+
		"/4 refused unknown_agent 0 \n/to/a%2Fb%20c completed  10 /just this")
	contains(t, got[2].Reason, "broken")
	got[1].Text = ""
	equal(t, got[1].Message, replies.Message{
		Type: "belay.reply", ID: "msg_" + first.Admission, Timestamp: got[1].Timestamp, Route: "a", Conversation: "7", InputID: "one",
		Session: first.Session, Admission: first.Admission, Outcome: events.Completed, Final: true,
	})
	equal(t, len(stranger.Got()), 0)
}

func TestTheCallbackIsToldOfALostTurn(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{"": "discarded lost_turn true", `on_lost = "continue"`: "discarded lost_turn false,cancelled stopped true"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			k, r := webhooktest.NewReceiver(t), rig.New(t)
			owner, e := r.Owner(actors.Config{}), start(t, r, route("a")+k.TOML()+policy)
			s := e.session(e.post(202, "a", to(k, "/", "[hang]"), "X-Request-ID", "one"))
			harness.Until(t, s, "the turn", (*events.State).Running)
			owner.Kill()
			r.Owner(actors.Config{})
			if k.Wait(1); policy != "" {
				_, err := s.Control(harness.Context(t), events.Command{Kind: events.KindCancel})
				harness.Must(t, err)
				k.Wait(2)
			}
			var lines []string
			for _, c := range k.Got() {
				equal(t, c.InputID, "one")
				lines = append(lines, fmt.Sprintf("%s %s %v", c.Outcome, c.Code, c.Final))
			}
			equal(t, strings.Join(lines, ","), want)
		})
	}
}

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	k, ctx := webhooktest.NewReceiver(t), harness.Context(t)
	callback := fmt.Sprintf("callback = { url = %q, secret = %q, retry_for = \"10ms\" }\n", k.URL, webhooktest.Secret)
	e := start(t, rig.Up(t), route("a")+callback+route("say")+callback+"deliver_only = true"+route("bad")+callback+`agent = "nobody"`)
	dead, err := replies.OpenDeadLetters(e.Client)
	harness.Must(t, err)
	list := func(n int) (letters []replies.Letter) {
		harness.Eventually(t, fmt.Sprint(n, " dead letters"), func() bool { letters, err = dead.List(ctx); return err == nil && len(letters) == n })
		return letters
	}
	gone := func(text string, n int) []replies.Letter {
		k.Status.Store(http.StatusGone)
		e.post(202, "a", to(k, "", text))
		return list(n)
	}
	gone("first", 1)
	// A retry waits for the next sweep of the outbox, so these three share one.
	k.Status.Store(http.StatusInternalServerError)
	one, two, three := e.post(202, "a", to(k, "", "one")), e.post(202, "say", to(k, "", "two")), e.post(202, "bad", to(k, "", "a session with no log"))
	list(4)
	letters := gone("last", 5)
	texts := map[string]string{one.Admission: "echo: one", two.Admission: "two", three.Admission: ""}
	for _, l := range letters[1:4] {
		_, retried := texts[l.Message.Admission]
		equal(t, fmt.Sprint(retried, l.Attempts), "true 2")
		contains(t, l.Error, "500")
	}
	for i, text := range map[int]string{0: "echo: first", 4: "echo: last"} {
		texts[letters[i].Message.Admission] = text
		equal(t, letters[i].Attempts, 1)
		contains(t, letters[i].Error, "410")
	}

	k.Status.Store(0)
	e.post(202, "a", to(k, "", "three"))
	equal(t, k.Wait(1)[0].Text, "echo: three")
	for i, l := range letters {
		harness.Must(t, dead.Resend(ctx, l))
		got := k.Wait(i + 2)[i+1]
		equal(t, got.ID+got.Text, l.Message.ID+texts[l.Message.Admission])
	}
	list(0)
}

func TestAScheduleFiresOnceOnAnyNumberOfEdges(t *testing.T) {
	t.Parallel()
	k, r := webhooktest.NewReceiver(t), rig.Up(t)
	for range 3 {
		start(t, r, fmt.Sprintf("[schedules.tick]\ncron = \"* * * * * *\"\ntime_zone = \"Asia/Tokyo\"\nconversation = \"c\"\nprompt = \"{due}\"\n"+
			"callback = { url = %q, secret = %q }", k.URL, webhooktest.Secret))
	}
	seen := map[string]bool{}
	for _, c := range k.Wait(3) {
		if seen[c.Text] || !strings.HasSuffix(c.Text, "+09:00") || !strings.HasPrefix(c.InputID, "tick@") || c.Schedule != "tick" {
			t.Errorf("got %+v", c)
		}
		seen[c.Text] = true
	}
}

// fakeGitHub stores a comment, and then loses the answer to the first.
type fakeGitHub struct {
	mu       sync.Mutex
	comments []map[string]string
}

func (g *fakeGitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var comment map[string]string
	switch {
	case r.Header.Get("Authorization") != "Bearer gh":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path != "/repos/Codertocat/Hello-World/issues/1/comments":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(g.comments)
	case json.NewDecoder(r.Body).Decode(&comment) != nil || comment["body"] == "" || len(comment["body"]) > 65536:
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		g.comments = append(g.comments, comment)
		w.WriteHeader(map[bool]int{true: http.StatusBadGateway, false: http.StatusCreated}[len(g.comments) == 1])
	}
}

func TestGitHubCommentIsPostedOnceAndNotAnswered(t *testing.T) {
	t.Parallel()
	g := &fakeGitHub{}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	e := start(t, rig.Up(t), route("a")+fmt.Sprintf("github = { token = \"gh\", api_url = %q }", server.URL))
	body := func(repo, text, comment string) string {
		return fmt.Sprintf(`{"conversation_id":1,"repository":{"full_name":%q},"issue":{"number":1},"text":%q,"comment":{"body":%q}}`, repo, text, comment)
	}
	e.post(400, "a", body("a/..", "hi", ""))
	e.post(400, "a", body("a/"+strings.Repeat("b", 200), "hi", ""))
	e.post(202, "a", body("Codertocat/Hello-World", "[line 70000]", ""))
	e.post(202, "a", body("Codertocat/Hello-World", "[fail] /private/path", ""))
	harness.Eventually(t, "the comments", func() bool { g.mu.Lock(); defer g.mu.Unlock(); return len(g.comments) == 2 })
	contains(t, g.comments[0]["body"], "xxx…")
	if second := g.comments[1]["body"]; !strings.Contains(second, "`failed`") || strings.Contains(second, "private") {
		t.Errorf("the second comment is %.200q", second)
	}
	contains(t, e.post(200, "a", body("Codertocat/Hello-World", "hi", g.comments[1]["body"])).Body, "Belay's own")

	e.post(202, "a", body("Codertocat/Hello-World", "[ask] make deploy", ""))
	harness.Eventually(t, "the third comment", func() bool { g.mu.Lock(); defer g.mu.Unlock(); return len(g.comments) == 3 })
	contains(t, g.comments[2]["body"], "1 request denied or expired")
}

func TestGitHubsExamples(t *testing.T) {
	t.Parallel()
	if os.Getenv("BELAY_TEST_SAMPLES") == "" {
		t.Skip("runs with $BELAY_TEST_SAMPLES, a folder whose github/ has GitHub's example payloads")
	}
	dir := os.Getenv("BELAY_TEST_SAMPLES") + "/github/"
	e := start(t, rig.Up(t), `[routes.gh]
scheme = "github"
secret = "s"
events = ["issues.opened", "issue_comment", "pull_request.closed"]
session_keys = [["repository.id", "issue.number"]]
prompt = "{event_type} #{issue.number} {issue.labels.0.name}"
[routes.all]
scheme = "github"
secret = "s"`)
	sessions := map[string]bool{}
	for file, want := range map[string]string{
		"ping": "it is a ping", "pull_request.opened": "not one of the route's", "issues.opened": "echo: issues #1 bug", "issue_comment.created": "echo: issue_comment #1 bug",
	} {
		data, err := os.ReadFile(dir + file + ".json")
		harness.Must(t, err)
		event, _, _ := strings.Cut(file, ".")
		headers := []string{"X-GitHub-Event", event, "X-GitHub-Delivery", file, "X-Hub-Signature-256", "sha256=" + mac(string(data))}
		a := e.ask("gh", string(data), headers...)
		contains(t, a.Body, want)
		if sessions[a.Session] = true; file != "ping" {
			history, err := e.session(e.ask("all", string(data), headers...)).History(t.Context(), "", 1)
			harness.Must(t, err)
			contains(t, history.Turns[0].Admission.Prompt.Text, `"login": "Codertocat"`)
		}
	}
	equal(t, len(sessions), 2) // the issue's, and none
}

package webhooks

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type edge struct {
	*harness.Process
	url string
}

// startEdges runs `edge webhook` processes on the store of a `belay up`.
func startEdges(t *testing.T, b *harness.Belay, toml string, n int) []edge {
	info, path := b.Info(), filepath.Join(b.Dir, "edge.toml")
	nats := fmt.Sprintf("[nats]\nurl = %q\n", strings.Replace(info.NATSURL, "://", "://"+info.NATSToken+"@", 1))
	harness.Must(t, os.WriteFile(path, []byte(nats+toml), 0o600))
	edges := make([]edge, n)
	for i := range edges {
		cmd := exec.Command(harness.Program(t, "./cmd/edge"), "webhook", "--config", path, "--listen", "127.0.0.1:0")
		cmd.Env = b.Env
		edges[i].Process = harness.Start(t, cmd)
	}
	for i, e := range edges {
		e.WaitFor("the edge is ready")
		edges[i].url = regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(e.Stderr.String())[1] + "/webhooks/"
	}
	return edges
}

func TestOneDeliveryAtThreeEdgesAndAfterARestartIsOneTurn(t *testing.T) {
	t.Parallel()
	b, ctx := harness.Up(t, ""), harness.Context(t)
	admissions, firsts := map[string]bool{}, 0
	for round := range 2 {
		edges := startEdges(t, b, webhooktest.Route("r"), 3)
		answers := make([]webhooktest.Answer, 6)
		var posts sync.WaitGroup
		for i := range answers {
			posts.Go(func() {
				body := fmt.Sprintf(`{"text":"once","conversation_id":%d}`, round*10+i%2)
				answers[i], _ = webhooktest.Post(ctx, edges[i%3].url+"r?wait=80s", body, "Idempotency-Key", "the one")
			})
		}
		posts.Wait()
		for _, a := range answers {
			if admissions[a.Admission] = true; a.HTTP != http.StatusOK || a.Reply != "echo: once" {
				t.Fatalf("got %d %s", a.HTTP, a.Body)
			}
			if !a.Duplicate {
				firsts++
			}
		}
		for _, e := range edges {
			e.Kill()
		}
		if round == 0 {
			b.Crash()
		}
	}
	if got := b.Prompts(); len(got) != 1 || len(admissions) != 1 || firsts != 1 {
		t.Errorf("the agent got %q; there were %d admissions, and %d answers that were not repeats", got, len(admissions), firsts)
	}
}

func TestAHundredRepliesSurviveAnOutageAndAKilledEdge(t *testing.T) {
	t.Parallel()
	b, k, ctx := harness.Up(t, ""), webhooktest.NewReceiver(t), harness.Context(t)
	toml := webhooktest.Route("r") + k.TOML()
	e := startEdges(t, b, toml, 1)[0] // alone, so it is the one that holds the conversation's replies
	for i := range 100 {
		switch i {
		case 30:
			k.Wait(10)
			k.Status.Store(http.StatusServiceUnavailable)
		case 60:
			harness.Eventually(t, "a failed callback", func() bool { return k.Refused.Load() > 0 })
			next := startEdges(t, b, toml, 1)[0]
			e.Kill()
			e = next
		}
		body := fmt.Sprintf(`{"conversation_id":"c","text":"n%d","reply":"%s/%d"}`, i, k.URL, i)
		if a, err := webhooktest.Post(ctx, e.url+"r", body); err != nil || a.HTTP != http.StatusAccepted {
			t.Fatalf("post %d: %d %s, %v", i, a.HTTP, a.Body, err)
		}
	}
	k.Status.Store(0)
	got, ran := k.Wait(100), b.Prompts()
	if len(got) != 100 || len(ran) != 100 {
		t.Fatalf("%d callbacks and %d turns", len(got), len(ran))
	}
	for i, c := range got {
		if text := fmt.Sprint("n", i); ran[i] != text || c.Text != "echo: "+text || c.Path != fmt.Sprint("/", i) {
			t.Fatalf("turn %d was %q, and its callback %+v", i, ran[i], c)
		}
	}
}

func TestRoutesCommand(t *testing.T) {
	t.Parallel()
	k := webhooktest.NewReceiver(t)
	b := harness.New(t, webhooktest.Route("desk")+k.TOML()+"events = [\"new\"]\n[schedules.daily]\ncron = \"0 0 29 2 *\"\nprompt = \"report\"\n")
	body, file := fmt.Sprintf(`{"type":"new","conversation_id":42,"text":"hi \u001b[2J","reply":%q}`, k.URL), filepath.Join(b.Dir, "body.json")
	harness.Must(t, os.WriteFile(file, []byte("\xef\xbb\xbf"+body), 0o600))
	b.Run("routes").Want(2, "--config")
	tried := b.Run("routes", "test", "desk", file, "--config", b.Config, "-H", "X-Request-ID: r1").Want(0, "r1", "42", "callback to "+k.URL, "\nhi ")
	if strings.Contains(tried.Stdout, "\x1b") {
		t.Error("a payload's escape reached the terminal")
	}
	b.Start()
	b.Run("routes").Want(0, "POST /webhooks/desk (bearer)", "-02-29 00:00 UTC", "the log only")
	b.Run("routes", "test", "desk", file, "--event", "old").Want(0, "ignored", `"old"`)
	b.Run("routes", "test", "desk", b.Config).Want(1, "would be refused", "not valid JSON")
	if got := b.Prompts(); len(got) != 0 {
		t.Errorf("trying a payload ran %q", got)
	}

	k.Status.Store(http.StatusGone)
	a, err := webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/desk", body)
	harness.Must(t, err)
	listed := func(text string) {
		harness.Eventually(t, text, func() bool { return strings.Contains(b.Run("routes", "dead").Want(0).Stdout, text) })
	}
	b.Up.WaitFor("dead letter")
	listed("410 Gone")
	k.Status.Store(0)
	b.Run("routes", "resend", "msg_0").Want(1, "no dead letter")
	b.Run("routes", "resend", "msg_"+a.Admission).Want(0, "queued again")
	if got := k.Wait(1)[0]; got.Admission != a.Admission || !strings.HasPrefix(got.Text, "echo: hi") {
		t.Errorf("got %+v", got)
	}
	listed("no dead letters")

	k.Status.Store(http.StatusGone)
	_, err = webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/desk?wait=80s", body)
	harness.Must(t, err)
	listed("410 Gone")
	b.Run("routes", "drop", "--all").Want(0, "dropped")
	listed("no dead letters")
}

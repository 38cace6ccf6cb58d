package turns

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

// tokensOnly is the configuration of an agent that reports no cost.
func tokensOnly(t *testing.T, name string) string {
	const agent = "\n[agents.%s]\ndriver = \"acp\"\ncommand = [%q]\nenv = { FAKEAGENT_QUIRKS = \"no-cost,turn-usage\" }\n"
	return fmt.Sprintf(agent, name, harness.FakeAgent(t))
}

// asUser runs `belay` over HTTP, with a user's token.
func asUser(t *testing.T, b *harness.Belay, user string) func(args ...string) harness.Result {
	token := tokenOf(t, b, user)
	return func(args ...string) harness.Result {
		cmd := b.Command(append([]string{"--url", b.Info().URL}, args...)...)
		cmd.Env = append([]string{"BELAY_TOKEN=" + token}, cmd.Env...)
		return harness.Start(t, cmd).Result()
	}
}

// sumOfLogs totals the stored JSON of every log, by user, agent, route and day. It
// shares no code with the index or the fold.
func sumOfLogs(t *testing.T, c *client.Client) map[string]map[string]client.Total {
	sums := map[string]map[string]client.Total{"user": {}, "agent": {}, "route": {}, "day": {}}
	page, err := c.List(harness.Context(t), client.Query{Archived: true})
	harness.Must(t, err)
	for _, summary := range page.Sessions {
		s, err := c.Session(t.Context(), summary.ID)
		harness.Must(t, err)
		senders := map[string]string{}
		keys := map[string]string{}
		agent := ""
		for e, err := range s.Events(harness.Context(t), 0) {
			harness.Must(t, err)
			var stored struct {
				Type string
				Data struct {
					Admission    json.RawMessage
					Spec, Change struct{ Agent string }
					Usage        client.Total
				}
			}
			data, err := json.Marshal(e)
			harness.Must(t, err)
			harness.Must(t, json.Unmarshal(data, &stored))
			added := stored.Data.Usage
			switch stored.Type {
			case "session.created":
				agent = stored.Data.Spec.Agent
			case "session.configured":
				if stored.Data.Change.Agent != "" {
					agent = stored.Data.Change.Agent
				}
			case "input.queued":
				var admission struct {
					ID string
					By struct{ User string }
				}
				harness.Must(t, json.Unmarshal(stored.Data.Admission, &admission))
				senders[`"`+admission.ID+`"`] = admission.By.User
			case "turn.started":
				user := senders[string(stored.Data.Admission)]
				keys = map[string]string{"user": user, "agent": agent, "route": "", "day": e.Time.UTC().Format(time.DateOnly)}
				if strings.HasPrefix(user, "route:") {
					keys["route"] = user
				}
				added.Turns = 1
			}
			for by, key := range keys {
				sum := sums[by][key]
				sum.Key = key
				sum.Turns += added.Turns
				sum.InputTokens += added.InputTokens
				sum.OutputTokens += added.OutputTokens
				sum.CachedTokens += added.CachedTokens
				sum.Cost += added.Cost
				sums[by][key] = sum
			}
		}
	}
	return sums
}

func TestSpendEqualsTheSumOverTheLogs(t *testing.T) {
	t.Parallel()
	receiver := webhooktest.NewReceiver(t)
	b := up(t, "status", tokensOnly(t, "priced")+`
		[prices.priced]
		input_price = 1000
		output_price = 11000
		[users.kim]
		role = "approver"
	`+webhooktest.Route("r")+receiver.TOML())
	b.Env = append(b.Env, "TZ=UTC")
	kim := asUser(t, b, "kim")

	// The fake reports running totals, and each token costs a tenth of a cent.
	kim("run", "-s", "a", "[usage 100]").Want(0)
	kim("run", "-s", "a", "[usage 200]").Want(0)
	kim("retry", "a").Want(0)
	a, err := b.Client().Session(t.Context(), sessionOf(t, kim, "a"))
	harness.Must(t, err)
	harness.Turn(t, a, 3)
	kim("run", "-s", "a", "[spend 400] [fail] it broke").Want(1, "it broke")
	kim("undo", "a").Want(0)
	fork, err := a.Fork(harness.Context(t), "f", "fork")
	harness.Must(t, err)
	b.Run("run", "-s", fork.ID(), "[usage 1000]").Want(0)
	_, err = fork.SwitchAgent(harness.Context(t), "priced")
	harness.Must(t, err)
	b.Run("run", "-s", fork.ID(), "[usage 2000]").Want(0)
	_, err = webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r",
		fmt.Sprintf(`{"text":"[usage 30]","reply":%q}`, receiver.URL+"/back"))
	harness.Must(t, err)
	receiver.Wait(1)
	kim("run", "-s", "a", "[later 1] [spend 10] by itself").Want(0)
	wantTurn(t, a, 6, events.KindUnprompted, "echo: [spend 10] by itself")

	// One turn outlives its owner, and the next is lost with it.
	kim("run", "-s", "a", "--detach", "[spend 5000] [steps 1 3000]").Want(0)
	harness.Gates(t, a, 1)
	b.Run("spend").Want(0) // so that the index has read half of the turn
	b.Crash()
	kim("approve", "a").Want(0)
	harness.Turn(t, a, 7)
	kim("run", "-s", "a", "--detach", "[spend 20000] [ask] ls").Want(0)
	harness.Gates(t, a, 1)
	b.Reboot()
	harness.Until(t, a, "the turn to be lost", func(s *events.State) bool { return s.Lost })

	want := sumOfLogs(t, b.Client())
	// The logs in turn have what the agents were told to use.
	for user, cost := range map[string]float64{"kim": 28.91, "admin": 1 + 1.8 + 2.2, "route:r": 0.03} {
		if got := want["user"][user].Cost; math.Abs(got-cost) > 1e-9 {
			t.Errorf("the logs have %v for %s, who spent %v", got, user, cost)
		}
	}
	check := func(run func(...string) harness.Result, by string, want map[string]client.Total) {
		t.Helper()
		var spending client.Spending
		harness.Must(t, json.Unmarshal([]byte(run("spend", "--by", by, "--json").Want(0).Stdout), &spending))
		got := map[string]client.Total{}
		for _, total := range spending.Totals {
			got[total.Key] = addTotals(got[total.Key], total)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("by %s (-logs +spend):\n%s", by, diff)
		}
	}
	for by := range want {
		check(b.Run, by, want[by])
	}
	check(kim, "user", map[string]client.Total{"kim": want["user"]["kim"]})

	daily, err := b.Client().Spending(harness.Context(t), client.SpendingQuery{By: "agent", Daily: true})
	harness.Must(t, err)
	byAgent := map[string]client.Total{}
	byDay := map[string]client.Total{}
	for _, total := range daily.Totals {
		byAgent[total.Key] = addTotals(byAgent[total.Key], total)
		total.Key = total.Day
		byDay[total.Day] = addTotals(byDay[total.Day], total)
	}
	if diff := cmp.Diff([]any{want["agent"], want["day"]}, []any{byAgent, byDay}, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("by agent and day (-logs +spend):\n%s", diff)
	}
}

// addTotals joins one key's rows. Turns with no cost have no currency, and so a row of their own.
func addTotals(sum, more client.Total) client.Total {
	sum.Key = more.Key
	sum.Turns += more.Turns
	sum.InputTokens += more.InputTokens
	sum.OutputTokens += more.OutputTokens
	sum.CachedTokens += more.CachedTokens
	sum.Cost += more.Cost
	return sum
}

func sessionOf(t *testing.T, run func(...string) harness.Result, name string) string {
	return run("usage", name, "--json").Want(0).Receipt().Session
}

// middayZone is one in which no day, and so no month, ends during a test.
func middayZone() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func TestOnlyAnAdminLiftsACapAndEveryoneIsTold(t *testing.T) {
	t.Parallel()
	slack := slackuser.New(t)
	receiver := webhooktest.NewReceiver(t)
	b := up(t, "status", tokensOnly(t, "unpriced")+slack.Config()+`
		[users.lee]
		role = "admin"
		[[approvals.rules]]
		action = "allow"
		command = "step"
		[caps]
		daily = 1
		time_zone = "`+middayZone()+`"
		users.admin.daily = "none"
	`+webhooktest.Route("r")+receiver.TOML())
	kim := asUser(t, b, "kim")
	lee := asUser(t, b, "lee")
	told := []string{"kim has reached the daily cap of 1.00 USD", "again at 00:00 on", middayZone(), "only an admin (lee)"}

	kim("run", "-s", "free", "--agent", "unpriced", "[usage 5000]").Want(0, "does not count", "[prices.unpriced]")
	kim("run", "-s", "s", "[usage 600]").Want(0)
	s, err := b.Client().Session(t.Context(), sessionOf(t, kim, "s"))
	harness.Must(t, err)
	kim("fork", "s", "copy").Want(0)
	kim("run", "-s", "copy", "[job go] [usage 1]").Want(0)
	// A turn that the agent starts reaches the cap, and the next one is not let begin.
	kim("run", "-s", "s", "[later 1] [usage 500]").Want(0)
	wantTurn(t, s, 3, events.KindUnprompted, "used 500")
	touch(t, b, "go")
	fork, err := b.Client().Session(t.Context(), sessionOf(t, kim, "copy"))
	harness.Must(t, err)
	harness.Notice(t, fork, "by itself was cut short, because kim has reached the daily cap")

	kim("mode", "s", "dont_ask").Want(0)
	kim("run", "-s", "s", "--yes", "more").Want(1, append(told, "over_cap")...)
	kim("undo", "s").Want(0)
	kim("retry", "s").Want(1, told...)
	slack.Say("more")
	slack.See(told...)
	slack.Say("/caps lift kim daily")
	slack.See("only an admin can lift a cap")
	kim("caps", "lift", "kim", "daily").Want(1, "admin")

	// Nothing gives the money back.
	b.Run("delete", s.ID(), "confirm").Want(0)
	b.Up.Kill()
	harness.Must(t, os.RemoveAll(filepath.Join(b.Data, "index")))
	b.Start()
	kim("run", "-s", "new", "more").Want(1, "with 1.10 USD spent")
	if own := kim("caps").Want(0, "1.10 USD", "reached", "1 turn of unpriced had no cost"); strings.Contains(own.Stdout, "lee") {
		t.Errorf("kim sees the caps of others:\n%s", own.Stdout)
	}

	lee("caps", "lift", "kim", "daily", "0.5").Want(1, "below the daily cap")
	lee("caps", "lift", "kim", "monthly").Want(1, "kim has no monthly cap")
	lee("caps", "lift", "kin", "daily").Want(1, `no user "kin"`)
	for range 2 {
		lee("caps", "lift", "kim", "daily", "2").Want(0, "lifted from 1.00 USD by lee")
	}
	audit := b.Run("audit", "--kind", "admin").Want(0, "caps.changed").Stdout
	if _, after, _ := strings.Cut(audit, "lee"); strings.Count(audit, "cap.lifted kim") != 1 || !strings.Contains(after, "to 2.00 USD") {
		t.Errorf("the audit has:\n%s", audit)
	}
	kim("run", "-s", "new", "[steps 9 500]").Want(1, "failed (over_cap)", "cap of 2.00 USD, with 2.10 USD spent")

	for i, want := range []string{"", "route:r has reached the daily cap"} {
		body := fmt.Sprintf(`{"text":"[usage 100%d]","reply":%q}`, i, receiver.URL+"/back")
		_, err = webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r", body)
		harness.Must(t, err)
		if got := receiver.Wait(i + 1)[i]; !strings.HasPrefix(got.Reason, want) || strings.Contains(got.Reason, "lee") {
			t.Errorf("the callback is %+v", got)
		}
	}
	lee("caps").Want(0, "kim", "route:r", "lee")

	// An admin with no cap can still use the session, and an editor is told like anyone else.
	b.Run("run", "-s", fork.ID(), "[usage 9000]").Want(0)
	b.Env = append(b.Env, "BELAY_TOKEN="+tokenOf(t, b, "kim"))
	editor, send := startEditor(t, b, fork, "--url", b.Info().URL)
	send(`"id":"p","method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"more"}]}`, fork.ID())
	editor.WaitFor(`"id":"p"`)
	if _, answer, _ := strings.Cut(editor.Stdout.String(), `"id":"p"`); !strings.Contains(answer, "daily cap of 2.00 USD") {
		t.Errorf("the editor was told %s", answer)
	}

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.Info().URL+"/metrics", nil)
	harness.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+tokenOf(t, b, "lee"))
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	for _, line := range []string{
		`belay_cap_refusals_total{period="daily",spender="route"} 1`,
		`belay_cap_refusals_total{period="daily",spender="user"} 3`,
		`belay_cost_usd_total{agent="fake"} 11`,
		`belay_tokens_total{agent="fake",kind="output"} 1`,
	} {
		if !strings.Contains(string(metrics), line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func tokenOf(t *testing.T, b *harness.Belay, user string) string {
	_, token, err := b.Client().CreateToken(t.Context(), client.Token{User: user})
	harness.Must(t, err)
	return token
}

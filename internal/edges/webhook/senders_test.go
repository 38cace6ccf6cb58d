package webhook_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheManualsGitHubRouteHearsItsTeam(t *testing.T) {
	page, err := os.ReadFile("../../../docs/webhooks.md")
	harness.Must(t, err)
	cfg, err := load(t, regexp.MustCompile(`\[routes\.github\][^\x60]*`).FindString(string(page)))
	harness.Must(t, err)
	routes, _, err := webhook.Load(cfg)
	harness.Must(t, err)
	for author, heard := range map[string]bool{
		`"user":{"login":"kim"},"author_association":"CONTRIBUTOR"`:  true, // a member in private
		`"user":{"login":"lee"},"author_association":"COLLABORATOR"`: true,
		`"user":{"login":"kim"}`:                                     true, // as Gitea sends it
		`"user":{"login":"eve"},"author_association":"CONTRIBUTOR"`:  false,
	} {
		const body = `{"action":"created","repository":{"id":1,"full_name":"a/b"},"issue":{"number":1},"comment":{"body":"@belay hi",%s}}`
		plan, err := routes[0].Try(nil, "issue_comment", fmt.Appendf(nil, body, author))
		if err != nil || (plan.Ignored == "") != heard {
			t.Errorf("%s: %+v, %v", author, plan, err)
		}
	}
}

func TestEventFieldCanNameAHeader(t *testing.T) {
	t.Parallel()
	cfg, err := load(t, `[routes.shop]
scheme = "gitlab"
secret = "token"
event_field = "headers.X-Topic"
events = ["order"]
`)
	harness.Must(t, err)
	routes, _, err := webhook.Load(cfg)
	harness.Must(t, err)
	for topic, heard := range map[string]bool{"order": true, "refund": false} {
		plan, err := routes[0].Try(http.Header{"X-Topic": {topic}}, "", []byte(`{"id":1}`))
		if err != nil || plan.Event != topic || (plan.Ignored == "") != heard {
			t.Errorf("%s: %+v, %v", topic, plan, err)
		}
	}
}

func TestGitLabSendsATokenASignatureOrBoth(t *testing.T) {
	t.Parallel()
	const settings = "[routes.%s]\nscheme = \"gitlab\"\nsecret = %q\nevents = [\"Note Hook\"]\n"
	e := start(t, rig.New(t), fmt.Sprintf(settings, "signed", webhooktest.Secret)+fmt.Sprintf(settings, "plain", "token"))
	signer, err := standardwebhooks.NewWebhook(webhooktest.Secret)
	harness.Must(t, err)
	const body = `{"object_kind":"note"}`
	signed := func(id string, at time.Time, more ...string) []string {
		signature, err := signer.Sign(id, at, []byte(body))
		harness.Must(t, err)
		return append(more, "X-Gitlab-Event", "Note Hook", "Webhook-Id", id, "Webhook-Timestamp", fmt.Sprint(at.Unix()), "Webhook-Signature", signature)
	}
	now, old := time.Now(), time.Now().Add(-time.Hour)
	equal(t, e.post(202, "signed", body, signed("1", now)...).InputID, "1")
	e.post(202, "signed", body, signed("2", now, "X-Gitlab-Token", "another secret")...)
	e.post(202, "plain", body, signed("3", old, "X-Gitlab-Token", "token")...)
	e.post(401, "signed", body+" ", signed("4", now)...)
	contains(t, e.post(401, "signed", body, signed("5", old)...).Body, "clock")
	e.post(401, "plain", body, signed("6", now, "X-Gitlab-Token", "wrong")...)
	e.post(401, "signed", body)
}

func TestABodySignatureInAnyHeader(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), "[routes.a]\nscheme = \"github\"\nsecret = \"s\"\nsignature_header = \"X-Own\"\nevents = [\"paid\"]\n")
	const body = `{"type":"paid"}`
	sum, err := hex.DecodeString(mac(body))
	harness.Must(t, err)
	encoded := base64.StdEncoding.EncodeToString(sum)
	for _, signature := range []string{mac(body), "sha256=" + strings.ToUpper(mac(body)), encoded, "sha256=" + encoded} {
		e.post(202, "a", body, "X-Own", signature)
		e.post(401, "a", body+" ", "X-Own", signature)
	}
	contains(t, e.post(401, "a", body, "X-Hub-Signature-256", "sha256="+mac(body)).Body, "X-Own")
}

func TestLinearGets200AndMayRetry(t *testing.T) {
	t.Parallel()
	e := start(t, rig.New(t), "[retention]\ndeliveries = \"1d\"\n[routes.a]\nscheme = \"linear\"\nsecret = \"s\"\n")
	send := func(id string, at time.Time) webhooktest.Answer {
		body := fmt.Sprintf(`{"type":"Issue","webhookTimestamp":%d}`, at.UnixMilli())
		return e.post(200, "a", body, "Linear-Delivery", id, "Linear-Signature", mac(body))
	}
	now := time.Now()
	first, retry := send("1", now), send("1", now.Add(time.Minute))
	if first.Duplicate || first.Admission == "" || !retry.Duplicate || retry.Admission != first.Admission {
		t.Errorf("got %s and then %s", first.Body, retry.Body)
	}
	contains(t, send("2", now.Add(-25*time.Hour)).Body, "may be a replay")
}

func TestOldDeliveriesAreForgotten(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	ctx := harness.Context(t)
	gone, err := client.Bucket[map[string]any](r.Client, "deliveries", "route:removed")
	harness.Must(t, err)
	signatures, err := client.Bucket[string](r.Client, "signatures", "route:removed")
	harness.Must(t, err)
	before := start(t, r, route("a")+`dedupe = "body"`)
	for _, id := range []string{"1", "2"} {
		_, err = signatures.Create(ctx, "signed "+id, id)
		harness.Must(t, err)
		_, err = gone.Create(ctx, id, map[string]any{"created": time.Now().Add(-31 * 24 * time.Hour)})
		harness.Must(t, err)
	}
	recent := before.post(202, "a", `{"text":"hi"}`, "X-Request-ID", "3")

	e := start(t, r, "[retention]\ndeliveries = \"30d\"\n"+route("a")+`dedupe = "body"`)
	harness.Eventually(t, "the old records to go", func() bool {
		last, err := gone.Get(ctx, "2")
		return err == nil && last.Revision == 0
	})
	for entry, err := range gone.All(ctx) {
		t.Errorf("%+v is left (%v)", entry, err)
	}
	for entry, err := range signatures.All(ctx) {
		t.Errorf("%+v is left (%v)", entry, err)
	}
	equal(t, e.post(200, "a", `{"text":"hi"}`, "X-Request-ID", "a replay").Admission, recent.Admission)
	// The key of receipts' addresses is older, and in another bucket.
	start(t, r, route("a")).post(200, strings.TrimPrefix(recent.URL, before.url), "")
}

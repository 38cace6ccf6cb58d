//go:build interop

package webhooks

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// Each test has a network namespace to itself, so the port is free.
const senderAddress = "127.0.0.1:3000"

func program(t *testing.T, variable, name string) string {
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	harness.Must(t, err)
	return path
}

// call returns the sender's answer, which is empty unless it is a success.
func call(t *testing.T, path, body string, headers ...string) string {
	a, _ := webhooktest.Post(harness.Context(t), "http://"+senderAddress+path, body, headers...) // the answer is no receipt
	if a.HTTP/100 != 2 {
		if body != "" {
			t.Fatalf("%s: %d %s", path, a.HTTP, a.Body)
		}
		return ""
	}
	return cmp.Or(a.Body, "ok")
}

func TestAlertmanager(t *testing.T) {
	if t.Parallel(); !realagents.Isolate(t) {
		return
	}
	k := webhooktest.NewReceiver(t)
	b := harness.Up(t, fmt.Sprintf(`[routes.alerts]
scheme = "bearer"
secret = "alert-token"
session_keys = ["groupKey"]
id_fields = ["groupKey", "alerts.*.fingerprint", "alerts.*.status", "alerts.*.startsAt"]
prompt = "{commonLabels.alertname} is {status} on {alerts.0.labels.host}"
callback = { url = %q, secret = %q }`, k.URL, webhooktest.Secret))
	url, config := b.Info().URL, filepath.Join(b.Dir, "alertmanager.yml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
route: {receiver: belay, group_by: [alertname], group_wait: 1ms, group_interval: 1s, repeat_interval: 1s}
receivers:
- name: belay
  webhook_configs:
  - {url: %q, http_config: {authorization: {credentials: alert-token}}}
`, url+"/webhooks/alerts"), 0o600))
	cmd := exec.Command(program(t, "BELAY_TEST_ALERTMANAGER", "prometheus-alertmanager"),
		"--config.file", config, "--storage.path", filepath.Join(b.Dir, "alerts"), "--web.listen-address", senderAddress, "--cluster.listen-address=")
	cmd.Env = b.Env
	p := harness.Start(t, cmd)
	harness.Eventually(t, "Alertmanager", func() bool { return p.Exited() || call(t, "/-/ready", "") != "" })

	call(t, "/api/v2/alerts", `[{"labels":{"alertname":"DiskFull","host":"db1"}}]`)
	harness.Eventually(t, "a reminder", func() bool {
		metrics, _ := webhooktest.Post(t.Context(), url+"/metrics", "") // which is not JSON
		return strings.Contains(metrics.Body, `result="duplicate"`)
	})
	call(t, "/api/v2/alerts", `[{"labels":{"alertname":"Slow","host":"web1"}}]`)
	got := k.Wait(2)
	if got[0].Text != "echo: DiskFull is firing on db1" || got[1].Text != "echo: Slow is firing on web1" || got[0].Session == got[1].Session {
		t.Errorf("got %+v", got)
	}
}

// unprivileged is how to start a server that must not run as root, with dir as its own.
func unprivileged(t *testing.T, dir string) *syscall.SysProcAttr {
	const nobody = 65534
	if os.Chown(dir, nobody, nobody) == nil {
		return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	t.Log("this is an ordinary user, who is root only in the test's namespace")
	ids := []syscall.SysProcIDMap{{ContainerID: nobody, Size: 1}}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
}

func startGitea(t *testing.T) (token string) {
	dir, err := os.MkdirTemp("", "gitea") // only its owner can enter t.TempDir's parent
	harness.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	user, config := unprivileged(t, dir), filepath.Join(dir, "app.ini")
	harness.Must(t, os.WriteFile(config, []byte(`RUN_USER = nobody
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = 3000
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
`), 0o600))
	if c := user.Credential; c != nil {
		harness.Must(t, os.Chown(config, int(c.Uid), int(c.Gid)))
	}
	path := program(t, "BELAY_TEST_GITEA", "gitea")
	gitea := func(args ...string) *harness.Process {
		cmd := exec.Command(path, append([]string{"--work-path", dir, "--config", config}, args...)...)
		cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"HOME=" + dir, "USER=nobody", "PATH=/usr/bin:/bin:" + filepath.Dir(path)}, dir, user
		return harness.Start(t, cmd)
	}
	gitea("migrate").Result().Want(0)
	made := gitea("admin", "user", "create", "--admin", "--username", "dev", "--password", "a-test-password", "--email", "dev@example.com",
		"--must-change-password=false", "--access-token").Result().Want(0, "created... ")
	_, rest, _ := strings.Cut(made.Stdout, "Access token was successfully created... ")
	p := gitea("web")
	harness.Eventually(t, "Gitea", func() bool { return p.Exited() || call(t, "/api/healthz", "") != "" })
	return strings.Fields(rest)[0]
}

func TestGitea(t *testing.T) {
	if t.Parallel(); !realagents.Isolate(t) {
		return
	}
	token := startGitea(t)
	b := harness.Up(t, fmt.Sprintf(`[routes.gitea]
scheme = "github"
secret = "hook-secret"
dedupe = "body"
events = ["issues.opened", "issue_comment.created"]
filters = { any = [{ field = "comment", missing = true }, { field = "comment.user.login", in = ["dev"] }] }
session_keys = [["repository.id", "issue.number"]]
prompt = "{event_type}: {issue.title} {comment.body}"
github = { token = %q, api_url = "http://%s/api/v1" }`, token, senderAddress))
	url := b.Info().URL
	api := func(path, body string) string { return call(t, "/api/v1"+path, body, "Authorization", "token "+token) }
	for n, kind := range []string{"json", "form"} {
		repo := "/repos/dev/" + kind
		api("/user/repos", fmt.Sprintf(`{"name":%q}`, kind))
		api(repo+"/hooks", fmt.Sprintf(`{"type":"gitea","active":true,"events":["issues","issue_comment"],
			"config":{"url":"%s/webhooks/gitea","content_type":%q,"secret":"hook-secret"}}`, url, kind))
		answered := func(text string) {
			harness.Eventually(t, "the comment "+text, func() bool { return strings.Contains(api(repo+"/issues/1/comments", ""), text) })
		}
		api(repo+"/issues", `{"title":"Größe"}`)
		answered("echo: issues: Größe")
		api(repo+"/issues/1/comments", `{"body":"why?"}`)
		answered("echo: issue_comment: Größe why?")
		// Gitea tells Belay of Belay's own two comments as well.
		harness.Eventually(t, "those to be ignored", func() bool {
			metrics, _ := webhooktest.Post(t.Context(), url+"/metrics", "") // which is not JSON
			return strings.Contains(metrics.Body, fmt.Sprintf(`{result="ignored",source="route:gitea"} %d`, 2*n+2))
		})
	}
	if j := b.Journal(); len(j) != 4 || j[0].Session != j[1].Session || j[2].Session != j[3].Session || j[0].Cwd == j[2].Cwd {
		t.Errorf("the agent got %+v", j)
	}
}

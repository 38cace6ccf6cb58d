package blackbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/test/rig/harness"
)

func TestInitWritesAConfigurationThatRuns(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	odd := filepath.Join(b.Workspace, `it's "odd" 日本語`)
	harness.Must(t, os.Mkdir(odd, 0o755))
	runWithInput(t, b, "emacs\r\nshell\r\n/no/such/folder\r\n"+filepath.Base(odd)+"\r\ny\r\nTelegram\r\n", "init", "asked.toml").Want(0, "choose one of", "/no/such/folder", "belay pair")
	cfg, err := config.Load(filepath.Join(b.Workspace, "asked.toml"))
	if err != nil || cfg.Owner.Workspaces[0] != odd || cfg.Owner.Isolation != "worktree" || cfg.Telegram.Token.IsZero() {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	b.Run("doctor", "--config", "asked.toml").Want(1, "TELEGRAM_TOKEN")

	b.Run("init").Want(0, "doctor --config belay.toml")
	b.Run("init").Want(1, "exists")
	b.Run("doctor", "--config", "belay.toml").Want(0, "not running", "agent shell")
	b.Spawn("up", "--config", "belay.toml", "--listen", "127.0.0.1:0").WaitFor("Belay is up.")
	b.Run("run", "--yes", "echo hello").Want(0, "hello")
	b.Run("doctor", "--config", "belay.toml").Want(0, "1 owner in pool default")
}

func TestDoctorSaysHowToMend(t *testing.T) {
	t.Parallel()
	telegram := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"ok":false,"error_code":401,"description":"Unauthorized"}`)
	}))
	defer telegram.Close()
	b := harness.New(t, fmt.Sprintf(`
[agents.shy]
driver = "acp"
command = [%q]
env = { FAKEAGENT_QUIRKS = "late-login" }
[agents.absent]
driver = "acp"
command = ["no-such-agent"]
[telegram]
token = "1:wrong"
api_url = %q
`, harness.FakeAgent(t), telegram.URL))
	b.Run("doctor", "--config", b.Config).Want(1, "ok    agent fake", "FAIL  agent shy", "not logged in", "FAIL  agent absent", "no-such-agent", "FAIL  telegram", "docs/telegram.md")
	b.Run("doctor", "--config", b.Config, "--no-prompt").Want(1, "ok    agent shy")

	telegram.Close() // so that nothing listens there
	b.Configure(fmt.Sprintf("[nats]\nurl = \"nats://%s\"\n", telegram.Listener.Addr()))
	b.Run("doctor", "--config", b.Config, "--json").Want(1, `"check":"store","ok":false`, "NATS is running")
	b.Configure("[owner]\npoool = 1\n")
	b.Run("doctor", "--config", b.Config).Want(2, "FAIL  configuration", "poool")
}

func TestBadSetUpIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "--session", "s", "--id", "kept", "hello").Want(0)
	b.Run("up", "--listen", "127.0.0.1:0").Want(1, "already running")
	b.Run("run", "--session", "new", "--agent", "nobody", "hello").Want(1, `no agent "nobody"`, "fake, shell")
	b.Run("run", "--session", "new", "--workspace", "/no/such/folder", "hello").Want(1, "/no/such/folder")
	b.Run("run", "--session", "new", "hello").Want(0, "echo: hello")

	if file, err := os.Stat(filepath.Join(b.Data, "connection.json")); err != nil || file.Mode().Perm() != 0o600 {
		t.Errorf("connection.json: %v, %v", file, err)
	}
	if nc, err := nats.Connect(b.Info().NATSURL); err == nil || !strings.HasPrefix(b.Info().NATSURL, "nats://127.0.0.1:") {
		nc.Close()
		t.Errorf("%s lets anyone in", b.Info().NATSURL)
	}
	if status := b.Up.Stop(); status != 0 {
		t.Errorf("up stopped with status %d", status)
	}
	b.Run("run", "hello").Want(1, "belay up")

	b.Configure("[owner]\npoool = \"x\"\n")
	b.Run("up", "--config", b.Config).Want(2, "belay.toml", "poool", "pool")
	b.Configure("")
	b.Start()
	b.Run("receipt", "s", "kept").Want(0, "echo: hello")
}

func TestFirstRunNeedsNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Spawn("up", "--listen", "127.0.0.1:0").WaitFor("the default agent is the shell")
	run := b.Spawn("run", "--session", "demo", "echo hello | tee made.txt")
	harness.Gates(t, b.Session("demo"), 1)
	if _, err := os.Stat(filepath.Join(b.Workspace, "made.txt")); err == nil {
		t.Fatal("the command ran before it was allowed")
	}
	b.Run("approve", "demo").Want(0)
	if r := run.Result().Want(0); r.Stdout != "hello\n" {
		t.Errorf("the reply is %q", r.Stdout)
	}
}

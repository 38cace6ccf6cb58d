package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// newLaptop has only its user's default data folder.
func newLaptop(t *testing.T) *harness.Belay {
	laptop := harness.New(t, "")
	laptop.Data = filepath.Join(laptop.Dir, "belay")
	laptop.Env = []string{"HOME=" + laptop.Dir, "PATH=/usr/bin:/bin", "XDG_DATA_HOME=" + laptop.Dir}
	return laptop
}

func with(b *harness.Belay, variable string) *harness.Belay {
	other := *b
	other.Env = append([]string{variable}, b.Env...)
	return &other
}

// startLogin returns `belay login` as it waits, and the code that it shows.
func startLogin(laptop *harness.Belay, args ...string) (*harness.Process, string) {
	login := laptop.Spawn(append([]string{"login"}, args...)...)
	login.WaitFor("Waiting")
	return login, regexp.MustCompile(`\b[0-9A-Z]{5}-[0-9A-Z]{5}\b`).FindString(login.Stderr.String())
}

func fetch(t *testing.T, c *http.Client, method, address, body string) (status int, text string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	harness.Must(t, err)
	req.Header.Set("Origin", "http://"+req.Host)
	res, err := c.Do(req)
	harness.Must(t, err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	harness.Must(t, err)
	return res.StatusCode, string(data)
}

func TestLoginAndLogout(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, "[users.kim]\nrole = \"admin\"\n")
	address := server.Info().URL
	jar, err := cookiejar.New(nil)
	harness.Must(t, err)
	browser := &http.Client{Jar: jar}
	fetch(t, browser, http.MethodGet, strings.TrimSpace(server.Run("token", "link", "kim").Want(0).Stdout), "")
	laptop := newLaptop(t)
	logIn := func(verdict string, args ...string) harness.Result {
		login, code := startLogin(laptop, args...)
		fetch(t, browser, http.MethodPost, address+"/v1/logins/"+code, fmt.Sprintf(`{"verdict": %q}`, verdict))
		return login.Result()
	}
	logins := func() int { return strings.Count(server.Run("token", "list").Want(0).Stdout, " login ") }

	laptop.Run("login").Want(2, "name the server")
	logIn("deny", address).Want(1, "denied")
	logIn("allow", address+"/#/waiting").Want(0, "Logged in to "+address+" as kim", "until")
	file := filepath.Join(laptop.Data, "login.json")
	info, err := os.Stat(file)
	harness.Must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %s", info.Mode())
	}
	logIn("allow").Want(0)
	if n := logins(); n != 1 {
		t.Errorf("a second login leaves %d tokens", n)
	}
	laptop.Run("run", "--session", "remote", "--yes", "[ask] ls").Want(0, "allowed")
	laptop.Run("replay", "remote", "--json").Want(0, `"user":"kim"`)
	editor := laptop.Command("acp")
	requests, err := editor.StdinPipe()
	harness.Must(t, err)
	answers := harness.Start(t, editor)
	fmt.Fprintln(requests, `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}`)
	answers.WaitFor("protocolVersion")
	fmt.Fprintln(requests, `{"jsonrpc": "2.0", "id": 2, "method": "session/list", "params": {}}`)
	answers.WaitFor("sessionId")
	answers.Kill()
	laptop.Run("user", "add", "lee", "viewer", "--slack", "U1").Want(0)
	laptop.Run("user", "list").Want(0, "lee", "slack=U1")
	laptop.Run("token", "link", "lee").Want(0, address+"/login?code=")
	lees := strings.TrimSpace(laptop.Run("token", "create", "lee", "--name", "script").Want(0).Stdout)
	runners := strings.TrimSpace(laptop.Run("token", "create", "--runner", "desk").Want(0).Stdout)
	laptop.Run("token", "list", "kim", "--json").Want(0, `"kind":"runner"`, `"runner":"desk"`)
	with(laptop, "BELAY_TOKEN="+runners).Run("login", address).Want(1)
	laptop.Run("audit").Want(1, "not on the server where you are logged in")

	// Each token goes only where it was meant for.
	var asked atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer other.Close()
	laptop.Run("sessions", "--url", other.URL).Want(2, "BELAY_TOKEN")
	if asked.Load() {
		t.Error("another server was called with the login's token")
	}
	laptop.Run("user", "list", "--url", address+"/").Want(0, "lee")
	asLee := with(laptop, "BELAY_TOKEN="+lees)
	asLee.Run("user", "list").Want(0, "lee")
	asLee.Run("user", "list", "--url", address).Want(1, "role")

	// With a Belay on the laptop too, commands say which they use.
	laptop.Start()
	laptop.Up.WaitFor("--data " + laptop.Data + " sessions")
	laptop.Run("sessions").Want(0, "remote", "Using "+address)
	for _, local := range []harness.Result{
		laptop.Run("user", "list", "--data", laptop.Data),
		laptop.Run("user", "list", "--as", "admin"),
		laptop.Run("user", "list", "--config", laptop.Config),
		with(laptop, "BELAY_DATA="+laptop.Data).Run("user", "list").Want(0, "not your login"),
	} {
		if strings.Contains(local.Want(0, "admin").Stdout, "kim") {
			t.Errorf("a command that named the laptop's Belay listed:\n%s", local.Stdout)
		}
	}
	laptop.Run("pair", "--as", "admin").Want(0, "!pair")

	laptop.Run("logout").Want(0, "Logged out")
	if _, err := os.Stat(file); err == nil || logins() != 0 {
		t.Error("logout left the file or the token")
	}
	laptop.Run("login", "--status").Want(1, "not logged in")

	// A token that was given is kept, and outlives the login.
	with(laptop, "BELAY_TOKEN=belay_no_such").Run("login", address).Want(1, "revoked")
	asLee.Run("login", address, "--json").Want(0, `"user":"lee"`)
	laptop.Run("logout").Want(0, "still works")
	asLee.Run("login", address).Want(0)
	if own := laptop.Run("token", "list").Want(0, "script"); strings.Contains(own.Stdout, "kim") {
		t.Errorf("a viewer lists:\n%s", own.Stdout)
	}
	laptop.Run("token", "revoke", lees).Want(0)
	laptop.Run("sessions").Want(1, "run `belay login` again")

	logIn("allow", address).Want(0)
	server.Up.Kill()
	laptop.Run("logout").Want(1, "forgotten here", "was not revoked")
	laptop.Run("logout").Want(0, "not logged in")
	harness.Must(t, os.WriteFile(file, []byte("{"), 0o600))
	laptop.Run("sessions").Want(2, "login.json")
	laptop.Run("logout").Want(0)
	laptop.Run("sessions").Want(0)
}

func TestUpStartsWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<b>no upstream</b>", http.StatusBadGateway)
	}))
	defer provider.Close()
	const settings = "[web.oidc]\nissuer = %q\nclient_id = \"belay\"\nclient_secret = \"env:OIDC_SECRET\"\n"
	b := harness.New(t, fmt.Sprintf(settings, provider.URL))
	b.Run("up", "--config", b.Config, "--check").Want(2, "OIDC_SECRET")
	b.Env = append(b.Env, "OIDC_SECRET=secret")
	b.Start()
	status, page := fetch(t, http.DefaultClient, http.MethodGet, b.Info().URL+"/sign-on", "")
	if status != http.StatusServiceUnavailable || !strings.Contains(page, "502 Bad Gateway: &lt;b&gt;no upstream") {
		t.Errorf("the page is %d:\n%s", status, page)
	}
	b.Run("doctor", "--config", b.Config, "--no-prompt").Want(1, "FAIL  sign-on", "502")
}

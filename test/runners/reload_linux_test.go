package runners

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

const allowLs = "[[approvals.rules]]\nname = \"listing\"\naction = \"allow\"\ncommand = \"ls\"\n"

// knock makes a request on a new connection, over and over, until stop is called. None may fail.
func knock(t *testing.T, url string) (stop func()) {
	var done atomic.Bool
	var knocking sync.WaitGroup
	c := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Patience}
	knocking.Go(func() {
		for n := 0; !done.Load() && n < 20_000; n++ {
			response, err := c.Get(url + "/healthz")
			if err != nil {
				t.Errorf("request %d: %v", n, err)
				return
			}
			response.Body.Close()
		}
	})
	return func() {
		done.Store(true)
		knocking.Wait()
	}
}

func TestReloadDisturbsNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nadopt_within = \"0s\"\n")
	before := b.Info()
	gated := submit(t, b, "gated", "[ask] make")
	gate := harness.Gates(t, gated, 1)[0]
	follower := b.Spawn("run", "--session", "streaming", "[slow 150 20]")
	awaitText(t, b.Session("streaming"), "1 ")

	stop := knock(t, before.URL)
	b.Configure(allowLs)
	for range 3 {
		reload := b.Spawn("reload")
		for !reload.Exited() {
			b.Run("sessions").Want(0, "gated")
		}
		reload.Result().Want(0, "reloaded")
	}
	stop()

	if now := b.Info(); now.PID != before.PID || now.URL != before.URL || now.Token != before.Token {
		t.Errorf("it was %+v, and is %+v", before, now)
	}
	b.Run("run", "--session", "new", "[ask] ls").Want(0, "allowed")
	b.Run("approve", "gated", gate.ID).Want(0)
	wantReply(t, gated, "gated", "allowed")
	if got := follower.Result().Want(0).Stdout; strings.TrimSpace(got) != strings.TrimSpace(fakeagent.Chunks(150)) {
		t.Errorf("the command that was following printed %q", got)
	}
	wantPromptsOnce(t, b, "[ask] make", "[slow 150 20]", "[ask] ls")

	// The new program reaps the runners that the old one started.
	runner := b.Up.Runner(gated.ID())
	b.Run("reset", "gated").Want(0)
	harness.Eventually(t, "the runner to be reaped", func() bool {
		_, err := os.Stat(fmt.Sprint("/proc/", runner))
		return err != nil
	})
}

func TestWrongConfigurationChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, allowLs)
	before := b.Info()
	b.Run("user", "add", "taken", "--role", "driver", "--slack", "U1").Want(0)
	for toml, want := range map[string]string{
		"[users.bob]\nrole = \"driver\"\nslack = \"U1\"\n":        "belongs to taken",
		"[owner]\nmax_agents = \"many\"\n":                        "max_agents",
		"[telegram]\ntoken = \"env:UNSET\"\n":                     "UNSET",
		"[web]\ntls_cert = \"/no/cert\"\ntls_key = \"/no/key\"\n": "tls_cert",
		"[owner]\npool = \"other\"\n":                             "needs a restart",
	} {
		b.Configure(toml)
		b.Run("reload").Want(2, want, "\nNothing has changed.")
	}
	if b.Info().Owner != before.Owner {
		t.Error("it reloaded")
	}
	b.Run("run", "--session", "s", "[ask] ls").Want(0, "allowed")
	b.Run("down").Want(0)
	b.Run("reload").Want(1, "not running")
}

func TestAReloadMovesAccountsBetweenUsers(t *testing.T) {
	t.Parallel()
	const users = "[users.amy]\nrole = 'driver'\nslack = '%s'\n[users.zed]\nrole = 'driver'\nslack = '%s'\n"
	b := harness.Up(t, fmt.Sprintf(users, "U1", "U2"))
	b.Configure(fmt.Sprintf(users, "U2", "U1"))
	b.Run("reload").Want(0)
	for id, name := range map[string]string{"U1": "zed", "U2": "amy"} {
		if user, err := b.Client().UserByAccount(t.Context(), "slack", id); err != nil || user.Name != name {
			t.Errorf("%s is of %+v: %v", id, user, err)
		}
	}
}

func TestAReloadDoesNotWaitForAStoreThatTakesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "--session", "s", "--id", "gated", "--detach", "[ask] make").Want(0)
	s := b.Session("s")
	gate := harness.Gates(t, s, 1)[0]
	// With this drain_timeout, a reload that waited for it would outlast the test's patience.
	for _, limit := range []string{"1KiB", "200MiB"} {
		b.Configure(fmt.Sprintf("[owner]\ndrain_timeout = '1h'\n[nats]\nmax_store = '%s'\n", limit))
		b.Run("reload").Want(0)
	}
	b.Run("approve", "s", gate.ID).Want(0)
	wantReply(t, s, "gated", "allowed")
}

func TestReloadTakesANewProgramCertificateAndAgent(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	certificates := filepath.Join(b.Dir, "tls")
	harness.Must(t, os.Mkdir(certificates, 0o700))
	harness.Must(t, localcluster.WriteCertificates(certificates, "127.0.0.1"))
	settings := fmt.Sprintf("[web]\ntls_cert = %q\ntls_key = %q\n", filepath.Join(certificates, "node.pem"), filepath.Join(certificates, "node-key.pem"))
	b.Configure(settings)
	installed := filepath.Join(b.Dir, "belay")
	install := func(script string) {
		harness.Must(t, os.RemoveAll(installed))
		harness.Must(t, os.WriteFile(installed, []byte("#!/bin/sh\n"+script), 0o700))
	}
	harness.Must(t, os.Symlink(harness.Program(t, "./cmd/belay"), installed))
	cmd := b.Command("up", "--config", b.Config, "--listen", "127.0.0.1:0")
	cmd.Path, cmd.Args[0] = installed, installed
	b.Up = harness.Start(t, cmd)
	b.Up.WaitFor("Belay is up.")
	certificate := func() string {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(b.Info().URL, "https://"), &tls.Config{InsecureSkipVerify: true})
		harness.Must(t, err)
		defer conn.Close()
		return string(conn.ConnectionState().PeerCertificates[0].Raw)
	}
	old := certificate()
	b.Run("run", "--session", "s", "first").Want(0)

	install("echo broken >&2; exit 1")
	b.Run("reload").Want(1, "broken", "Nothing has changed.")

	install(fmt.Sprintf("echo the new program; exec %q \"$@\"", harness.Program(t, "./cmd/belay")))
	harness.Must(t, localcluster.WriteCertificates(certificates, "127.0.0.1"))
	b.Run("reload").Want(0)
	if b.Up.WaitFor("the new program"); certificate() == old {
		t.Error("the certificate is the old one")
	}
	b.Run("run", "--session", "s", "second").Want(0)
	if agentOf(t, b, "second") != agentOf(t, b, "first") {
		t.Error("an agent whose settings were the same was started again")
	}

	config, err := os.ReadFile(b.Config)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(b.Config, []byte(strings.Replace(string(config), "env = { ", "env = { FAKEAGENT_NAME = \"renamed\", ", 1)), 0o600))
	b.Run("reload").Want(0)
	b.Run("run", "--session", "s", "[recall]").Want(0, "first", "second")
	b.Run("show", "s", "--json").Want(0, "renamed")
	awaitDead(t, agentOf(t, b, "first"))
}

func TestUpFindsTheUsersConfiguration(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	cmd := b.Command("init")
	cmd.Stdin = strings.NewReader("shell\n\n\n\nyes\n")
	path := filepath.Join(b.Dir, ".config", "belay", "belay.toml")
	harness.Start(t, cmd).Result().Want(0, "Wrote "+path)
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	harness.Must(t, err)
	_, err = file.WriteString(allowLs)
	harness.Must(t, err)
	harness.Must(t, file.Close())

	b.Up = b.Spawn("up", "--listen", "127.0.0.1:0")
	b.Up.WaitFor("Belay is up.")
	b.Run("run", "ls").Want(0)
}

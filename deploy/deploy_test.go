package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/deploy"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/rig/harness"
)

func TestExampleEnvironment(t *testing.T) {
	example, err := os.ReadFile("nats.env.example")
	harness.Must(t, err)
	tls := t.TempDir()
	harness.Must(t, localcluster.WriteCertificates(tls, "n1.internal"))
	for _, m := range regexp.MustCompile(`(?m)^(\w+)='?(.*?)'?$`).FindAllStringSubmatch(string(example), -1) {
		t.Setenv(m[1], strings.Replace(m[2], "/etc/belay/tls", tls, 1))
	}
	if _, err := server.ProcessConfigFile("nats.conf"); err == nil || !strings.Contains(err.Error(), "PASSWORD") {
		t.Fatalf("with no passwords: %v", err)
	}
	for _, user := range []string{"OWNER", "EDGE", "SYS"} {
		t.Setenv("NATS_"+user+"_PASSWORD", "p4ssword")
	}
	o, err := server.ProcessConfigFile("nats.conf")
	harness.Must(t, err)
	if !o.SyncAlways || o.TLSConfig == nil || o.Cluster.TLSConfig == nil || len(o.Routes) != 3 ||
		o.Cluster.Advertise != "n1.internal:6222" || o.StoreDir != "/var/lib/belay-nats" || o.Port != 4222 || o.HTTPHost != "127.0.0.1" {
		t.Errorf("got %+v", o)
	}
}

func TestComposeSetsEveryVariable(t *testing.T) {
	compose, err := os.ReadFile("compose/compose.yaml")
	harness.Must(t, err)
	for _, m := range regexp.MustCompile(`\$(NATS_\w+)`).FindAllStringSubmatch(string(deploy.NATSConf), -1) {
		if !strings.Contains(string(compose), m[1]+": ") {
			t.Errorf("compose.yaml does not set %s", m[1])
		}
	}
}

func TestExampleConfigurations(t *testing.T) {
	for _, user := range []string{"owner", "edge"} {
		for _, path := range []string{user + ".toml", filepath.Join("compose", user+".toml")} {
			cfg, err := config.Load(path)
			if harness.Must(t, err); cfg.NATS.User != user {
				t.Errorf("%s connects as %q", path, cfg.NATS.User)
			}
		}
	}
}

// systemd's default ends every process of a unit, and so every running turn.
func TestUnitsLeaveRunnersAliveAndReload(t *testing.T) {
	for unit, startsRunners := range map[string]bool{"belay-owner.service": true, "user/belay.service": true, "belay-edge@.service": false} {
		text, err := os.ReadFile(filepath.Join("systemd", unit))
		harness.Must(t, err)
		if startsRunners != strings.Contains(string(text), "\nKillMode=process\n") {
			t.Errorf("%s has the wrong KillMode", unit)
		}
		if !strings.Contains(string(text), " --check\nExecReload=/bin/kill -HUP $MAINPID\n") {
			t.Errorf("%s does not check and then reload", unit)
		}
	}
}

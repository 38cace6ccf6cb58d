//go:build unix

package deploy_test

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/test/rig/harness"
)

const label = "io.github.belay.belay"

// element is any part of a property list.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// launchAgent parses the plist, and refuses a key or type that launchd.plist(5) does not give.
func launchAgent(t *testing.T) map[string]element {
	types := map[string]string{
		"Label": "string", "ProgramArguments": "array", "RunAtLoad": "true", "KeepAlive": "dict", "ExitTimeOut": "integer", "ProcessType": "string",
	}
	data, err := os.ReadFile("launchd/" + label + ".plist")
	harness.Must(t, err)
	var plist element
	harness.Must(t, xml.Unmarshal(data, &plist))
	if plist.XMLName.Local != "plist" || len(plist.Children) != 1 || plist.Children[0].XMLName.Local != "dict" {
		t.Fatalf("not a plist of one dict: %+v", plist)
	}
	job := map[string]element{}
	for rest := plist.Children[0].Children; len(rest) > 0; rest = rest[2:] {
		key := rest[0]
		if len(rest) < 2 || key.XMLName.Local != "key" || rest[1].XMLName.Local != types[key.Text] {
			t.Fatalf("%q is no key, or its value is of the wrong type", key.Text)
		}
		job[key.Text] = rest[1]
	}
	return job
}

func TestLaunchAgentWaitsForTheDrain(t *testing.T) {
	job := launchAgent(t)
	cfg, err := config.Load("")
	harness.Must(t, err)
	seconds, err := strconv.Atoi(job["ExitTimeOut"].Text)
	if harness.Must(t, err); time.Duration(seconds)*time.Second <= cfg.Owner.DrainTimeout.Std() || job["Label"].Text != label {
		t.Errorf("%s waits %d s, and a drain may take %s", job["Label"].Text, seconds, cfg.Owner.DrainTimeout)
	}
}

// The script is POSIX, so sh stands in for zsh, and reads no profile.
func TestLaunchAgentBecomesBelayUp(t *testing.T) {
	home := filepath.Join(t.TempDir(), "a home")
	bin := filepath.Join(home, "bin")
	harness.Must(t, os.MkdirAll(bin, 0o755))
	harness.Must(t, os.WriteFile(filepath.Join(bin, "belay"), []byte("#!/bin/sh\nprintf '%s|' $$ \"$PWD\" \"$@\" >&2\n"), 0o755))
	args := []string{"-c"}
	for _, arg := range launchAgent(t)["ProgramArguments"].Children[2:] {
		args = append(args, arg.Text)
	}
	cmd := exec.Command("/bin/sh", append(args, "--config", "my file.toml")...)
	cmd.Env = []string{"HOME=" + home, "PATH=" + bin + ":/usr/bin:/bin"}
	harness.Start(t, cmd).Result().Want(0)
	log, err := os.ReadFile(filepath.Join(home, "Library/Logs/belay.log"))
	harness.Must(t, err)
	// It must be the same process, for launchd's SIGTERM to reach it.
	if want := fmt.Sprintf("%d|%s/belay-work|up|--config|my file.toml|", cmd.Process.Pid, home); string(log) != want {
		t.Errorf("got %q, want %q", log, want)
	}
}

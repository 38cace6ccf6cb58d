package chats

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

const picture = "\x89PNG\r\n\x1a\n pixels"

func write(t *testing.T, folder string, files map[string]string) {
	for name, data := range files {
		path := filepath.Join(folder, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(data), 0o600))
	}
}

// received has the contents of the files that the bot has sent.
func (p person) received() (all []string) {
	for _, m := range p.Shown(p.place) {
		for _, f := range m.Files {
			all = append(all, string(f.Data))
		}
	}
	slices.Sort(all)
	return all
}

func TestFilesThatAReplyPointsToReachTheChat(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, _ service, kim person) {
		write(t, r.Workspace, map[string]string{"chart.png": picture, "out/rows.csv": "a,b", "main.go": "package main"})
		kim.say("[code](main.go), ![latency](chart.png) ![again](./chart.png) and [the rows](out/rows.csv)")
		harness.Eventually(t, "both files", func() bool { return len(kim.received()) >= 2 })
		atRest(t, r, kim.platform())
		if got := kim.received(); !slices.Equal(got, []string{"a,b", picture}) {
			t.Errorf("the chat has the files %q", got)
		}
	})
}

func TestFileThatIsOutsideOrSensitiveIsNeverSent(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	repeat := rig.Script(func(_ context.Context, h agents.Host, prompt string) error {
		return h.Emit(events.Chunk{Kind: events.PartText, Text: prompt})
	})
	r.Owner(actors.Config{
		DefaultAgent: "repeat",
		Drivers:      map[string]agents.Driver{"repeat": repeat},
		Policy: policy.Policy{
			Sensitive: []string{"*.pem"},
			Rules:     []policy.Rule{{Name: "payroll", Action: "deny", Path: "payroll/**"}},
		},
	})
	kim := join(t, r, fakeslack.Start(t), "kim", events.Driver)
	edge(t, r.Client, kim.Service, chat.Options{})

	outside := filepath.Join(t.TempDir(), "out.png")
	write(t, filepath.Dir(outside), map[string]string{"out.png": "secret"})
	write(t, r.Workspace, map[string]string{
		".env": "secret", "key.pem": "secret", "payroll/may.csv": "secret", "empty.png": "", "README.md": "old", "new.md": "new",
	})
	harness.Must(t, os.Chtimes(filepath.Join(r.Workspace, "README.md"), time.Time{}, time.Now().Add(-time.Hour)))
	soon := time.Now().Add(time.Hour) // as if each turn had written it
	harness.Must(t, os.Chtimes(filepath.Join(r.Workspace, "new.md"), time.Time{}, soon))
	harness.Must(t, os.Symlink(outside, filepath.Join(r.Workspace, "away.png")))
	harness.Must(t, os.Symlink(".env", filepath.Join(r.Workspace, "env.png")))
	for name, why := range map[string]string{
		outside:           "outside the workspace",
		"../up.png":       "outside the workspace",
		"away.png":        "outside the workspace",
		".env":            "sensitive",
		"env.png":         "sensitive",
		"key.pem":         "sensitive",
		"payroll/may.csv": "payroll",
		"payroll/..":      "not an ordinary file",
		"empty.png":       "it is empty",
		"missing.png":     "no such file",
	} {
		kim.say("see ![it](" + name + ")")
		kim.see(name+" was not attached", why)
	}
	kim.say("see [this](README.md), [that](gone.pdf) and [what is new](new.md)")
	harness.Eventually(t, "a file", func() bool { return len(kim.received()) > 0 })
	atRest(t, r, "slack")
	if got := kim.received(); !slices.Equal(got, []string{"new"}) {
		t.Errorf("the chat has the files %q", got)
	}
	kim.want(0, "gone.pdf was not")
}

func TestPathsAndSumsKeepTheirCharacters(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, _ *rig.Rig, _ service, kim person) {
		const text = "pkg/__init__.py has 2*3*4 in snake_case_name"
		kim.say(text)
		if got := strings.ReplaceAll(kim.see("echo:").Text, "\u200b", ""); got != "echo: "+text {
			t.Errorf("the reply reads %q", got)
		}
	})
}

func TestPressOnTheCardOfALostTurnSaysSo(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := r.Owner(actors.Config{})
	kim := join(t, r, fakeslack.Start(t), "kim", events.Approver)
	edge(t, r.Client, kim.Service, chat.Options{})
	kim.say("[ask] deploy")
	card := kim.see("$ deploy")
	owner.Kill()
	r.Owner(actors.Config{})
	kim.see("$ deploy", "its turn was lost")
	kim.press(card, "Allow")
	kim.notice("lost")
}

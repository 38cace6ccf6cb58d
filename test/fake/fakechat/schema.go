package fakechat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/rig/harness"
)

// Constants reads the text constants of a library's package whose names begin with a
// prefix, by the rest of the name. A test that walks them meets each new one when the library is upgraded.
func Constants(t testing.TB, pkg, prefix string) map[string]string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", pkg).Output()
	harness.Must(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	harness.Must(t, err)
	declaration := regexp.MustCompile(`(?m)^\s+` + prefix + `(\w+)\s+(?:\w+\s+)?= "([^"]+)"`)
	found := map[string]string{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		harness.Must(t, err)
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			found[match[1]] = match[2]
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no constant that begins with %s", pkg, prefix)
	}
	return found
}

// Gist is all the words that a message would bring the agent, with its files' names.
func Gist(m chat.Message) string {
	gist := m.Text
	files := m.Attachments
	for _, q := range m.Quotes {
		gist += "\n" + q.Text
		files = append(files, q.Attachments...)
	}
	for _, f := range files {
		gist += "\nfile " + f.Name
	}
	return strings.TrimSpace(gist)
}

// After sends a last message to a place, and returns by id all that the host has had once that has come.
func (w World) After(t testing.TB, host *Host, account string, in chat.Place) map[string]chat.Message {
	t.Helper()
	last := w.Say(account, in, chattest.Said{Text: "the end"})
	byID := map[string]chat.Message{}
	harness.Eventually(t, "the last message", func() bool {
		for _, m := range host.Messages(t, 0) {
			byID[m.ID] = m
		}
		return byID[last].ID != ""
	})
	return byID
}

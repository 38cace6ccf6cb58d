package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
)

const png = "\x89PNG\r\n\x1a\npixels"

var placedAt = regexp.MustCompile(`bytes\) is at (.*)\]`)

// forms sends files, and says how each block before the person's text reached the agent.
func (b *bench) forms(files ...events.Attachment) (forms []string) {
	b.t.Helper()
	turn := b.Begin(b.agent, agents.Turn{Prompt: events.Prompt{Text: "[blocks]", Attachments: files}}).Complete()
	var blocks []block
	if err := json.Unmarshal([]byte(turn.Reply()), &blocks); err != nil {
		b.t.Fatal(err)
	}
	for _, got := range blocks[:len(blocks)-1] {
		form := got.Type + ": " + got.MimeType + got.Text + got.Resource.Text
		if m := placedAt.FindStringSubmatch(got.Text); m != nil {
			data, _ := os.ReadFile(m[1]) // The comparison shows a failure.
			form = "file: " + string(data)
		}
		forms = append(forms, form)
	}
	return forms
}

func TestEveryFileReachesTheAgent(t *testing.T) {
	b := start(t, fake(t, ""))
	half := strings.Repeat("a,b\n", inlineText/8+1)
	equal(t, b.forms(
		b.Attach("mislabelled.jpg", "image/jpeg", []byte(png)),
		b.Attach("photo.heic", "image/heic", []byte("\x00\x00\x00\x18ftypheic")),
		b.Attach("notepad.txt", "text/plain", []byte("\xff\xfeo\x00k\x00")),
		b.Attach("latin.csv", "text/csv", []byte("caf\xe9")),
		b.Attach("ascii.pdf", "application/pdf", []byte("%PDF-1.4")),
		b.Attach("first.csv", "text/csv", []byte(half)),
		b.Attach("second.csv", "text/csv", []byte(half)),
	), []string{
		"image: image/png", "file: \x00\x00\x00\x18ftypheic", "resource: ok", "file: caf\xe9", "file: %PDF-1.4",
		"resource: " + half, "file: " + half,
	})

	b = start(t, fake(t, "plain"))
	equal(t, b.forms(b.Attach("a.png", "image/png", []byte(png)), b.Attach("b.txt", "text/plain", []byte("words"))),
		[]string{"file: " + png, "text: The attachment \"b.txt\" holds:\nwords"})
}

func TestAPrimedAgentGetsTheEarlierFiles(t *testing.T) {
	b := start(t, fake(t, ""))
	b.Begin(b.agent, agents.Turn{Prompt: events.Prompt{
		Text: "keep this", Attachments: []events.Attachment{b.Attach("a.zip", "application/zip", []byte("PK\x00"))},
	}}).Complete()
	b.agent = b.Start(New(b.config), agents.Launch{Session: "fork"})
	equal(t, b.forms()[1:], []string{"file: PK\x00"})
}

func TestAFileWithNowhereToGoGetsANotice(t *testing.T) {
	b := start(t, fake(t, ""))
	if err := os.WriteFile(filepath.Join(b.launch.Workspace, ".belay"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	forms := b.forms(b.Attach("a.zip", "application/zip", []byte("PK\x00")))
	notices := agenttest.Emitted[events.Notice](b.Host)
	if len(notices) != 1 || !strings.Contains(notices[0].Text, "not a plain folder") {
		t.Fatalf("got %v", notices)
	}
	equal(t, forms, []string{"text: " + notices[0].Text})
}

package logtools

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/test/rig/harness"
)

func prompts(t *testing.T, b *harness.Belay) (texts []string) {
	all := rows(t, b)
	if !slices.IsSortedFunc(all, func(a, b audit.Row) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("the audit is not in time order: %v", all)
	}
	for _, row := range all {
		if row.Kind == "prompt" {
			texts = append(texts, row.Detail)
		}
	}
	return texts
}

func TestEveryToolWorksAcrossShards(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[nats]\nshards = 4\n")
	c := b.Client()
	var said []string
	for n := range 12 {
		said = append(said, fmt.Sprintf("prompt %02d", n))
		_, err := open(t, c, fmt.Sprint("s", n%6)).Run(harness.Context(t), client.Input{Text: said[n]})
		harness.Must(t, err)
	}
	_, err := open(t, c, "gone").Control(harness.Context(t), events.Command{Kind: events.KindDelete})
	harness.Must(t, err)
	b.Run("run", "--session", "unread", "--pool", "elsewhere", "--detach", "unread").Want(0)
	if got := prompts(t, b); !slices.Equal(got, said) {
		t.Errorf("the audit has %q", got)
	}
	b.Run("search", "prompt 07").Want(0, "s1")
	b.Run("checkpoint", "heads.txt").Want(0)
	b.Run("compact").Want(0, "Freed")
	b.Run("backup", "four.bak").Want(0)
	b.Run("down").Want(0)
	b.Up.Wait()

	b.Configure("[nats]\nshards = 2\n")
	const refusal = "nats.shards is 2, but the store was made with 4"
	b.Run("up", "--config", b.Config, "--listen", "127.0.0.1:0").Want(2, refusal)
	b.Run("doctor", "--config", b.Config, "--no-prompt").Want(1, refusal)
	b.Run("verify", "--config", b.Config, "--against", "heads.txt").Want(0, "0 faults")

	two := harness.New(t, "[nats]\nshards = 2\n")
	two.Run("restore", "--config", two.Config, filepath.Join(b.Workspace, "four.bak")).Want(0, "Restored 7 sessions", "held")
	if _, err := os.Stat(blocks.FolderOf(two.Data, "BELAY_INBOX_1").Path); err != nil {
		t.Error(err)
	}
	two.Run("verify").Want(0, "0 faults")
	if got := prompts(t, two); !slices.Equal(got, said) {
		t.Errorf("after a restore, the audit has %q", got)
	}

	damaged := damageLog(t, b, "echo: prompt 07")
	b.Configure("")
	b.Run("verify").Want(1, damaged)
	b.Run("repair").Want(0, damaged, "s1: The store was damaged", "is repaired")
	b.Start()
	b.Run("run", "--session", "s2", "again").Want(0, "echo: again")
	b.Run("verify").Want(0, "0 faults")
}

// damageLog flips a bit where one of four shards has some text, and returns its name.
func damageLog(t *testing.T, b *harness.Belay, text string) string {
	for shard := range 4 {
		folder := blocks.FolderOf(b.Data, fmt.Sprint("BELAY_LOG_", shard))
		all, err := folder.Blocks()
		harness.Must(t, err)
		for _, block := range all {
			data, err := os.ReadFile(block.Path)
			harness.Must(t, err)
			if at := bytes.Index(data, []byte(text)); at >= 0 {
				data[at] ^= 1
				harness.Must(t, os.WriteFile(block.Path, data, 0o600))
				return folder.Stream
			}
		}
	}
	t.Fatalf("no shard has %q", text)
	return ""
}

package blackbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestAttachedFilesLastAsLongAsTheirSession(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	file := filepath.Join(b.Dir, "a.zip")
	harness.Must(t, os.WriteFile(file, []byte("PK\x00"), 0o600))
	copies := func(want int) bool {
		found, err := filepath.Glob(filepath.Join(b.Dir, "*", ".belay", "attachments", "*", "*-a.zip"))
		harness.Must(t, err)
		return len(found) == want
	}
	moved := filepath.Join(b.Dir, "moved")
	harness.Must(t, os.Mkdir(moved, 0o700))

	b.Run("run", "-s", "s", "--attach", file, "[blocks]").Want(0, filepath.Join(b.Workspace, ".belay", "attachments"))
	b.Run("move", "s", moved).Want(0)
	b.Run("run", "-s", "s", "--attach", file, "[blocks]").Want(0, filepath.Join(moved, ".belay", "attachments"))
	b.Run("run", "-s", "other", "--agent", "shell", "--yes", "--attach", file, `od -An -tx1 "$ATTACHMENT_1"`).Want(0, "50 4b 00")
	b.Reboot()
	if !copies(3) {
		t.Fatal("the files did not outlast their agents")
	}
	b.Run("run", "-s", "s", "/delete confirm").Want(0)
	harness.Eventually(t, "the session's copies to go, and no other", func() bool { return copies(1) })
}

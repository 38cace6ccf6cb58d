package layout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// These files are run as tests in their own places. While they are the release's, word
// for word, their passing shows that a program written for the release works with this version.
func TestTheReleasesExamplesAndChatPlatformAreAsTheyWere(t *testing.T) {
	const released = "02e51c8"
	for _, file := range []string{
		"client/example_test.go",
		"test/tinychat/board.go",
		"test/tinychat/tinychat.go",
		"test/tinychat/tinychat_test.go",
	} {
		then, err := exec.Command("git", "-C", harness.Root(), "show", released+":"+file).Output()
		harness.Must(t, err)
		now, err := os.ReadFile(filepath.Join(harness.Root(), file))
		harness.Must(t, err)
		if strings.ReplaceAll(string(now), "\r\n", "\n") != string(then) {
			t.Errorf("%s is not as it was in %s; restore it, and put what is new in another file", file, released)
		}
	}
}

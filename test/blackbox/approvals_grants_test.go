package blackbox

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// mustAskThenDeny holds a prompt to opening a gate, and returns what was shown.
func mustAskThenDeny(b *harness.Belay, session string, args ...string) harness.Result {
	p := runToGate(b, append([]string{"-s", session}, args...)...)
	b.Run("deny", session).Want(0)
	return p.Result().Want(0, "denied")
}

func TestGrantsAndModesSurviveKill9(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[[approvals.rules]]\nname = \"no-push\"\naction = \"deny\"\ncommand = \"git push *\"\n")
	granted := runToGate(b, "-s", "s", "[ask] one")
	b.Run("approve", "s", "--for", "2h").Want(2, "--for needs --grant")
	b.Run("approve", "s", "--grant", "tool", "--for", "2h").Want(0, "the bash tool in this session that lasts 2h")
	granted.Result().Want(0)
	b.Run("mode", "s", "accept_edits").Want(0)
	b.Crash()

	b.Run("show", "s").Want(0, "g1-1: the bash tool", "accept_edits")
	b.Run("run", "-s", "s", "[ask] two").Want(0, "allowed by grant g1-1")
	b.Run("run", "-s", "s", "[tool Edit edit a.txt] x").Want(0, "allowed by mode accept_edits")
	b.Run("run", "-s", "s", "[ask] ls; git push origin").Want(0, "denied by", "no-push")
	mustAskThenDeny(b, "s", "[tool Edit edit a.txt .env] x").Want(0, "sensitive path")
	mustAskThenDeny(b, "s", "[tool Edit edit "+b.Config+"] x").Want(0, "Belay's own")
	mustAskThenDeny(b, "s", "[tool Fetch fetch] x")

	b.Run("revoke", "s", "g1-1").Want(0, "Revoked")
	b.Run("mode", "s", "default").Want(0)
	b.Crash()
	b.Run("grants", "s").Want(0, "no live grants")
	mustAskThenDeny(b, "s", "[ask] three")
	mustAskThenDeny(b, "s", "[tool Edit edit a.txt] x")
}

func TestDirectoryGrantCoversTheGrantersOwnSessions(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	for _, dir := range []string{"a/below", "ab"} {
		harness.Must(t, os.MkdirAll(filepath.Join(b.Workspace, dir), 0o755))
	}
	granted := runToGate(b, "-s", "first", "--as", "ann", "--workspace", "a", "[ask] one")
	b.Run("approve", "first", "--as", "ann", "--grant", "dir").Want(0, "ann's own sessions in "+filepath.Join(b.Workspace, "a"))
	granted.Result().Want(0)
	b.Crash()

	b.Run("run", "-s", "below", "--as", "ann", "--workspace", "a/below", "[ask] two").Want(0, "allowed by grant")
	mustAskThenDeny(b, "below", "--as", "ann", "[tool Task other] x").Want(0, "always asks")
	mustAskThenDeny(b, "beside", "--as", "ann", "--workspace", "ab", "[ask] three")
	mustAskThenDeny(b, "other", "--as", "abe", "--workspace", "a", "[ask] four")

	name := regexp.MustCompile(`g1-1@\w+`).FindString(b.Run("grants", "below", "--as", "ann").Want(0).Stdout)
	b.Run("revoke", "other", name, "--as", "abe").Want(1, "no live grant")
	b.Run("revoke", "below", name, "--as", "ann").Want(0, "Revoked")
	mustAskThenDeny(b, "below", "--as", "ann", "[ask] five")
	mustAskThenDeny(b, "first", "--as", "ann", "[ask] six")
}

func TestRolesAndSharingTakeEffectAtOnce(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	b.Run("run", "-s", "s", "--as", "kim", "hi").Want(1, `no user "kim"`)
	b.Run("user", "add", "kim", "--role", "viewer", "--slack", "U1", "--account", "matrix=@kim").Want(0)
	b.Run("user", "add", "lee", "--slack", "U1").Want(1, "belongs to kim")
	b.Run("user", "list").Want(0, "matrix=@kim slack=U1", "dee")
	b.Run("run", "-s", "s", "--as", "kim", "hi").Want(1, "needs the driver role")
	b.Run("user", "role", "kim", "admin", "--as", "kim").Want(1, "needs the admin role")

	b.Run("user", "role", "kim", "driver").Want(0)
	b.Run("run", "-s", "s", "--as", "kim", "--yes", "[ask] x").Want(1, "--yes needs the approver role")
	b.Run("run", "-s", "s", "--as", "kim", "--mode", "dont_ask", "hi").Want(1, "loosening the mode needs the approver role")
	b.Run("run", "-s", "out", "--as", "kim", "--workspace", b.Dir, "hi").Want(1, "only an admin may work outside")
	turn := runToGate(b, "-s", "s", "--as", "kim", "[ask] secret plans")

	private := b.Session("s").ID()
	for _, command := range []string{"show", "replay", "watch", "approve", "stop", "fork"} {
		b.Run(command, "kim/s", "--as", "ann").Want(1, "there is no session")
		if r := b.Run(command, private, "--as", "ann").Want(1, "not shared with ann"); strings.Contains(r.Stdout+r.Stderr, "secret") {
			t.Fatalf("%s showed a private session", command)
		}
	}
	b.Run("run", "-s", private, "--as", "ann", "hi").Want(1, "not shared with ann")
	b.Run("sessions", "--as", "ann").Want(0, "There are no sessions")
	b.Run("share", "s", "nobody").Want(1, `no user "nobody"`)
	b.Run("share", "s", "vi", "--as", "kim").Want(0, "Shared with: vi")
	watching := b.Spawn("watch", "s", "--as", "vi")
	watching.WaitFor("secret plans")
	b.Run("stop", "s", "--as", "vi").Want(1, "needs the driver role")
	b.Run("unshare", "s", "vi", "--as", "kim").Want(0, "nobody")
	watching.Result().Want(1, "not shared with vi")

	b.Run("approve", "s", "--as", "kim").Want(1, "needs the approver role")
	b.Run("user", "role", "kim", "approver").Want(0)
	b.Run("approve", "s", "--as", "kim", "--grant", "all").Want(0)
	turn.Result().Want(0, "allowed by kim")
	b.Run("delete", "s", "confirm", "--as", "kim").Want(1, "needs the admin role")

	b.Run("user", "remove", "kim").Want(0)
	b.Run("show", "s", "--as", "kim").Want(1, `no user "kim"`)
	mustAskThenDeny(b, "s", "[ask] under the grant of a user who has gone")
}

func TestNobodyApprovesTheirOwnTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers+"[approvals]\nseparate_approver = true\n")
	b.Run("run", "-s", "s", "--as", "ann", "--yes", "[ask] x").Want(1, "--yes is off")
	b.Run("share", "s", "abe", "--as", "ann").Want(0)
	turn := runToGate(b, "-s", "s", "--as", "ann", "--mode", "dont_ask", "[tool Edit edit a.txt] x")
	b.Run("approve", "s", "--as", "ann").Want(1, "someone else must approve")
	b.Run("approve", "s", "--as", "abe", "--grant", "all").Want(0)
	turn.Result().Want(0, "allowed by abe")
	b.Run("run", "-s", "s", "--as", "ann", "[ask] x").Want(0, "allowed by grant")
	mustAskThenDeny(b, "s", "--as", "abe", "[ask] under his own grant")
}

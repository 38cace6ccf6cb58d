package search

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/client"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const users = "[users.kim]\nrole = \"approver\"\n[users.lee]\nrole = \"approver\"\n"

// call makes a request as a user, and returns the body of a success.
func call(t *testing.T, b *harness.Belay, user, line, body string) gjson.Result {
	t.Helper()
	_, token, err := b.Client().CreateToken(harness.Context(t), client.Token{User: user})
	harness.Must(t, err)
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(harness.Context(t), method, b.Info().URL+path, strings.NewReader(body))
	harness.Must(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	res, err := http.DefaultClient.Do(req)
	harness.Must(t, err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		t.Fatalf("%s: %d %s, %v", line, res.StatusCode, data, err)
	}
	return gjson.ParseBytes(data)
}

func hits(t *testing.T, b *harness.Belay, args ...string) []client.Hit {
	t.Helper()
	var result client.SearchResult
	out := b.Run(append([]string{"search", "--json"}, args...)...).Want(0).Stdout
	harness.Must(t, json.Unmarshal([]byte(out), &result))
	return result.Hits
}

func TestSearchingOnEverySurface(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, users+"[nats]\nshards = 4\n")
	b.Run("run", "--as", "kim", "--session", "fix", "Mend parseRetryAfter in the café \x1b[2J").Want(0)
	b.Run("run", "--as", "kim", "--session", "fix", "[usage 1500]").Want(0)
	if _, err := os.Stat(filepath.Join(b.Data, "index")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the index was opened before any question: %v", err)
	}

	found := hits(t, b, "RETRY", "cafe")
	if len(found) != 1 || found[0].SessionID != b.Session("fix").ID() || found[0].Generation != 1 {
		t.Errorf("the hits are %+v", found)
	}
	out := b.Run("search", "cafe").Want(0, "fix, turn 1", "Mend parseRetryAfter").Stdout
	if strings.Contains(out, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", out)
	}
	b.Run("search", "--as", "lee", "cafe").Want(0, "No turn holds")
	b.Run("search", " ").Want(2, "the search is empty")
	b.Run("spend", "--by", "user").Want(0, "kim", "1.50 USD")

	b.Env = append(b.Env, "BELAY_TOKEN="+b.Info().Token)
	b.Run("search", "--url", b.Info().URL, "cafe").Want(0, "fix, turn 1")
	b.Run("spend", "--url", b.Info().URL, "--by", "agent").Want(0, "fake", "1.50 USD")
	reply := call(t, b, "kim", "POST /v1/sessions/fix/messages", `{"text": "/search retry"}`).Raw
	if !strings.Contains(reply, "fix, turn 1") {
		t.Errorf("/search answers %s", reply)
	}

	harness.Must(t, os.RemoveAll(filepath.Join(b.Data, "index")))
	b.Run("search", "cafe").Want(0, "fix, turn 1")
	b.Crash()
	b.Run("search", "cafe").Want(0, "fix, turn 1")
}

func TestARestoreLeavesNoStaleIndex(t *testing.T) {
	t.Parallel()
	kept := filepath.Join(t.TempDir(), "index")
	config := "[index]\ndir = '" + kept + "'\n"
	b := harness.Up(t, config)
	b.Run("run", "--session", "s", "before").Want(0)
	backup := filepath.Join(b.Dir, "backup")
	b.Run("backup", backup).Want(0)
	b.Run("run", "--session", "s", "afterwards").Want(0)
	b.Run("search", "afterwards").Want(0, "s, turn 2")
	b.StopAgents()

	restored := harness.New(t, config)
	restored.Run("restore", backup).Want(0)
	restored.Start()
	restored.Run("run", "--session", "s", "instead").Want(0)
	restored.Run("search", "afterwards").Want(0, "No turn holds")
	restored.Run("search", "instead").Want(0, "s, turn 2")
	restored.Run("search", "before").Want(0, "s, turn 1")
}

func TestOnesOwnRequestWaitsForOthersUnderSeparateApprover(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, users+"[approvals]\nseparate_approver = true\n")
	for name, prompt := range map[string]string{"permission": "[ask] ls", "question": "[question]"} {
		b.Run("run", "--as", "kim", "--session", name, "--detach", prompt).Want(0)
		harness.Gates(t, b.Session(name), 1)
	}
	b.Run("share", "permission", "lee").Want(0)
	for user, want := range map[string]string{"kim": `["question"]`, "lee": `["permission"]`} {
		if got := call(t, b, user, "GET /v1/waiting", "").Get("sessions.#.session.name").Raw; got != want {
			t.Errorf("%s has %s waiting; want %s", user, got, want)
		}
	}
}

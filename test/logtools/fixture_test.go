package logtools

import (
	"archive/zip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

var newFixture = flag.String("fixture", "", "write a store of this version to testdata/`NAME`.zip")

// A fixture is a data folder, its backup, and what its sessions replayed as.
// Once committed, one is never changed: every later version must open it whole.
var fixtureSessions = []string{"work", "large", "fork"}

func TestStoresOfEarlierVersionsOpenWhole(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.zip")
	if len(files) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, file := range files {
		archive, err := zip.OpenReader(file)
		harness.Must(t, err)
		defer archive.Close()
		kept := filepath.Join(t.TempDir(), "kept")
		harness.Must(t, os.CopyFS(kept, archive))

		direct, restored := harness.New(t, ""), harness.New(t, "")
		harness.Must(t, os.CopyFS(direct.Data, os.DirFS(filepath.Join(kept, "data"))))
		restored.Run("restore", filepath.Join(kept, "backup")).Want(0)
		for _, b := range []*harness.Belay{direct, restored} {
			checkFixture(t, b, kept)
		}
	}
}

func checkFixture(t *testing.T, b *harness.Belay, kept string) {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(kept, name))
		harness.Must(t, err)
		return string(data)
	}
	b.Run("verify", "--against", filepath.Join(kept, "checkpoint"), "--public-key", read("public-key")).Want(0, "0 faults")
	for _, name := range fixtureSessions {
		if got := b.Run("replay", name, "--json").Want(0).Stdout; got != read(name+".jsonl") {
			t.Errorf("%s replays differently", name)
		}
	}
	b.Start()
	b.Run("run", "--session", "work", "--id", "hello", "--json", "hello").Want(0, `"generation":1,`, "echo: hello")
	b.Run("run", "--session", "work", "--id", "hello", "other").Want(1, "admission_conflict")
	b.Run("--as", "dan", "run", "--session", "work", "[recall]").Want(0, "make deploy")
	b.Run("export", "fork").Want(0, "large end", "Attachment notes.txt")
	b.Run("receipt", "unread", "unread", "--json").Want(0, `"status":"accepted"`)
	b.Run("audit").Want(0, "session.deleted", "given by kim")
	b.Env = append(b.Env, "BELAY_TOKEN="+read("token"))
	b.Run("--url", b.Info().URL, "sessions").Want(0, "work")
}

func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("runs with -fixture NAME")
	}
	b, ctx, kept := harness.New(t, team), t.Context(), t.TempDir()
	b.Workspace = "/tmp" // which every machine has
	b.Start()
	story(t, b)
	for range 70 { // enough to move the first receipts to the index
		_, err := b.Session("work").Control(ctx, events.Command{Kind: events.KindOpen})
		harness.Must(t, err)
	}
	_, err := b.Session("large").Run(ctx, client.Input{Text: strings.Repeat("large ", 20<<10) + "end", Files: []client.File{{Name: "notes.txt", Data: []byte("notes")}}})
	harness.Must(t, err)
	b.Run("run", "--session", "large", "[rich]").Want(0)
	b.Run("fork", "large", "fork").Want(0)
	b.Run("run", "--session", "gone", "hello").Want(0)
	b.Run("delete", "gone", "confirm").Want(0)
	b.Run("run", "--session", "unread", "--pool", "elsewhere", "--id", "unread", "--detach", "unread").Want(0)
	files := map[string]string{"token": strings.TrimSpace(b.Run("token", "create", "kim").Want(0).Stdout)}
	b.Up.Stop()

	b.Run("backup", filepath.Join(kept, "backup")).Want(0)
	signed := strings.Fields(b.Run("checkpoint", filepath.Join(kept, "checkpoint")).Want(0).Stderr)
	files["public-key"] = signed[len(signed)-1]
	for _, name := range fixtureSessions {
		files[name+".jsonl"] = b.Run("replay", name, "--json").Want(0).Stdout
	}
	for name, text := range files {
		harness.Must(t, os.WriteFile(filepath.Join(kept, name), []byte(text), 0o600))
	}
	harness.Must(t, os.CopyFS(filepath.Join(kept, "data", "jetstream"), os.DirFS(filepath.Join(b.Data, "jetstream"))))
	harness.Must(t, os.MkdirAll("testdata", 0o755))
	out, err := os.OpenFile(filepath.Join("testdata", *newFixture+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	harness.Must(t, err)
	defer out.Close()
	archive := zip.NewWriter(out)
	harness.Must(t, archive.AddFS(os.DirFS(kept)))
	harness.Must(t, archive.Close())
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	id := b.Run("run", "--session", "s", "--json", "hello").Want(0).Receipt().Session
	b.Run("run", "--session", "other", "hello").Want(0)
	nc, err := nats.Connect(b.Info().NATSURL, nats.Token(b.Info().NATSToken))
	harness.Must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	harness.Must(t, err)
	_, err = js.PublishMsg(t.Context(), &nats.Msg{
		Subject: "belay.log." + streams.Shard(id) + "." + id, Header: nats.Header{"Belay-Inbox": {":0"}},
		Data: fmt.Appendf(nil, `{"format":%d,"events":"of a new shape"}`, events.Format+1),
	})
	harness.Must(t, err)
	for _, args := range [][]string{{"replay", "s"}, {"verify"}, {"audit"}, {"export", "s"}, {"run", "--session", "s", "again"}} {
		b.Run(args...).Want(1, fmt.Sprint("format ", events.Format+1), "upgrade")
	}
	b.Run("run", "--session", "other", "again").Want(0)
}

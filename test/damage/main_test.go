// Package damage harms the stores of the built programs: it flips bits, cuts
// files, fills disks and kills. docs/reliability.md has the long runs.
package damage

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	seed   = flag.Uint64("seed", 1, "picks the places of damage and the moments of kills")
	places = flag.Int("places", 1, "how often to damage each stream, after each kind of stop")
	kills  = flag.Int("kills", 4, "how often to kill Belay under load")
)

func authoritative() (all []streams.Stream) {
	for _, stream := range streams.Layout(1) {
		if stream.Authoritative() {
			all = append(all, stream)
		}
	}
	return all
}

// awaitLedger returns once the ledger has all that the running store has.
func awaitLedger(t *testing.T, b *harness.Belay) {
	t.Helper()
	nc, _, err := connect.Local(b.Data)
	harness.Must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	harness.Must(t, err)
	harness.Eventually(t, "the ledger to catch up", func() bool {
		ledger, err := os.ReadFile(filepath.Join(b.Data, "ledger"))
		harness.Must(t, err)
		for _, stream := range authoritative() {
			found, err := js.Stream(t.Context(), stream.Name)
			harness.Must(t, err)
			info := found.CachedInfo()
			extent, err := json.Marshal(streams.Extent{
				Incarnation: streams.Incarnation(info.Config.Metadata),
				LastSeq:     info.State.LastSeq,
				LastTime:    info.State.LastTime,
				Messages:    info.State.Msgs,
			})
			harness.Must(t, err)
			if !bytes.Contains(ledger, bytes.TrimSuffix(extent, []byte("}"))) {
				return false
			}
		}
		return true
	})
}

// contents has the hash of each file under a folder.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	sums := map[string]string{}
	harness.Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		sums[path] = events.Digest(data)
		return err
	}))
	return sums
}

func lastBlock(t *testing.T, folder blocks.Folder) blocks.Block {
	t.Helper()
	all, err := folder.Blocks()
	harness.Must(t, err)
	return all[len(all)-1]
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, change(data), 0o600))
}

// flipIn flips a bit where a block last has some text.
func flipIn(t *testing.T, block blocks.Block, text string) {
	t.Helper()
	edit(t, block.Path, func(data []byte) []byte {
		data[bytes.LastIndex(data, []byte(text))] ^= 1
		return data
	})
}

// cutFrom cuts a block at the start of the first record that has some text.
func cutFrom(t *testing.T, block blocks.Block, text string) {
	t.Helper()
	edit(t, block.Path, func(data []byte) []byte {
		end := -1
		block.Parse(data, func(r blocks.Record) {
			if end < 0 && bytes.Contains(r.Bytes, []byte(text)) {
				end = r.Offset
			}
		})
		return data[:end]
	})
}

func tryUp(b *harness.Belay) harness.Result {
	return b.Run("up", "--config", b.Config, "--listen", "127.0.0.1:0")
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	harness.Must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(data)
}

func open(t *testing.T, c *client.Client, name string) *client.Session {
	t.Helper()
	s, err := c.Open(harness.Context(t), events.Spec{Name: name})
	harness.Must(t, err)
	return s
}

// complete runs a prompt, whose id is its text, to a good end.
func complete(t *testing.T, s *client.Session, text string, files ...client.File) events.Receipt {
	t.Helper()
	r, err := s.Run(harness.Context(t), client.Input{ID: text, Text: text, Yes: true, Files: files})
	if err != nil || r.Outcome != events.Completed {
		t.Fatalf("%q ended as %+v: %v", text, r, err)
	}
	return r
}

func control(t *testing.T, s *client.Session, c events.Command) {
	t.Helper()
	_, err := s.Control(harness.Context(t), c)
	harness.Must(t, err)
}

func configure(t *testing.T, s *client.Session, change events.Change) {
	t.Helper()
	control(t, s, events.Command{Kind: events.KindConfigure, Change: &change})
}

func state(t *testing.T, s *client.Session) *events.State {
	t.Helper()
	state, err := s.State(harness.Context(t))
	harness.Must(t, err)
	return state
}

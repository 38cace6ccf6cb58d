//go:build interop

package damage

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/test/rig/harness"
)

var cuts = flag.Int("cuts", 3, "how often to cut the power")

// loopDisk is a Belay whose data folder is on ext4 in an image file. The image
// has what the file system has sent to its disk, and nothing that it has only cached.
type loopDisk struct {
	*harness.Belay
	mount, image string
	t            *testing.T
}

func newLoopDisk(t *testing.T, toml string) *loopDisk {
	if os.Geteuid() != 0 {
		t.Skip("mounting a file system needs root")
	}
	d := &loopDisk{Belay: harness.New(t, toml), t: t}
	d.mount = filepath.Join(d.Dir, "disk")
	d.image = filepath.Join(d.Dir, "image")
	harness.Must(t, os.Mkdir(d.mount, 0o700))
	d.system("mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", d.image, "256M")
	d.attach()
	t.Cleanup(d.detach)
	d.Data = filepath.Join(d.mount, "data")
	d.Env = append(d.Env, "BELAY_DATA="+d.Data)
	return d
}

func (d *loopDisk) system(program string, args ...string) {
	d.t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// attach puts off the journal's own commits, so that only a sync stores anything.
func (d *loopDisk) attach() { d.system("mount", "-o", "loop,commit=600", d.image, d.mount) }
func (d *loopDisk) detach() { harness.Must(d.t, unix.Unmount(d.mount, unix.MNT_DETACH)) }

// cutPower stops Belay in mid-write, and goes on from a copy of the image as it is then.
func (d *loopDisk) cutPower(stopLoad func()) {
	d.Up.Kill()
	unsynced := filepath.Join(d.mount, "unsynced")
	harness.Must(d.t, os.WriteFile(unsynced, []byte("cached"), 0o600))
	d.system("cp", "--sparse=always", d.image, d.image+".cut")
	stopLoad()
	d.StopAgents()
	d.detach()
	harness.Must(d.t, os.Rename(d.image+".cut", d.image))
	d.attach()
	if data, _ := os.ReadFile(unsynced); len(data) > 0 {
		d.t.Fatal("a write that was never synced has survived, so this was no power cut")
	}
}

func TestAPowerCutLosesNothingAcknowledgedOrShown(t *testing.T) {
	t.Parallel()
	d := newLoopDisk(t, "[nats]\nshards = 2\n")
	d.Start()
	c := d.Client()
	var witnesses []*witness
	for i := range 160 {
		witnesses = append(witnesses, &witness{session: open(t, c, fmt.Sprint("s", i))})
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	var accepted atomic.Int64
	for cut := range *cuts {
		ctx, cancel := context.WithCancel(t.Context())
		var load sync.WaitGroup
		for _, w := range witnesses {
			load.Go(func() { w.send(ctx, &accepted) })
			load.Go(func() { w.watch(ctx) })
		}
		talker := &witness{session: open(t, c, fmt.Sprint("talker", cut))}
		_, err := talker.session.Submit(ctx, client.Input{Text: fmt.Sprint("[slow 100000 1] ", cut)})
		harness.Must(t, err)
		load.Go(func() { talker.watch(ctx) })
		harness.Until(t, talker.session, "some text", func(s *events.State) bool {
			return s.Turn != nil && len(s.Turn.Parts) > 0
		})
		goal := accepted.Load() + 200 + random.Int64N(600)
		harness.Eventually(t, "some load", func() bool { return accepted.Load() >= goal })

		d.cutPower(func() {
			cancel()
			load.Wait()
		})
		d.Start() // which fails the test if up refuses the store
		checkWitnesses(t, c, append(witnesses, talker))
	}
	d.Run("verify").Want(0, "0 faults")
	batched := countBatched(t, blocks.FolderOf(d.Data, "BELAY_LOG_0"))
	if prompts := d.Prompts(); len(prompts) != *cuts || batched == 0 {
		t.Errorf("the agent had %q, and %d commits came in batches", prompts, batched)
	}
	t.Logf("%d cuts, %d inputs accepted, %d commits of one shard in batches", *cuts, accepted.Load(), batched)
}

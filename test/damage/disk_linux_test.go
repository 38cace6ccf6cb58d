//go:build interop

package damage

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// smallDisk is a Belay whose data folder is on a real file system of its own. Mounting needs root.
type smallDisk struct {
	*harness.Belay
	mount string
	t     *testing.T
}

func newSmallDisk(t *testing.T, mib int) *smallDisk {
	d := &smallDisk{Belay: harness.New(t, ""), t: t}
	d.mount = filepath.Join(d.Dir, "disk")
	harness.Must(t, os.Mkdir(d.mount, 0o700))
	err := unix.Mount("tmpfs", d.mount, "tmpfs", 0, fmt.Sprintf("size=%dm", mib))
	if errors.Is(err, unix.EPERM) {
		t.Skip("mounting a file system needs root")
	}
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, unix.Unmount(d.mount, unix.MNT_DETACH)) })
	d.Data = filepath.Join(d.mount, "data")
	d.Env = append(d.Env, "BELAY_DATA="+d.Data)
	return d
}

// fill is another program, which takes every byte that is free. With greedy, it
// has also taken Belay's reserve.
func (d *smallDisk) fill(greedy bool) {
	if greedy {
		_ = os.Remove(filepath.Join(d.Data, "reserve"))
	}
	file, err := os.OpenFile(filepath.Join(d.mount, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	harness.Must(d.t, err)
	defer file.Close()
	for err == nil {
		_, err = file.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, unix.ENOSPC) {
		d.t.Fatal(err)
	}
	if greedy && fileExists(filepath.Join(d.Data, "reserve")) {
		d.fill(true) // Belay made it again just in time
	}
}

func (d *smallDisk) free() { harness.Must(d.t, os.Remove(filepath.Join(d.mount, "filler"))) }

func (d *smallDisk) freeBytes() uint64 {
	var fs unix.Statfs_t
	harness.Must(d.t, unix.Statfs(d.mount, &fs))
	return fs.Bavail * uint64(fs.Bsize)
}

func (d *smallDisk) awaitReady(status int, text string) {
	d.t.Helper()
	url := d.Info().URL + "/readyz"
	harness.Eventually(d.t, fmt.Sprint("/readyz to say ", status, " ", text), func() bool {
		got, body := get(d.t, url)
		return got == status && strings.Contains(body, text)
	})
}

// breakWrites stores controls, which a full disk does not refuse beforehand, until one fails.
func (d *smallDisk) breakWrites(s *client.Session) {
	d.t.Helper()
	for n := 0; ; n++ {
		_, err := s.Post(harness.Context(d.t), events.Command{Kind: events.KindOpen, InputID: fmt.Sprint("open", n)})
		if errors.Is(err, events.ErrStoreFull) {
			return
		}
		harness.Must(d.t, err)
	}
}

func TestAFullDiskHealsInMidTurnAndAtAGate(t *testing.T) {
	t.Parallel()
	for _, greedy := range []bool{false, true} {
		t.Run(fmt.Sprint("the reserve is taken too: ", greedy), func(t *testing.T) {
			t.Parallel()
			d := newSmallDisk(t, 64)
			d.Start()
			c := d.Client()
			ctx := harness.Context(t)
			gated, talking, other := open(t, c, "gated"), open(t, c, "talking"), open(t, c, "other")
			complete(t, other, "before")
			_, err := gated.Submit(ctx, client.Input{ID: "gated", Text: "[ask] make deploy"})
			harness.Must(t, err)
			gate := harness.Gates(t, gated, 1)[0]
			_, err = talking.Submit(ctx, client.Input{ID: "talking", Text: "[slow 400 10]"})
			harness.Must(t, err)
			harness.Until(t, talking, "some text", func(s *events.State) bool { return s.Turn != nil && len(s.Turn.Parts) > 0 })

			d.fill(greedy)
			if greedy {
				d.breakWrites(other)
			}
			d.awaitReady(http.StatusServiceUnavailable, "disk is full")
			d.Run("run", "--session", "other", "refused").Want(1, "disk is full")
			d.Run("backup", filepath.Join(d.Dir, "full.bak")).Want(0)

			d.free()
			d.awaitReady(http.StatusOK, "ok")
			_, err = gated.Answer(ctx, events.Answer{Gate: gate.ID, Verdict: events.Allow})
			harness.Must(t, err)
			if r, err := gated.Wait(ctx, "gated"); err != nil || r.Reply != "allowed" {
				t.Errorf("the turn at a gate ended as %+v: %v", r, err)
			}
			if r, err := talking.Wait(ctx, "talking"); err != nil || r.Outcome != events.Completed || r.Reply != fakeagent.Chunks(400) {
				t.Errorf("the turn that was talking ended as %+v: %v", r, err)
			}
			complete(t, other, "after")
			if prompts := d.Prompts(); len(prompts) != 4 || d.Up.Exited() {
				t.Errorf("the agent had %q", prompts)
			}
			d.Crash()
			d.Run("verify").Want(0, "0 faults")
		})
	}
}

func TestATurnThatOutwaitsAFullDiskFailsAndSaysWhy(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t, 64)
	d.Start()
	s := open(t, d.Client(), "talking")
	_, err := s.Submit(t.Context(), client.Input{ID: "talking", Text: "[slow 100000 10]"})
	harness.Must(t, err)
	harness.Until(t, s, "some text", func(s *events.State) bool { return s.Turn != nil && len(s.Turn.Parts) > 0 })
	d.fill(false)
	if r, err := s.Wait(harness.Context(t), "talking"); r.Code != events.ErrStoreFull.Code {
		t.Errorf("it ended as %+v: %v", r, err)
	}
	d.free()
	complete(t, s, "after")
}

func TestADiskWithNoByteFree(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t, 64)
	d.Env = append(d.Env, "TMPDIR="+d.mount)
	d.Start()
	s := open(t, d.Client(), "work")
	complete(t, s, "kept")
	d.Up.Stop()

	// The reserve is enough to start on.
	d.fill(false)
	d.Start()
	d.Run("replay", "work").Want(0, "echo: kept")
	d.Run("run", "--session", "work", "refused").Want(1, "belay compact")

	d.fill(true)
	d.breakWrites(s)
	d.Run("doctor", "--no-prompt").Want(1, "disk is full")
	if status := d.Up.Stop(); status != 0 || !strings.Contains(d.Up.Stderr.String(), "stopping at once") {
		t.Errorf("up exited with %d, or tried to drain", status)
	}
	d.fill(true)
	before := contents(t, d.mount)
	d.Run("backup", filepath.Join(d.Dir, "full.bak")).Want(0)
	d.Run("verify").Want(0, "0 faults")
	d.Run("doctor", "--no-prompt").Want(1, "disk is full")
	if !maps.Equal(before, contents(t, d.mount)) {
		t.Error("reading changed the disk")
	}
	tryUp(d.Belay).Want(1, "disk is full", "belay backup")

	d.free()
	d.Start()
	complete(t, s, "after")
	other := harness.New(t, "")
	other.Run("restore", filepath.Join(d.Dir, "full.bak")).Want(0)
	other.Run("replay", "work").Want(0, "echo: kept")
}

func TestDeletingAndCompactingGivesSpaceBack(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t, 100)
	d.Start()
	c := d.Client()
	var sessions []*client.Session
	for i := range 10 {
		sessions = append(sessions, open(t, c, fmt.Sprint("s", i)))
	}
	_, err := sessions[9].Submit(t.Context(), client.Input{ID: "gated", Text: "[ask] make deploy"})
	harness.Must(t, err)
	harness.Gates(t, sessions[9], 1)
	var last events.Attachment
	for n := 0; err == nil; n++ {
		var file events.Attachment
		if file, err = sessions[n%10].Upload(t.Context(), client.File{Name: "f", Data: noise(200 << 10)}); err == nil && n%10 == 9 {
			last = file
		}
	}
	if !errors.Is(err, events.ErrStoreFull) || !strings.Contains(err.Error(), "`belay compact`") {
		t.Fatal(err)
	}

	for _, s := range sessions[:4] {
		control(t, s, events.Command{Kind: events.KindDelete})
	}
	harness.Eventually(t, "the erasures", func() bool {
		page, err := c.List(t.Context(), client.Query{})
		return err == nil && len(page.Sessions) == 6
	})
	full := d.freeBytes()
	t.Log(d.Run("compact").Want(0, "Freed").Stdout)
	if gained := d.freeBytes() - full; gained < 25<<20 {
		t.Errorf("deleting four tenths of 80 MiB freed %d bytes", gained)
	}

	_, err = sessions[9].Answer(harness.Context(t), events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	if r, err := sessions[9].Wait(harness.Context(t), "gated"); r.Reply != "allowed" {
		t.Errorf("the turn at a gate ended as %+v: %v", r, err)
	}
	complete(t, sessions[5], "after")
	d.Crash()
	_, err = sessions[9].Blob(harness.Context(t), last.Blob)
	harness.Must(t, err)
	d.Run("verify").Want(0, "0 faults")
}

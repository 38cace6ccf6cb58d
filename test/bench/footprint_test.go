package bench

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/test/rig/harness"
)

// A deleted session leaves a tombstone, an entry in the system log and, for a week, its id in
// the index. These bound what that may take, in messages and in bytes.
const (
	messagesPerDeletion = 2
	storePerDeletion    = 2000
	indexPerDeletion    = 500
	// slack is for files that grow by whole pages, and for the session that stays.
	slack = 64 << 10
)

// The store and the index are the folders whose files grow and shrink by themselves.
const (
	storeFolder = "data/jetstream"
	indexFolder = "data/index"
)

// footprint is what the `belay up` of a soak has at one moment.
type footprint struct {
	deleted int
	// live is the heap and stacks after a collection, in bytes.
	live float64
	// resident is the process's own memory before that collection, in MB. program is the
	// resident part of its program file, which the kernel takes and gives back as it likes.
	resident, program       float64
	goroutines, descriptors int
	// processes are its runners, keepers and agents, and any child that it has not reaped.
	processes int
	consumers int
	// messages is by stream.
	messages map[string]int
	// bytes is by folder, and files names all that is outside the store and the index.
	bytes map[string]int64
	files []string
}

func (f footprint) String() string {
	return fmt.Sprintf("%d deleted, %.1f MB live, %.1f MB resident, %.0f MB of program, %d goroutines, "+
		"%d descriptors, %d processes, %d consumers, %d files, %d KB of store, %d KB of index",
		f.deleted, f.live/1e6, f.resident, f.program, f.goroutines,
		f.descriptors, f.processes, f.consumers, len(f.files), f.bytes[storeFolder]/1000, f.bytes[indexFolder]/1000)
}

func (s *soak) measure() footprint {
	f := footprint{deleted: s.deleted, processes: s.processes()}
	f.resident = harness.Memory(s.owner, "RssAnon")
	f.program = harness.Memory(s.owner, "RssFile")
	s.live(s.b) // a sync.Pool is emptied only by the second collection
	f.live = s.live(s.b)
	_, err := fmt.Sscanf(string(s.fetchProfile(s.b, "goroutine?debug=1")), "goroutine profile: total %d", &f.goroutines)
	harness.Must(s.b, err)
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.owner))
	if err != nil {
		s.b.Skip("descriptors and processes are read from Linux's /proc")
	}
	f.descriptors = len(descriptors)
	f.messages, f.consumers = s.streams()
	f.bytes, f.files = s.disk()
	return f
}

func (s *soak) processes() (n int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		env, _ := os.ReadFile(folder + "/environ")
		status, _ := os.ReadFile(folder + "/status")
		inHome := bytes.Contains(env, []byte("HOME="+s.belay.Dir+"\x00"))
		isChild := bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", s.owner))
		if (inHome || isChild) && filepath.Base(folder) != fmt.Sprint(s.owner) {
			n++
		}
	}
	return n
}

func (s *soak) streams() (messages map[string]int, consumers int) {
	info := s.belay.Info()
	nc, err := nats.Connect(info.NATSURL, nats.Token(info.NATSToken))
	harness.Must(s.b, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	harness.Must(s.b, err)
	messages = map[string]int{}
	list := js.ListStreams(s.b.Context())
	for stream := range list.Info() {
		messages[stream.Config.Name] = int(stream.State.Msgs)
		consumers += stream.State.Consumers
	}
	harness.Must(s.b, list.Err())
	return messages, consumers
}

// disk goes through the data folder, the workspace, the home folder and the temporary one.
func (s *soak) disk() (sizes map[string]int64, files []string) {
	sizes = map[string]int64{}
	_ = fs.WalkDir(os.DirFS(s.belay.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it has just been removed
		}
		parts := strings.Split(path, "/")
		folder := parts[0]
		if folder == "data" && len(parts) > 2 {
			folder += "/" + parts[1]
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			sizes[folder] += info.Size()
		}
		if folder != storeFolder && folder != indexFolder {
			files = append(files, path)
		}
		return nil
	})
	return sizes, files
}

func (s *soak) saveProfiles(moment string) {
	for kind, query := range map[string]string{"heap": "?gc=1", "goroutine": "?debug=1"} {
		path := filepath.Join(*profiles, "soak-"+moment+"."+kind)
		harness.Must(s.b, os.WriteFile(path, s.fetchProfile(s.b, kind+query), 0o600))
	}
}

func sum[N int | int64](values map[string]N) (total N) {
	for value := range maps.Values(values) {
		total += value
	}
	return total
}

func (s *soak) compare(before, after footprint) {
	b := s.b
	atMost := func(unit string, got, limit float64) {
		b.ReportMetric(got, unit)
		if got > limit {
			b.Errorf("%s is %.3g, and may be %.3g", unit, got, limit)
		}
	}
	deleted := float64(after.deleted - before.deleted)
	b.ReportMetric(deleted, "sessions")
	atMost("live-after/before", after.live/before.live, 1.25)
	b.ReportMetric((after.live-before.live)/deleted, "live-B/session")
	// This is for what the heap leaves out, such as SQLite's memory.
	atMost("resident-after/before", after.resident/before.resident, 1.5)
	atMost("goroutines-after/before", float64(after.goroutines)/float64(before.goroutines), 1.05)
	atMost("descriptors-after/before", float64(after.descriptors)/float64(before.descriptors), 1.1)
	atMost("processes-left", float64(after.processes), 0)
	atMost("consumers-gained", float64(after.consumers-before.consumers), 0)
	atMost("messages/session", float64(sum(after.messages)-sum(before.messages))/deleted, messagesPerDeletion)

	if len(after.files) > len(before.files) {
		gained := slices.DeleteFunc(after.files, func(path string) bool { return slices.Contains(before.files, path) })
		b.Errorf("%d files and folders are new: %v", len(gained), gained[:min(len(gained), 20)])
	}
	elsewhere := func(f footprint) float64 {
		return float64(sum(f.bytes) - f.bytes[storeFolder] - f.bytes[indexFolder])
	}
	atMost("other-files-B/session", (elsewhere(after)-elsewhere(before))/deleted, 100)
	growth := func(folder string) float64 { return float64(after.bytes[folder] - before.bytes[folder]) }
	atMost("index-B/session", growth(indexFolder)/deleted, indexPerDeletion+slack/deleted)
	b.ReportMetric(growth(storeFolder)/1e6, "uncompacted-MB")
}

// checkCompaction comes last, since it restarts the embedded server, which would hide a leak there.
// The whole store is counted against the deleted sessions, so a short soak gives too high a figure.
func (s *soak) checkCompaction() {
	s.belay.Run("compact").Want(0)
	sizes, _ := s.disk()
	fmt.Printf("compacted to %d KB of store\n", sizes[storeFolder]/1000)
	s.b.ReportMetric(float64(sizes[storeFolder])/float64(s.deleted), "compacted-B/session")
	if sizes[storeFolder] > int64(slack+s.deleted*storePerDeletion) {
		s.b.Errorf("after %d deletions and a compaction, the store has %d bytes", s.deleted, sizes[storeFolder])
	}
	if warnings := s.belay.Up.Stderr.String(); warnings != "" {
		s.b.Logf("belay logged:\n%s", warnings)
	}
}

package embedded

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

const (
	// reserveSize is enough to rewrite a block. The reserve is a file that is given
	// up when the disk is full, so that Belay can still start, end turns, delete
	// sessions and compact.
	reserveSize = 9 << 20
	// probeSize is more than the largest message.
	probeSize = 640 << 10
)

// Disk describes the data folder's disk.
func (s *Server) Disk() streams.Disk {
	disk := MeasureDisk(s.dir)
	for _, f := range s.faults.all() {
		if f.write {
			// The system's own words come last, after the server's and the path.
			disk.Failure = f.cause[strings.LastIndex(f.cause, ": ")+1:]
			disk.Failure = strings.TrimSpace(disk.Failure)
		}
	}
	return disk
}

func reservePath(dataDir string) string { return filepath.Join(dataDir, "reserve") }

// keepReserve makes the reserve if it is missing and the disk can well spare it.
func keepReserve(dataDir string) {
	path := reservePath(dataDir)
	if exists(path) {
		return
	}
	disk := MeasureDisk(dataDir)
	// Giving it up must not free enough for turns to start, or they would only use it up.
	size := min(reserveSize, disk.Total/25)
	if size == 0 || disk.Free < 4*size {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil && cmp.Or(allocate(file, int64(size)), file.Close()) != nil {
		_ = os.Remove(path)
	}
}

// findRoom finds out by writing whether the disk has room for a message, and
// gives up the reserve if that is what it takes.
func findRoom(dataDir string) error {
	err := probe(dataDir)
	if err != nil && os.Remove(reservePath(dataDir)) == nil {
		err = probe(dataDir)
	}
	if err != nil {
		return events.ErrStoreFull.With("the store's disk is full or failing (%v); free some space. "+
			"`belay backup` can copy the store to another disk as it is", err)
	}
	return nil
}

func probe(dataDir string) error {
	path := filepath.Join(dataDir, "probe")
	defer os.Remove(path)
	return writeSynced(path, os.O_TRUNC, noise(probeSize))
}

// noise is bytes that no file system can compress.
func noise(size int64) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// findRoomIfTight spares a disk with plenty free the test of writing.
func findRoomIfTight(dataDir string) error {
	if MeasureDisk(dataDir).Free > reserveSize {
		return nil
	}
	return findRoom(dataDir)
}

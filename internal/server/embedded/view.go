package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

// StartToRead serves what is sound in a locked data folder, and returns what it
// has lost. Not a byte of the folder changes, and its disk need have none free.
//
// The server runs on a stand-in, made in a temporary folder or, if none has
// room, in one of the spare ones. A server writes in place only to a stream's last block and to a
// damaged one, so those are copies. The rest are links.
func StartToRead(dataDir string, spare []string, log *slog.Logger) (*Server, streams.Damage, error) {
	in, err := inspect(dataDir, everyBlock)
	if err != nil {
		return nil, nil, err
	}
	var failures []error
	for _, parent := range append([]string{os.TempDir(), "/dev/shm"}, spare...) {
		s, err := in.serveFrom(parent, log)
		if err == nil {
			return s, in.damage, nil
		}
		failures = append(failures, err)
	}
	return nil, nil, fmt.Errorf("reading a stopped store takes a little space elsewhere; "+
		"set TMPDIR to a folder that has some: %w", errors.Join(failures...))
}

func (in *inspection) serveFrom(parent string, log *slog.Logger) (*Server, error) {
	dataDir, err := filepath.Abs(in.dataDir)
	if err != nil {
		return nil, err
	}
	prefix := "belay-read-" + events.Digest([]byte(dataDir))[:12] + "-"
	// The caller has the folder's lock, so any stand-in for it is left from a kill.
	leftovers, _ := os.ReadDir(parent)
	for _, leftover := range leftovers {
		if strings.HasPrefix(leftover.Name(), prefix) {
			_ = os.RemoveAll(filepath.Join(parent, leftover.Name()))
		}
	}
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	s := newServer(dir, 0, log)
	s.standIn = true
	if err := in.fillStandIn(dir); err != nil {
		s.Close()
		return nil, err
	}
	if err := s.launch(in); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (in *inspection) fillStandIn(dir string) error {
	for _, s := range in.scans {
		standIn, err := s.copyTo(blocks.FolderOf(dir, s.Name))
		if err == nil {
			err = standIn.prepare(slog.New(slog.DiscardHandler))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyTo makes the stream's stand-in, and returns the scan as it applies there.
func (s *scan) copyTo(folder blocks.Folder) (*scan, error) {
	standIn := *s
	standIn.folder = folder
	standIn.blocks = nil
	if err := os.MkdirAll(filepath.Dir(folder.IndexFile()), 0o700); err != nil {
		return nil, err
	}
	small := append(s.folder.ConfigFiles(), s.folder.IndexFile())
	for i, to := range append(folder.ConfigFiles(), folder.IndexFile()) {
		if err := copyFile(small[i], to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, block := range s.blocks {
		to := folder.Block(block.Index)
		standIn.blocks = append(standIn.blocks, scannedBlock{Block: to, gaps: block.gaps})
		from, err := filepath.Abs(block.Path)
		if err != nil {
			return nil, err
		}
		// Windows may refuse a link.
		if len(block.gaps) > 0 || block.Index >= s.tail.Block || os.Symlink(from, to.Path) != nil {
			if err := copyFile(from, to.Path); err != nil {
				return nil, err
			}
		}
	}
	if len(s.losses(true)) > 0 {
		return &standIn, folder.DropIndex()
	}
	return &standIn, nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

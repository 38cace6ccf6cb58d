package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

// prepare readies the files for a server, so that it has nothing to cut and
// nothing to bring back. Unless the caller has kept them, the only bytes that
// may go are a torn write's and a cache's.
func (in *inspection) prepare(log *slog.Logger) error {
	for _, s := range in.scans {
		if err := s.prepare(log); err != nil {
			return fmt.Errorf("prepare stream %s: %w", s.Name, err)
		}
	}
	return nil
}

func (s *scan) prepare(log *slog.Logger) error {
	if !s.configured {
		// Creating the stream again takes up the blocks that it finds.
		for _, path := range s.folder.ConfigFiles() {
			if err := removeSynced(path); err != nil {
				return err
			}
		}
	}
	for _, block := range s.blocks {
		if len(block.gaps) == 0 {
			continue
		}
		if err := s.closeGaps(block, log); err != nil {
			return err
		}
	}
	// Nobody was told of a batch that was cut short, and each of its messages stands
	// alone. The server would store the rest with no look at their fences.
	if err := s.folder.DropStagedBatches(); err != nil {
		return err
	}
	if s.folder.IndexCovers(s.lastChecksum) {
		return nil
	}
	return s.addTombstones(s.tail.Block, s.revenants())
}

func (s *scan) closeGaps(block scannedBlock, log *slog.Logger) error {
	if err := s.folder.DropIndex(); err != nil {
		return err
	}
	if first := block.gaps[0]; s.torn(block, first) {
		log.Info("dropped a write that a crash or a full disk cut short", "stream", s.Name, "bytes", first.Length)
		if first.Unfinished {
			return os.Truncate(block.Path, int64(first.Offset))
		}
	}
	if !s.Authoritative() {
		log.Warn("part of a cache was damaged, and will be made again", "stream", s.Name, "block", block.Index)
	}
	_, err := rewriteBlock(block.Block, func(blocks.Record) bool { return true })
	return err
}

// rewriteBlock leaves the sound records that keep accepts, and returns how many bytes that saved.
func rewriteBlock(block blocks.Block, keep func(blocks.Record) bool) (int64, error) {
	data, err := os.ReadFile(block.Path)
	if err != nil {
		return 0, err
	}
	kept := block.Filter(data, keep)
	saved := int64(len(data) - len(kept))
	switch {
	case saved == 0:
		return 0, nil
	case len(kept) == 0:
		return saved, removeSynced(block.Path)
	}
	return saved, replaceFile(block.Path, kept)
}

// addTombstones appends to a block, which must be the last that has any record.
func (s *scan) addTombstones(index uint32, removed []version) error {
	if len(removed) == 0 {
		return nil
	}
	block := s.folder.Block(index)
	var data []byte
	for _, v := range removed {
		data = block.AppendTombstone(data, v.seq, v.time)
	}
	if err := s.folder.DropIndex(); err != nil {
		return err
	}
	return cmp.Or(writeSynced(block.Path, os.O_APPEND, data), syncDir(filepath.Dir(block.Path)))
}

// KeepDir names a new folder for the bytes that a repair or a restore sets aside.
func KeepDir(dataDir string) string {
	return filepath.Join(dataDir, "damaged", time.Now().UTC().Format("2006-01-02T15-04-05.000Z"))
}

// StartToRepair is [Start] for a folder that may be damaged, and returns what it
// has lost. It copies each damaged file to keepDir, and then takes out only the
// bad records. From then until [Server.EndRepair], the folder counts as damaged.
func StartToRepair(dataDir, keepDir string, log *slog.Logger) (*Server, streams.Damage, error) {
	in, err := inspect(dataDir, everyBlock)
	if err != nil {
		return nil, nil, err
	}
	s := newServer(dataDir, 0, log)
	s.recorder.off = true
	if len(in.damage) > 0 {
		if err := cmp.Or(findRoomIfTight(dataDir), in.setAside(keepDir)); err != nil {
			return nil, nil, fmt.Errorf("keep a copy of the damaged files: %w", err)
		}
		if err := s.BeginRepair(in.damage); err != nil {
			return nil, nil, err
		}
		for _, scan := range in.scans {
			if err := scan.folder.DropIndex(); err != nil {
				return nil, nil, err
			}
		}
	}
	return s, in.damage, s.start(in)
}

// BeginRepair writes the findings down before the ledger that proves them goes.
func (s *Server) BeginRepair(damage streams.Damage) error {
	if err := addFindings(s.dir, damage); err != nil {
		return err
	}
	return removeSynced(ledgerPath(s.dir))
}

// EndRepair starts a new ledger, and only then calls the folder sound.
func (s *Server) EndRepair() error {
	ns := s.nats.Load()
	if ns == nil {
		return errors.New("the embedded NATS server has stopped")
	}
	s.recorder.begin()
	if err := s.recorder.record(ns); err != nil {
		return err
	}
	return removeSynced(findingsPath(s.dir))
}

func (in *inspection) setAside(keepDir string) error {
	paths := []string{ledgerPath(in.dataDir)}
	for _, s := range in.scans {
		if !slices.ContainsFunc(in.damage, func(l streams.Loss) bool { return l.Stream == s.Name }) {
			continue
		}
		paths = append(paths, s.folder.ConfigFiles()...)
		paths = append(paths, s.folder.IndexFile())
		for _, block := range s.blocks {
			if len(block.gaps) > 0 || block.Index == s.tail.Block {
				paths = append(paths, block.Path)
			}
		}
	}
	for _, path := range paths {
		if err := keepFile(path, keepDir, in.dataDir); err != nil {
			return err
		}
	}
	return nil
}

// keepFile copies a file of the data folder, if it exists, to the same place under keepDir.
func keepFile(path, keepDir, dataDir string) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	relative, err := filepath.Rel(dataDir, path)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(keepDir, relative), data)
}

// MoveAside empties a locked data folder, by moving its store to keepDir.
func MoveAside(dataDir, keepDir string) error {
	if err := os.MkdirAll(keepDir, 0o700); err != nil {
		return err
	}
	// The store goes first: while the ledger stays, the folder still counts as damaged.
	for _, path := range []string{filepath.Join(dataDir, "jetstream"), ledgerPath(dataDir), findingsPath(dataDir)} {
		err := os.Rename(path, filepath.Join(keepDir, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return syncDir(dataDir)
}

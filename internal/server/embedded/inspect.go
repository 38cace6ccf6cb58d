package embedded

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

// inspection is a data folder as it was read before any server opened it.
type inspection struct {
	dataDir string
	depth   depth
	ledger  ledger
	scans   []*scan
	damage  streams.Damage
}

// HasStore reports whether a data folder has, or should have, a store.
func HasStore(dataDir string) bool {
	return exists(filepath.Join(dataDir, "jetstream")) || exists(ledgerPath(dataDir))
}

// depth is how an inspection reads. Only with everyBlock can it count messages.
type depth int

const (
	everyBlock depth = iota
	// whileRunning reads every block of a server that may be writing to them.
	whileRunning
	// lastBlocks reads only the last of each stream.
	lastBlocks
)

// Inspect reads a data folder's store once, and returns what it has lost. It
// changes nothing. running says that a server may be writing to the folder.
func Inspect(dataDir string, running bool) (streams.Damage, error) {
	depth := everyBlock
	if running {
		depth = whileRunning
	}
	found, err := inspect(dataDir, depth)
	// The files are not read all at one moment, so a finding must be made again.
	for tries := 0; running && tries < 2 && err == nil && len(found.damage) > 0; tries++ {
		found, err = inspect(dataDir, depth)
	}
	if err != nil {
		return nil, err
	}
	return found.damage, nil
}

func inspect(dataDir string, depth depth) (*inspection, error) {
	in := &inspection{dataDir: dataDir, depth: depth}
	var err error
	in.ledger, err = readLedger(dataDir)
	if err != nil {
		return nil, err
	}
	in.damage, err = readFindings(dataDir)
	if err != nil {
		return nil, err
	}
	shards, err := countShards(dataDir, in.ledger)
	if err != nil {
		return nil, fmt.Errorf("read the store: %w", err)
	}
	var buffer bytes.Buffer
	for _, stream := range streams.Layout(shards) {
		s, err := scanStream(dataDir, stream, in.ledger.entryOf(stream.Name), depth, &buffer)
		if err != nil {
			return nil, fmt.Errorf("read the store: %w", err)
		}
		in.scans = append(in.scans, s)
	}
	for _, s := range in.scans {
		if s.Authoritative() && in.ledger.unreadable {
			in.damage = in.damage.With(s.Loss("the ledger is damaged, so nothing says whether this is whole"))
		}
	}
	if in.anotherStore() {
		in.ledger = ledger{}
		for _, s := range in.scans {
			s.was = entry{}
		}
	}
	for _, s := range in.scans {
		if s.Authoritative() {
			sealed := depth == everyBlock && in.ledger.newest && exists(sealPath(dataDir, s.Name))
			in.damage = in.damage.With(s.losses(sealed)...)
		}
	}
	return in, nil
}

// countShards asks any stream's configuration. If none is left, it goes by the
// logs that the folder or the ledger has.
func countShards(dataDir string, l ledger) (int, error) {
	folders, err := blocks.Folders(dataDir)
	if err != nil {
		return 0, err
	}
	names := slices.Collect(maps.Keys(l.Streams))
	for _, folder := range folders {
		_, ours := streams.StreamNamed(folder.Stream)
		if metadata, err := folder.Metadata(); ours && err == nil {
			return streams.ShardsIn(metadata), nil
		}
		names = append(names, folder.Stream)
	}
	logs := slices.DeleteFunc(streamsAmong(names), func(s streams.Stream) bool { return s.Content != streams.Logs })
	return max(len(logs), 1), nil
}

// streamsAmong describes, in order and each once, those of the names that are Belay's.
func streamsAmong(names []string) (found []streams.Stream) {
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if stream, ours := streams.StreamNamed(name); ours {
			found = append(found, stream)
		}
	}
	return found
}

// closedTidily reports whether nothing is amiss, and the server will go by its indexes.
func (in *inspection) closedTidily() bool {
	return len(in.damage) == 0 && !slices.ContainsFunc(in.scans, func(s *scan) bool {
		return len(s.blocks) > 0 && !s.folder.IndexCovers(s.lastChecksum)
	})
}

// anotherStore reports whether every stream is there and none is the ledger's,
// as when a release that keeps no ledger has made a new store in the folder.
func (in *inspection) anotherStore() bool {
	return !slices.ContainsFunc(in.scans, func(s *scan) bool {
		return s.Authoritative() && (!s.configured || s.incarnation == s.was.Incarnation)
	})
}

func (s *scan) losses(sealed bool) []streams.Loss {
	var losses []streams.Loss
	now := streams.Extent{Incarnation: s.incarnation, LastSeq: s.last.seq}
	if !s.configured && len(s.blocks) > 0 {
		losses = append(losses, s.Loss("its configuration file is missing or damaged"))
		now.Incarnation = s.was.Incarnation
	}
	for _, block := range s.blocks {
		for _, g := range block.gaps {
			if !s.torn(block, g) {
				losses = append(losses, s.Loss("%s", g.describe(block.Index)))
			}
		}
	}
	// A noted turn counts only if it is the later of the two, and of a stream that the ledger knows.
	if turn := s.was.turn; turn.LastSeq > max(s.was.LastSeq, now.LastSeq) && now.Incarnation == s.was.Incarnation {
		turn.Incarnation = now.Incarnation
		loss, _ := s.Shortfall(turn, now, time.Time{})
		return append(losses, loss)
	}
	if loss, lost := s.Shortfall(s.was.Extent, now, s.atLedgerSeq); lost {
		return append(losses, loss)
	}
	switch {
	case len(losses) > 0 || s.was.LastSeq == 0:
	case s.tail.before(s.was.Tail):
		losses = append(losses, s.Loss("the end of block %d is missing, which recorded what had been removed", s.was.Tail.Block))
	case sealed && s.held() < s.was.Messages:
		losses = append(losses, s.Loss("%d of its %d messages are missing from its middle", s.was.Messages-s.held(), s.was.Messages))
	}
	return losses
}

func (g gap) describe(block uint32) string {
	text := fmt.Sprintf("%d bytes at offset %d of block %d are damaged", g.Length, g.Offset, block)
	switch {
	case g.next == g.after.seq+2:
		text += fmt.Sprintf(", which held message %d", g.next-1)
	case g.next > g.after.seq+2:
		text += fmt.Sprintf(", among messages %d to %d", g.after.seq+1, g.next-1)
	}
	if g.after.time != 0 {
		text += ", stored after " + time.Unix(0, g.after.time).Format(time.DateTime)
	}
	return text
}

// The findings file holds losses whose evidence is about to go, because a repair
// or the server itself is rewriting the blocks. It stays until a repair has finished.
func findingsPath(dataDir string) string { return filepath.Join(dataDir, "damage.json") }

func readFindings(dataDir string) (streams.Damage, error) {
	data, err := os.ReadFile(findingsPath(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var damage streams.Damage
	if err == nil {
		err = json.Unmarshal(data, &damage)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", findingsPath(dataDir), err)
	}
	return damage, nil
}

func addFindings(dataDir string, damage streams.Damage) error {
	known, err := readFindings(dataDir)
	if err != nil {
		return err
	}
	return replaceFile(findingsPath(dataDir), plain.JSON(known.With(damage...)))
}

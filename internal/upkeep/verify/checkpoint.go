package verify

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/streams"
)

const checkpointHeading = "belay checkpoint 1"

// Checkpoint is the heads of all logs at one time, with a signature that has been checked.
type Checkpoint struct {
	Taken time.Time
	heads map[string]mark
}

// Sign reads the head of every log, and returns the text of a checkpoint and how many it has.
func Sign(ctx context.Context, store *streams.Store, key ed25519.PrivateKey, now time.Time) ([]byte, int, error) {
	sizes, err := store.LogSizes(ctx, "")
	if err != nil {
		return nil, 0, err
	}
	ids := slices.Sorted(maps.Keys(sizes))
	lines := make([]string, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, id := range ids {
		group.Go(func() error {
			head, err := store.LastCommit(ctx, id)
			if err != nil {
				return fmt.Errorf("session %s: %w", id, err)
			}
			if !head.Stray() {
				lines[i] = fmt.Sprintln(id, head.Last().Seq, head.Hash)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, 0, err
	}
	text := fmt.Appendf(nil, "%s\ntaken %s\n%s",
		checkpointHeading, now.UTC().Format(time.RFC3339), strings.Join(lines, ""))
	return fmt.Appendf(text, "signature %x\n", ed25519.Sign(key, text)), len(ids), nil
}

// OpenCheckpoint reads a checkpoint that key signed. It may have been through an
// editor or a mail program: line ends and the text's encoding do not matter.
func OpenCheckpoint(data []byte, key ed25519.PublicKey) (*Checkpoint, error) {
	text, err := plain.Decode(data)
	if err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	switch {
	case len(lines) < 3 || !strings.HasPrefix(lines[0], "belay checkpoint "):
		return nil, events.ErrInvalid.With("it is not a checkpoint: it does not begin with %q", checkpointHeading)
	case lines[0] != checkpointHeading:
		return nil, events.ErrNewerFormat.With("the checkpoint is in a newer format than this Belay reads; upgrade it")
	}
	signed := lines[:len(lines)-1]
	signature, err := hex.DecodeString(strings.TrimPrefix(lines[len(lines)-1], "signature "))
	if err != nil || !ed25519.Verify(key, []byte(strings.Join(signed, "\n")+"\n"), signature) {
		return nil, events.ErrCorrupt.With(
			"the checkpoint's signature does not match: it was changed or cut short, or another key signed it")
	}
	c := &Checkpoint{heads: map[string]mark{}}
	c.Taken, err = time.Parse(time.RFC3339, strings.TrimPrefix(signed[1], "taken "))
	for i := 2; i < len(signed) && err == nil; i++ {
		var id string
		var head mark
		_, err = fmt.Sscan(signed[i], &id, &head.seq, &head.hash)
		c.heads[id] = head
	}
	return c, err
}

// LoadKey reads a signing key. With create, it makes one if the file does not exist.
func LoadKey(path string, create bool) (ed25519.PrivateKey, error) {
	data, err := os.ReadFile(path)
	if create && errors.Is(err, os.ErrNotExist) {
		return newKey(path)
	}
	if err != nil {
		return nil, err
	}
	text, err := plain.Decode(data)
	if err != nil {
		return nil, events.ErrInvalid.With("%s is not a signing key of Belay's: %v", path, err)
	}
	seed, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, events.ErrInvalid.With("%s is not a signing key of Belay's", path)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func newKey(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(file, "%x\n", key.Seed())
	return key, errors.Join(err, file.Sync(), file.Close())
}

// ParsePublicKey reads a key in the form that `belay checkpoint` prints.
func ParsePublicKey(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, events.ErrInvalid.With("a public key is 64 hexadecimal digits")
	}
	return key, nil
}

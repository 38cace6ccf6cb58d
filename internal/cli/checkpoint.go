package cli

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/verify"
)

// defaultKey is outside the data folder, so that a copy of the store does not bring the key with it.
func defaultKey() string {
	dir, _ := os.UserConfigDir() // with no home, the key is looked for in the current folder
	return filepath.Join(dir, "belay", "checkpoint.key")
}

func checkpointCommand(a *app) *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:     "checkpoint [FILE]",
		Short:   "Sign the head of every log, to keep elsewhere",
		GroupID: groupLog,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStore(cmd.Context(), storeUse{open: toRead()}, func(c *storeConnection) error {
				if err := c.checkSound(cmd.Context()); err != nil {
					return err
				}
				key, err := verify.LoadKey(cmp.Or(keyFile, defaultKey()), true)
				if err != nil {
					return err
				}
				text, heads, err := verify.Sign(cmd.Context(), c.store, key, time.Now())
				if err != nil {
					return err
				}
				if err := a.writeFile(cmp.Or(args...), func(w io.Writer) error { _, err := w.Write(text); return err }); err != nil {
					return err
				}
				fmt.Fprintf(a.err, "Signed %s. Keep the checkpoint, and this public key, where the store's administrators cannot change them:\n%x\n",
					describe.Count(heads, "head"), key.Public())
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the signing key's `file`, made if it is missing (default belay/checkpoint.key in the user's configuration directory)")
	return cmd
}

func readCheckpoint(path, publicKey string) (*verify.Checkpoint, error) {
	if path == "" {
		return nil, nil
	}
	var key ed25519.PublicKey
	if publicKey != "" {
		var err error
		if key, err = verify.ParsePublicKey(publicKey); err != nil {
			return nil, usageError("--public-key: %w", err)
		}
	} else if private, err := verify.LoadKey(defaultKey(), false); err == nil {
		key = private.Public().(ed25519.PublicKey)
	} else {
		return nil, usageError("give --public-key, which `belay checkpoint` printed: %w", err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	checkpoint, err := verify.OpenCheckpoint(data, key)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint, err
}

package setting

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay/belay/internal/plain"
)

// Absolute expands ~, and starts a relative path at dir or the current folder.
func Absolute(dir, path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w", err)
		}
		dir = home
		path = "." + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// DataDir returns the data folder as an absolute path: flag, else $BELAY_DATA,
// else belay in the user's data directory. It creates nothing.
func DataDir(flag string) (string, error) {
	dir := cmp.Or(flag, os.Getenv("BELAY_DATA"))
	if dir == "" {
		base := "~/.local/share"
		switch xdg := os.Getenv("XDG_DATA_HOME"); {
		case filepath.IsAbs(xdg):
			base = xdg
		case runtime.GOOS == "darwin":
			base = "~/Library/Application Support"
		case runtime.GOOS == "windows":
			base = cmp.Or(os.Getenv("LocalAppData"), "~/AppData/Local")
		}
		dir = filepath.Join(base, "belay")
	}
	dir, err := Absolute("", dir)
	if err != nil {
		return "", &Error{Err: fmt.Errorf("cannot find the data folder (%w); pass --data or set BELAY_DATA", err)}
	}
	return dir, nil
}

// MaxFile is the most bytes that ReadText reads.
const MaxFile = 4 << 20

// ReadText reads a file as people save it. Its errors leave the caller to name the file.
func ReadText(path string) (string, error) {
	var data []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, MaxFile+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the file: %w", err)
	case len(data) > MaxFile:
		return "", fmt.Errorf("the file is larger than the limit of %dMiB", MaxFile>>20)
	}
	return plain.Decode(data)
}

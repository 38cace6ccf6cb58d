package embedded

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// replaceFile gives a file new contents in one step that survives a crash.
func replaceFile(path string, data []byte) error {
	temp := path + ".tmp"
	defer os.Remove(temp)
	if err := writeSynced(temp, os.O_TRUNC, data); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// writeSynced creates the file and its folder if need be. mode is [os.O_TRUNC] or [os.O_APPEND].
func writeSynced(path string, mode int, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}

// removeSynced makes sure that a file is gone, even after a power cut.
func removeSynced(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, syncDir(filepath.Dir(path)))
}

// syncFile passes over a file that has gone.
func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot, and need not
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

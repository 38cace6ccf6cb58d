package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"
)

// writeTarGz writes files and their folders. The result does not
// depend on their order, or on who runs this or when.
func writeTarGz(w io.Writer, files []file, at time.Time) error {
	entries := map[string]file{}
	for _, f := range files {
		entries[f.path] = f
		for dir := path.Dir(f.path); dir != "."; dir = path.Dir(dir) {
			entries[dir+"/"] = file{mode: 0o755}
		}
	}
	zip := gzip.NewWriter(w)
	archive := tar.NewWriter(zip)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		f := entries[name]
		// The writer takes a name that ends in a slash for a folder.
		err := archive.WriteHeader(&tar.Header{
			Name:    name,
			Mode:    f.mode,
			Size:    int64(len(f.data)),
			ModTime: at,
			Uname:   "root",
			Gname:   "root",
			Format:  tar.FormatGNU,
		})
		if err == nil {
			_, err = archive.Write(f.data)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zip.Close())
}

// Package backup copies a store to one file, and back into any other store.
//
// An archive is gzip around JSON Lines: a heading, one line for each stored
// message, and an end with their count and the hash of all that came before.
package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/streams"
)

const (
	archiveVersion = 1
	// maxLine has room for NATS's largest usual message, as base64.
	maxLine = 16 << 20
)

// Contents describes an archive.
type Contents struct {
	Version int       `json:"belay_backup"`
	Build   string    `json:"build"`
	Taken   time.Time `json:"taken"`
	// Messages is known only once the archive has been written or read.
	Messages int `json:"-"`
}

type line struct {
	streams.Item
	End *end `json:"end,omitempty"`
}

type end struct {
	Messages int    `json:"messages"`
	SHA256   string `json:"sha256"`
}

// Write copies a store that may be in use. progress hears how many messages have been copied.
func Write(ctx context.Context, store *streams.Store, w io.Writer, progress func(messages int)) (Contents, error) {
	c := Contents{Version: archiveVersion, Build: version.String(), Taken: time.Now().UTC()}
	if err := store.CheckRestored(ctx); err != nil {
		return c, err
	}
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	hash := sha256.New()
	enc := json.NewEncoder(io.MultiWriter(zip, hash))
	if err := enc.Encode(c); err != nil {
		return c, err
	}
	for item, err := range store.Dump(ctx) {
		if err == nil {
			err = enc.Encode(item)
		}
		if err != nil {
			return c, err
		}
		c.Messages++
		progress(c.Messages)
	}
	err := enc.Encode(map[string]end{"end": {c.Messages, hex.EncodeToString(hash.Sum(nil))}})
	return c, errors.Join(err, zip.Close())
}

// Check reads a whole archive, and fails if any of it is damaged or too new.
func Check(r io.Reader, progress func(messages int)) (Contents, error) {
	return read(r, progress, streams.CheckItem)
}

func damaged(format string, args ...any) error {
	return events.ErrCorrupt.With("the archive is damaged: "+format, args...)
}

func read(r io.Reader, progress func(messages int), take func(streams.Item) error) (c Contents, err error) {
	const heading = `{"belay_backup"`
	in := bufio.NewReader(r)
	if start, _ := in.Peek(len(heading)); string(start) == heading {
		return c, events.ErrInvalid.With("the archive has been unpacked, as some browsers do; gzip it again")
	}
	zip, err := gzip.NewReader(in)
	if err != nil {
		return c, events.ErrInvalid.With("it is not an archive that `belay backup` wrote: %v", err)
	}
	lines := bufio.NewScanner(zip)
	hash := sha256.New()
	lines.Buffer(nil, maxLine)
	next := func(v any) error {
		if !lines.Scan() {
			return damaged("%v", errors.Join(lines.Err(), errors.New("it ends too soon")))
		}
		if err := json.Unmarshal(lines.Bytes(), v); err != nil {
			return damaged("after %d messages: %v", c.Messages, err)
		}
		return nil
	}

	switch err := next(&c); {
	case c.Version > archiveVersion:
		return c, events.ErrNewerFormat.With("the archive is in version %d, from Belay %s, and this one reads up to %d; upgrade it", c.Version, c.Build, archiveVersion)
	case err != nil:
		return c, err
	case c.Version < 1:
		return c, events.ErrInvalid.With("it is not an archive that `belay backup` wrote")
	}
	for {
		hash.Write(lines.Bytes())
		hash.Write([]byte("\n"))
		var l line
		if err := next(&l); err != nil {
			return c, err
		}
		if l.End != nil {
			// Reading on to the end is what makes gzip check its own sum.
			if *l.End != (end{c.Messages, hex.EncodeToString(hash.Sum(nil))}) || lines.Scan() || lines.Err() != nil {
				return c, damaged("its contents do not match its checksum")
			}
			return c, nil
		}
		if err := take(l.Item); errors.Is(err, events.ErrCorrupt) {
			return c, damaged("message %d: %v", c.Messages+1, err)
		} else if err != nil {
			return c, err
		}
		c.Messages++
		progress(c.Messages)
	}
}

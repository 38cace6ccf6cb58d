package blocks

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Folder is where a server keeps one stream.
type Folder struct {
	Stream, Path string
}

// FolderOf finds a stream of the global account, under a server's store directory.
func FolderOf(storeDir, stream string) Folder {
	return Folder{Stream: stream, Path: filepath.Join(streamsDir(storeDir), stream)}
}

func streamsDir(storeDir string) string { return filepath.Join(storeDir, "jetstream", "$G", "streams") }

// Folders lists the streams of the global account.
func Folders(storeDir string) ([]Folder, error) {
	entries, err := os.ReadDir(streamsDir(storeDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Folder
	for _, entry := range entries {
		all = append(all, FolderOf(storeDir, entry.Name()))
	}
	return all, err
}

// Block is one file of a stream's messages. Only the one with the highest Index is appended to.
type Block struct {
	Stream, Path string
	Index        uint32
}

func (b Block) hash() hash.Hash64 { return newHash(fmt.Sprintf("%s-%d", b.Stream, b.Index)) }

// Block names a block, which need not exist.
func (f Folder) Block(index uint32) Block {
	return Block{Stream: f.Stream, Index: index, Path: filepath.Join(f.Path, "msgs", fmt.Sprintf("%d.blk", index))}
}

// Blocks lists the stream's blocks in order.
func (f Folder) Blocks() ([]Block, error) {
	entries, err := os.ReadDir(filepath.Join(f.Path, "msgs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Block
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if index, err := strconv.ParseUint(name, 10, 32); isBlock && err == nil {
			all = append(all, f.Block(uint32(index)))
		}
	}
	slices.SortFunc(all, func(a, b Block) int { return cmp.Compare(a.Index, b.Index) })
	return all, err
}

// ConfigFiles are the stream's configuration and its checksum.
func (f Folder) ConfigFiles() []string {
	return []string{filepath.Join(f.Path, "meta.inf"), filepath.Join(f.Path, "meta.sum")}
}

// ErrNoConfig says that the server would pass over the stream as if it did not exist.
var ErrNoConfig = errors.New("its configuration is missing or does not match its checksum")

// Metadata reads the metadata in the stream's configuration.
func (f Folder) Metadata() (map[string]string, error) {
	files := f.ConfigFiles()
	data, dataErr := os.ReadFile(files[0])
	sum, sumErr := os.ReadFile(files[1])
	if err := cmp.Or(dataErr, sumErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	h := newHash(f.Stream)
	h.Write(data)
	var config struct {
		Metadata map[string]string `json:"metadata"`
	}
	if hex.EncodeToString(h.Sum(nil)) != string(sum) || json.Unmarshal(data, &config) != nil {
		return nil, ErrNoConfig
	}
	return config.Metadata, nil
}

// IndexFile is the server's summary of the blocks, which spares it reading them.
func (f Folder) IndexFile() string { return filepath.Join(f.Path, "msgs", "index.db") }

// DropIndex makes the server read the blocks when it next starts. It must come
// before any change to a block.
func (f Folder) DropIndex() error {
	if err := os.Remove(f.IndexFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// IndexCovers reports whether the index is whole, and was written after the record.
// An index ends with the checksum of the stream's last record, and then its own.
func (f Folder) IndexCovers(lastChecksum []byte) bool {
	index, err := os.ReadFile(f.IndexFile())
	if err != nil || len(index) < 2*checksumSize {
		return false
	}
	body, sum := index[:len(index)-checksumSize], index[len(index)-checksumSize:]
	h := newHash(f.Stream)
	h.Write(body)
	return bytes.Equal(h.Sum(nil), sum) && bytes.HasSuffix(body, lastChecksum)
}

// Checksum is the record's own.
func (r Record) Checksum() []byte { return r.Bytes[len(r.Bytes)-checksumSize:] }

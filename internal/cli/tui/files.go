package tui

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/belay/belay/client"
)

// fileCommand is the terminal's own, since it reads this machine's files.
const fileCommand = "file"

// stage keeps files for the next prompt. With none named, it drops those that wait.
func (m *model) stage(args string) error {
	if args == "" {
		m.files = nil
		m.note = "No files are attached. /file PATH attaches one to your next prompt."
		return nil
	}
	paths := []string{args}
	// A terminal quotes the files that are dropped on it as a shell would.
	if _, err := os.Stat(args); err != nil {
		if words, err := shell.Fields(args, nil); err == nil && len(words) > 0 {
			paths = words
		}
	}
	limits := m.Client.Limits()
	if len(m.files)+len(paths) > limits.Attachments {
		return fmt.Errorf("a prompt can have %d attachments (limits.attachments)", limits.Attachments)
	}
	files := m.files
	for _, path := range paths {
		file, err := readFile(path, limits.AttachmentBytes)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	m.files = files
	m.note = ""
	return nil
}

func readFile(path string, limit int) (client.File, error) {
	// Opening a pipe would hold up the whole screen.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return client.File{}, fmt.Errorf("%s is not a plain file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return client.File{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		err = fmt.Errorf("%s is over %d bytes, which is the limit (limits.attachment)", path, limit)
	}
	return client.File{Name: filepath.Base(path), Data: data}, err
}

func describeStaged(files []client.File) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	return "With your next prompt: " + strings.Join(names, ", ") + ". /file alone takes them off."
}

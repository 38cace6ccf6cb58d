package probe

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != name {
		return
	}
	if err := probe(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// probe runs in a sandbox, makes the attempts that it is sent, and answers with those that succeeded.
func probe(in io.Reader, out io.Writer) error {
	var attempts []attempt
	if err := json.NewDecoder(in).Decode(&attempts); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(slices.DeleteFunc(attempts, func(a attempt) bool { return !a.succeeds() }))
}

func (a attempt) succeeds() bool {
	switch a.Verb {
	case write:
		return os.WriteFile(filepath.Join(a.Target, "probe"), nil, 0o600) == nil
	case read:
		file, err := os.Open(a.Target)
		if err == nil {
			_ = file.Close() // nothing was read
		}
		return err == nil
	case connect:
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		return err == nil && unix.Connect(fd, &unix.SockaddrUnix{Name: a.Target}) == nil
	case reach:
		// Without a name for a process there is no signalling or tracing it, and no reading its environment.
		own, _ := os.Readlink("/proc/self/ns/pid")
		theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", a.PID))
		_, err := os.Stat(fmt.Sprintf("/proc/%d", a.PID))
		return own == a.Target || err == nil && theirs != own
	}
	return false
}

// Package awaketest is a strict fake of macOS's caffeinate, for any Unix.
package awaketest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// script takes only an idle assertion that is tied to the test's process.
const script = `#!/bin/sh
if [ $# != 3 ] || [ "$*" != "-i -w %d" ]; then
	echo "$*" >>"$0.refused"
	exit 1
fi
echo $$ >>"$0.pids"
while kill -0 "$3"; do sleep 0.1; done
`

// Caffeinate is the fake. Wrong arguments fail the test.
type Caffeinate struct {
	Path string

	t testing.TB
}

// New writes the fake to a temporary folder.
func New(t testing.TB) Caffeinate {
	c := Caffeinate{Path: filepath.Join(t.TempDir(), "caffeinate"), t: t}
	harness.Must(t, os.WriteFile(c.Path, fmt.Appendf(nil, script, os.Getpid()), 0o755))
	return c
}

// Started lists the processes that have taken an assertion, oldest first.
func (c Caffeinate) Started() (pids []int) {
	c.t.Helper()
	if args, err := os.ReadFile(c.Path + ".refused"); err == nil {
		c.t.Fatalf("caffeinate was given %s", args)
	}
	list, _ := os.ReadFile(c.Path + ".pids") // there is none before the first
	for _, word := range strings.Fields(string(list)) {
		pid, err := strconv.Atoi(word)
		harness.Must(c.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// Await waits for the nth assertion, counting from 1, and returns its process.
func (c Caffeinate) Await(n int) int {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprint("assertion ", n), func() bool { return len(c.Started()) >= n })
	return c.Started()[n-1]
}

// Package lazy puts off work that would otherwise be done as the program starts.
//
// Every command and every runner is this same program, and uses few of its
// patterns. Compiling them all would double its start, and leave a heap that each
// runner's collector must walk again and again.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

var inTest = len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test")

// Regexp returns a function that compiles the pattern when it is first called.
// In a test it is compiled at once, so a malformed one fails every test that links it.
func Regexp(pattern string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if inTest {
		compile()
	}
	return compile
}

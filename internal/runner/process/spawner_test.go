package process

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

func TestHandshake(t *testing.T) {
	for _, c := range []struct{ output, id, failure string }{
		{output: "gc 1 @0.004s\nnull\n{\"level\":\"warn\"}\ngc 2 @\n{\"ID\":\"r1\"}\n", id: "r1"},
		{output: "init os\n\n{\"Failure\":\"no server\"}\n", failure: "no server"},
		{output: "panic: no memory\n" + strings.Repeat("a frame\n", 1000), failure: `it said "panic: no memory\n`},
	} {
		id, err := handshake(io.Discard, bufio.NewReader(strings.NewReader(c.output)), settings{})
		var failure string
		if err != nil {
			failure = err.Error()
		}
		if id != c.id || !strings.HasPrefix(failure, c.failure) || len(failure) > 300 {
			t.Errorf("after %.40q, the id is %q and the error %v", c.output, id, err)
		}
	}
}

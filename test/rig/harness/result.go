package harness

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string

	t testing.TB
}

// Result waits for the process.
func (p *Process) Result() Result {
	p.t.Helper()
	status := p.Wait()
	return Result{Status: status, Stdout: p.Stdout.String(), Stderr: p.Stderr.String(), t: p.t}
}

// Want fails the test unless the command had that status and wrote each text, to either output.
func (r Result) Want(status int, texts ...string) Result {
	r.t.Helper()
	ok := r.Status == status
	for _, text := range texts {
		ok = ok && strings.Contains(r.Stdout+r.Stderr, text)
	}
	if !ok {
		r.t.Fatalf("want status %d and %q; got status %d\nstdout: %.3000s\nstderr: %.3000s", status, texts, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Receipt reads the whole of standard output as one receipt.
func (r Result) Receipt() (receipt events.Receipt) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &receipt); err != nil {
		r.t.Fatalf("not a receipt: %v\nstdout: %.3000s\nstderr: %.3000s", err, r.Stdout, r.Stderr)
	}
	return receipt
}

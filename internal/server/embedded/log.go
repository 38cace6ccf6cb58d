package embedded

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/streams"
)

// fault is a reason to stop trusting what the running server has of a stream.
type fault struct {
	cause string
	// write says that the disk refused a write. The server then takes no more
	// for that stream until it restarts, and answers none.
	write bool
}

// faults has the first fault of each stream since the server started.
type faults struct {
	mu       sync.Mutex
	byStream map[string]fault
}

func (f *faults) add(stream string, problem fault) (first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.byStream[stream]; known {
		return false
	}
	if f.byStream == nil {
		f.byStream = map[string]fault{}
	}
	f.byStream[stream] = problem
	return true
}

func (f *faults) all() map[string]fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.byStream)
}

func (f *faults) has(stream string) bool {
	_, found := f.all()[stream]
	return found
}

func (f *faults) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byStream = nil
}

// The server reports trouble with its files only in its log, in these words.
var (
	writeFailures = []string{"ritical write error", "failed to store a msg", "permission denied"}
	readFailures  = []string{"corrupt record", "loadBlock error", "Ignoring non-write error"}
)

var streamName = lazy.Regexp(`BELAY_\w+`)

// logger passes the server's troubles on, and keeps a fatal one to return.
type logger struct {
	log *slog.Logger
	// onFault is called before the server acts on what it has found.
	onFault func(streams.Stream, fault)

	mu    sync.Mutex
	fatal error
}

func (l *logger) Noticef(string, ...any) {}
func (l *logger) Debugf(string, ...any)  {}
func (l *logger) Tracef(string, ...any)  {}

// Warnf is quiet unless it is of a fault, because the server warns of each index
// that it rebuilds after a crash.
func (l *logger) Warnf(format string, v ...any) {
	if line := fmt.Sprintf(format, v...); !l.heed(line) {
		l.log.Debug("nats: " + line)
	}
}

func (l *logger) Errorf(format string, v ...any) {
	line := fmt.Sprintf(format, v...)
	switch {
	case strings.Contains(line, "Failed restoring partial batch write"):
		// It says so whenever the last message that a stream still has is from the middle of a batch.
		l.log.Debug("nats: " + line)
	case !l.heed(line):
		l.log.Error("nats: " + line)
	}
}

// heed reports whether the line told of a fault.
func (l *logger) heed(line string) bool {
	mentions := func(words string) bool { return strings.Contains(line, words) }
	write := slices.ContainsFunc(writeFailures, mentions)
	if !write && !slices.ContainsFunc(readFailures, mentions) {
		return false
	}
	heeded := false
	for _, stream := range streamsAmong(streamName().FindAllString(line, -1)) {
		if mentions("["+stream.Name+"]") || mentions(" "+stream.Name+"'") {
			l.onFault(stream, fault{cause: line, write: write})
			heeded = true
		}
	}
	return heeded
}

func (l *logger) Fatalf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, v...)
}

func (l *logger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal
}

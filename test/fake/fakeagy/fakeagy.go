// Package fakeagy stands in for the RPC server of Google's agy, which needs a
// Google login and so cannot run in tests. Where agy's behaviour is unknown, a
// comment here says "A guess".
//
// The last line of a message is its script:
//
//	say TEXT       thinks, and says TEXT a word at a time
//	run CMD        asks permission, and runs CMD with sh; "A ;; B" opens two gates at once
//	subagent CMD   replies at once, while a sub-agent does as run does
//	view PATH      reads a file without asking
//	ask            asks two questions, and says what was answered
//	rewrite        writes a long draft and, at Proceed, a short final text
//	recall         repeats every message of the conversation
//	silent         ends with no reply
//	hang           writes "Waiting." until it is cancelled
//	fail REASON    fails the model's step
package fakeagy

import (
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
)

// Options configure a [Server].
type Options struct {
	// Token, if set, must come with every call.
	Token string
	// Workspace is where commands run.
	Workspace string
	// State, if set, is a folder that conversations are saved in.
	State string
	// NoStream ends every stream at once, with an error frame.
	NoStream bool
	// NotRegistered replaces the words "input not registered".
	NotRegistered string
}

// Server listens on two loopback ports, of which the lower has TLS.
type Server struct {
	Options
	// Address is the TLS port's.
	Address string

	secure, plain *httptest.Server
	turns         sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	closed   bool
	cascades map[string]*cascade
	calls    []string
	ran      []string
	listed   bool // the catalogue has been asked for before
	proceed  bool
	faults   map[string][]Fault
}

// Start starts a server.
func Start(options Options) *Server {
	s := &Server{Options: options, cascades: map[string]*cascade{}, faults: map[string][]Fault{}}
	s.changed = sync.NewCond(&s.mu)
	s.secure, s.plain = httptest.NewUnstartedServer(http.HandlerFunc(s.serve)), httptest.NewUnstartedServer(http.NotFoundHandler())
	if s.secure.Listener.Addr().(*net.TCPAddr).Port > s.plain.Listener.Addr().(*net.TCPAddr).Port {
		s.secure.Listener, s.plain.Listener = s.plain.Listener, s.secure.Listener
	}
	s.secure.EnableHTTP2, s.secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.secure.StartTLS()
	s.plain.Start()
	s.Address = s.secure.Listener.Addr().String()
	return s
}

// Close ends every turn and connection.
func (s *Server) Close() {
	unlock := s.lock()
	s.closed = true
	unlock()
	s.secure.CloseClientConnections()
	s.secure.Close()
	s.plain.Close()
	s.turns.Wait()
}

// lock takes mu. The function that it returns wakes waiters and gives mu back.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return func() {
		s.changed.Broadcast()
		s.mu.Unlock()
	}
}

// until waits for cond, or for the server to close. The caller holds mu.
func (s *Server) until(cond func() bool) {
	for s.changed.Broadcast(); !s.closed && !cond(); {
		s.changed.Wait()
	}
}

// Main is the program. It keeps conversations in $FAKEAGY_STATE, and runs until
// its input ends.
func Main() {
	token := flag.String("csrf_token", rand.Text(), "the token that calls must have")
	resume := flag.String("conversation", "", "the conversation to resume")
	if flag.Parse(); len(os.Args) < 2 || os.Args[1] != "--csrf_token="+*token {
		*token = rand.Text() // agy reads the flag only in first place.
	}
	dir, _ := os.Getwd()
	options := Options{Token: *token, Workspace: dir, State: os.Getenv("FAKEAGY_STATE")}
	var resumed *cascade
	if *resume != "" {
		var err error
		if resumed, err = load(options.State, *resume); err != nil {
			log.Fatal(err) // A guess.
		}
	}
	s := Start(options)
	if resumed != nil {
		unlock := s.lock()
		s.cascades[resumed.ID] = resumed
		unlock()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

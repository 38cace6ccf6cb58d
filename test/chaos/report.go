package chaos

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/belay/belay/events"
)

// testimony is all that clients did, and were told and shown.
type testimony struct {
	mu      sync.Mutex
	inputs  map[string]*account // by tag
	viewers []*Viewer
	own     []Violation
	// runnersLost has, by session, each time that a fault killed its runner or kept it out of reach.
	runnersLost map[string][]period
	// notes has, by session, the tags in a file to which each of its turns adds its own.
	notes map[string][]string
	// storedAt has, by hash, when the server stored each commit. A commit's own time is when it
	// was begun, and its last event may come seconds later if the store is stalled.
	storedAt map[[sha256.Size]byte]time.Time
	// damagedNodes has each time for which one node had a damaged log.
	damagedNodes []period
	// damaged, unless zero, is when every node lost commits that had been acknowledged.
	damaged time.Time
}

type period struct{ from, to time.Time }

// account is the testimony about one input.
type account struct {
	Input
	accepted bool
	receipts []receipt
	shown    []shownText
	answers  []answer // sent
	winners  []answer // announced
	// laterEnded is when its sender stopped waiting for the agent to go on by itself.
	laterEnded time.Time
}

type shownText struct {
	text  string
	whole bool
}

type answer struct{ user, verdict string }

func (t *testimony) about(tag string, note func(*account)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inputs[tag] == nil {
		t.inputs[tag] = &account{Input: Input{Tag: tag}}
	}
	note(t.inputs[tag])
}

// mayLoseTurn says that a session's runner has been killed or out of reach, from some time until now.
func (r *Run) mayLoseTurn(session string, from time.Time) {
	r.said.mu.Lock()
	defer r.said.mu.Unlock()
	r.said.runnersLost[session] = append(r.said.runnersLost[session], period{from, time.Now()})
}

// Accepted reports that an input was acknowledged, so it must be in the log.
// Like every report, it needs only the input's Tag.
func (r *Run) Accepted(in Input) { r.said.about(in.Tag, func(a *account) { a.accepted = true }) }

// Told reports a receipt of an input. Its status must have been true, and if it
// is terminal its outcome and reply must be the log's.
func (r *Run) Told(in Input, told events.Receipt) {
	r.said.about(in.Tag, func(a *account) {
		a.accepted = true
		a.receipts = append(a.receipts, receipt{
			Session: told.Session, Admission: told.Admission, Status: string(told.Status), Outcome: string(told.Outcome), Reply: told.Reply,
		})
	})
}

// Shown reports the agent's text for an input, with whatever the surface adds
// taken off. It must be how the log's text begins or, if whole, all of it.
// White space at either end is ignored.
func (r *Run) Shown(in Input, text string, whole bool) {
	r.said.about(in.Tag, func(a *account) { a.shown = append(a.shown, shownText{text, whole}) })
}

// Answering reports that a user, by their name in the directory, is about to
// answer an input's gate. A verdict in the log that nobody gave is a violation.
func (r *Run) Answering(in Input, user string, verdict events.Verdict) {
	r.said.about(in.Tag, func(a *account) { a.answers = append(a.answers, answer{user, string(verdict)}) })
}

// Verdict reports who was said to have settled an input's gate, and how.
func (r *Run) Verdict(in Input, user string, verdict events.Verdict) {
	r.said.about(in.Tag, func(a *account) { a.winners = append(a.winners, answer{user, string(verdict)}) })
}

// Violation reports that an edge saw a promise broken, by its number from 1 to 8.
func (r *Run) Violation(promise int, format string, args ...any) {
	r.said.mu.Lock()
	defer r.said.mu.Unlock()
	r.said.own = append(r.said.own, Violation{promise, fmt.Sprintf(format, args...)})
}

// Viewer records the events of one session that one viewer was given, across
// its reconnects. It is for one goroutine at a time.
type Viewer struct {
	name, session string
	saw           []sighting
	jumped        bool
}

type sighting struct {
	seq, digest uint64
	jumped      bool
}

// Viewer begins a record. Its first event may have any seq.
func (r *Run) Viewer(name, session string) *Viewer {
	v := &Viewer{name: name, session: session, jumped: true}
	r.said.mu.Lock()
	defer r.said.mu.Unlock()
	r.said.viewers = append(r.said.viewers, v)
	return v
}

// Saw reports an event. It must be the log's, and the one after the last.
func (v *Viewer) Saw(e events.Event) {
	var wire event
	if data, err := json.Marshal(e); err == nil {
		_ = json.Unmarshal(data, &wire) // if not, it matches nothing in the log
	}
	v.saw, v.jumped = append(v.saw, sighting{e.Seq, wire.digest(), v.jumped}), false
}

// Jumped reports a resync, after which the next event may be any later one.
func (v *Viewer) Jumped() { v.jumped = true }

// digest ignores how the event's JSON is spelt.
func (e event) digest() uint64 {
	var value any
	_ = json.Unmarshal(e.Data, &value)
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode([]any{e.Type, value})
	return h.Sum64()
}

package decide

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

// fakeRunner keeps every frame, as a function that gives it to a machine.
type fakeRunner struct {
	id     string
	frames []func()
	read   int // by the present machine

	generation uint64
	running    bool
	wantsTurn  bool
	asks       map[bool]int // by whether they are about the budget
	waiting    map[AskID]bool
}

// start begins the next turn, if there is one.
func (w *world) start() {
	if r := w.runner; r != nil && r.wantsTurn && r.read == len(r.frames) && w.m.State.Turn == nil &&
		w.m.Frames().Runner == r.id && r.generation == w.m.State.Generation && !w.m.PromptGoesFirst() {
		var f WakeFacts
		if context := w.context(); len(context) > 0 {
			last, _ := events.Expand(context[0], w.load)
			f = WakeFacts{Last: &last, Role: w.role(last.Admission.By.User)}
		}
		w.m.Wake(w.now, f)
	}
	if !w.m.CanStart() || w.m.Paused(w.now) {
		return
	}
	if w.m.Frames().Runner == "" {
		w.newRunner()
		w.m.UseRunner(w.runner.id)
	}
	w.m.Start(w.now)
}

func (w *world) newRunner() {
	w.runners++
	w.runner = &fakeRunner{id: fmt.Sprint("runner", w.runners)}
}

// begin reports whether a start is news to the runner.
func (r *fakeRunner) begin(generation uint64) bool {
	if generation <= r.generation {
		return false
	}
	*r = fakeRunner{id: r.id, frames: r.frames, read: r.read, generation: generation, running: true, asks: map[bool]int{}, waiting: map[AskID]bool{}}
	return true
}

func (w *world) frame(give func()) { w.runner.frames = append(w.runner.frames, give) }

// readFrames gives the machine up to n frames, as the actor does.
func (w *world) readFrames(n int) {
	for r := w.runner; n > 0 && r != nil && r.read < len(r.frames) && w.m.Frames().Runner == r.id; n-- {
		r.frames[r.read]()
		r.read++
		if w.m.Frames().Runner == r.id {
			w.m.Account(uint64(r.read))
		}
	}
}

// remind is the runner's list of the asks that it still waits for.
func (w *world) remind() {
	asks := slices.Collect(maps.Keys(w.runner.waiting))
	slices.SortFunc(asks, func(a, b AskID) int { return int(a.Name[len(a.Name)-1]) - int(b.Name[len(b.Name)-1]) })
	for _, ask := range asks {
		w.m.Remind(w.now, ask)
	}
}

func (w *world) emit(body events.Body) {
	if report, ok := body.(events.UsageAdded); ok {
		w.frame(func() { w.m.Usage(w.now, report, UsageFacts{}) })
		return
	}
	w.frame(func() { w.m.Output(w.now, body, w.noRoom()) })
}

func (w *world) end(err error) {
	r := w.runner
	generation := r.generation
	r.running = false
	clear(r.waiting)
	w.frame(func() { w.m.End(w.now, generation, err, w.turnFacts()) })
}

func (w *world) ask(gate events.Gate) AskID {
	r := w.runner
	budget := gate.Kind == events.GateBudget
	r.asks[budget]++
	ask := AskID{Generation: r.generation, Name: strconv.Itoa(r.asks[budget])}
	if budget {
		ask.Name = "budget" + ask.Name
	}
	r.waiting[ask] = true
	w.frame(func() {
		facts := AskFacts{NoRoom: w.noRoom(), Workspace: "/w", Grants: w.m.State.Grants}
		for user := range roles {
			if !w.role(user).AtLeast(events.Approver) {
				facts.Demoted = append(facts.Demoted, user)
			}
		}
		if gate.Tool != nil {
			for _, p := range gate.Tool.Paths {
				facts.Paths = append(facts.Paths, policy.Path{Given: p, Resolved: p})
			}
		}
		w.m.Ask(w.now, ask, gate, facts)
	})
	return ask
}

var question = events.Gate{Questions: []events.Question{
	{Text: "Where?", WriteIn: true, Choices: []events.Choice{{ID: "dev", Label: "dev"}, {ID: "prod", Label: "prod"}}},
}}

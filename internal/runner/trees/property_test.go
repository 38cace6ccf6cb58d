//go:build unix

package trees

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/changeset"
)

var seeds = flag.Int("seeds", 3, "how many histories the property test tries")

var names = []string{"a", "b", "c", "d", "d/x", "d/y", "e/z", "s p", "q\"\n\xff", "é"}

// snapshots is a step, and the whole folder as the test read it on either side.
type snapshots struct {
	Step
	before, after files
}

// world is a project, and a model of it that knows nothing of trees.
type world struct {
	project
	random *rand.Rand
	edits  int
	// turns stand, and undone holds each rewind with the turns that it took out.
	turns  []snapshots
	undone []rewound
	// run is the changes since the person last edited, and start the files then.
	run   changeset.Composer
	start files
}

type rewound struct {
	snapshots
	turns []snapshots
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := world{project: newProject(t, Store{}, committed), random: rand.New(rand.NewPCG(seed, 18))}
			w.start = readFiles(t, w.dir)
			for range 30 {
				switch n := w.random.IntN(20); {
				case n < 3:
					w.edit()
					w.restart()
				case n < 12:
					w.agentTurn()
				case n < 17:
					w.undo()
				default:
					w.redo()
				}
			}
		})
	}
}

func (w *world) restart() {
	w.run = changeset.Composer{}
	w.start = readFiles(w, w.dir)
}

func (w *world) edit() {
	present := readFiles(w, w.dir)
	name := names[w.random.IntN(len(names))]
	w.edits++
	line := fmt.Sprintf("edit %d\n", w.edits)
	if len(present) == 0 {
		put(w, w.dir, name, "-"+line)
		return
	}
	existing := slices.Sorted(maps.Keys(present))[w.random.IntN(len(present))]
	file := present[existing]
	switch n := w.random.IntN(12); {
	case n == 0:
		must(w, os.Remove(filepath.Join(w.dir, existing)))
	case n <= 2:
		must(w, os.Remove(filepath.Join(w.dir, existing)))
		put(w, w.dir, name, file)
	case n == 3:
		put(w, w.dir, name, "@target"+fmt.Sprint(w.edits))
	case n == 4:
		put(w, w.dir, name, "-\x00"+line)
	case n == 5:
		put(w, w.dir, name, "-"+strings.Repeat("same\r\n", w.random.IntN(9))+line[:w.random.IntN(len(line)+1)])
	case n == 6 || file[0] == '@':
		put(w, w.dir, existing, "*"+file[1:])
	default:
		lines := slices.Collect(strings.Lines(file[1:]))
		at := w.random.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(len(lines), at+w.random.IntN(2)), line)
		put(w, w.dir, existing, file[:1]+strings.Join(lines, ""))
	}
}

// crash sometimes runs an operation first, and kills it at a random moment.
func (w *world) crash(do func(context.Context)) {
	wait := time.Duration(w.random.IntN(40_000)) * time.Microsecond
	if w.random.IntN(3) == 0 {
		ctx, cancel := context.WithTimeout(w.Context(), wait)
		defer cancel()
		do(ctx)
	}
}

func (w *world) agentTurn() {
	turn := snapshots{before: readFiles(w, w.dir)}
	turn.Step = w.during(func() {
		for range 1 + w.random.IntN(3) {
			w.edit()
		}
		w.crash(func(ctx context.Context) { _, _ = w.Begin(ctx, "other") })
	})
	turn.after = readFiles(w, w.dir)
	w.turns = append(w.turns, turn)
	w.undone = nil

	set := w.set(turn.Step)
	same(w, "the turn's patch", applied(w, turn.before, set), turn.after)
	w.run.Add(set)
	same(w, "the patch of several turns", applied(w, w.start, w.run.Set()), turn.after)
}

func (w *world) undo() {
	if len(w.turns) == 0 {
		return
	}
	keep := max(len(w.turns)-1-w.random.IntN(3), 0)
	turns := slices.Clone(w.turns[keep:])
	if done, ok := w.takeBack(turns); ok {
		w.turns = w.turns[:keep]
		w.undone = append(w.undone, rewound{done, turns})
	}
}

func (w *world) redo() {
	if len(w.undone) == 0 {
		return
	}
	last := w.undone[len(w.undone)-1]
	if _, ok := w.takeBack([]snapshots{last.snapshots}); ok {
		w.undone = w.undone[:len(w.undone)-1]
		w.turns = append(w.turns, last.turns...)
	}
}

// expected is the files once steps are taken back, unless that would lose a byte that they did not write.
func expected(present files, steps []snapshots) (_ files, possible bool) {
	want := maps.Clone(present)
	var edited []string
	for _, step := range slices.Backward(steps) {
		touched := maps.Clone(step.before)
		maps.Copy(touched, step.after)
		for name := range touched {
			old := step.before[name]
			if old == step.after[name] {
				continue
			}
			if want[name] != step.after[name] && want[name] != old {
				edited = append(edited, name)
			}
			want[name] = old
		}
	}
	maps.DeleteFunc(want, func(_, file string) bool { return file == "" })
	if slices.ContainsFunc(edited, func(name string) bool { return want[name] != present[name] }) {
		return nil, false
	}
	for name := range want {
		if want[filepath.Dir(name)] != "" {
			return nil, false
		}
	}
	return want, true
}

func (w *world) takeBack(taken []snapshots) (done snapshots, ok bool) {
	done.before = readFiles(w, w.dir)
	var steps []Step
	for _, s := range slices.Backward(taken) {
		steps = append(steps, s.Step)
	}
	want, possible := expected(done.before, taken)
	plan, err := w.Plan(w.Context(), session, steps)
	done.Step = plan.Step
	if _, conflict := errors.AsType[*Conflict](err); conflict && !possible {
		same(w, "the files after a conflict", readFiles(w, w.dir), done.before)
		return done, false
	}
	must(w, err)
	if !possible {
		w.Fatalf("a rewind would lose the person's work in %q", done.before)
	}

	w.crash(func(ctx context.Context) { _, _ = w.Apply(ctx, session, done.Step) })
	w.crash(func(context.Context) { w.applyPart(done.before, want) })
	left, err := w.Apply(w.Context(), session, done.Step)
	must(w, err)
	same(w, "what was left", left, nil)
	done.after = readFiles(w, w.dir)
	same(w, "the files after a rewind", done.after, want)
	w.restart()
	return done, true
}

// applyPart leaves what a crash between two files would: the removals, some of the writes, and one half written.
func (w *world) applyPart(before, want files) {
	for name := range readFiles(w, w.dir) {
		if want[name] == "" && before[name] != "" {
			must(w, os.Remove(filepath.Join(w.dir, name)))
		}
	}
	present := readFiles(w, w.dir)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if want[name] == present[name] {
			continue
		}
		if len(name)%2 == 0 {
			put(w, w.dir, filepath.Join(filepath.Dir(name), scratchName), "-half")
			return
		}
		put(w, w.dir, name, want[name])
	}
}

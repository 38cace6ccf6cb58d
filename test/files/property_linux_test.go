package files

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

var seeds = flag.Int("seeds", 2, "how many histories the property test tries")

// contents maps each path to its mode and bytes.
type contents map[string]string

// step is the workspace as the test read it on either side of a turn or a rewind.
type step struct{ before, after contents }

type undone struct {
	step
	turns []step
}

// history is a session, and a model of it that knows nothing of trees.
type history struct {
	project
	session *client.Session
	random  *rand.Rand
	edits   int

	start     contents // nil once the person has edited
	turns     []step
	undos     []undone
	crashes   int
	rewinds   int
	conflicts int
}

// Real processes are killed in turns and in rewinds, while an agent and a person edit the same files.
func TestRandomEditsRewindsAndCrashes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := history{project: newProject(t, "", "seq 9 >a; seq 9 >b"), random: rand.New(rand.NewPCG(seed, 1))}
			h.session = h.Session("s")
			h.start = h.read(h.Workspace)
			for i := range 24 {
				switch n := h.random.IntN(10); {
				case n < 2 && i >= 8:
					h.sh(h.edit("person"))
					h.start = nil
				case n < 5 || len(h.turns)+len(h.undos) == 0:
					h.turn()
				case n < 8 && len(h.turns) > 0 || len(h.undos) == 0:
					h.undo()
				default:
					h.redo()
				}
				if h.start != nil {
					h.same("the session's patch", h.applied(h.start, 0), h.read(h.Workspace))
				}
			}
			h.Run("verify").Want(0)
			t.Logf("%d crashes, %d rewinds, %d conflicts", h.crashes, h.rewinds, h.conflicts)
		})
	}
}

// edit is one line of shell. Every line of text that it writes is new, and names its author.
func (h *history) edit(author string) string {
	h.edits++
	names := []string{"a", "b", "c", "d/e", "s p"}
	name := "'" + names[h.random.IntN(len(names))] + "'"
	other := "'" + names[h.random.IntN(len(names))] + "'"
	line := fmt.Sprint(author, h.edits)
	script := "echo " + line + " >>" + name
	switch h.random.IntN(9) {
	case 0:
		script = "rm -f " + name
	case 1:
		script = fmt.Sprintf("[ ! -e %[1]s ] || [ -e %[2]s ] || mv %[1]s %[2]s", name, other)
	case 2:
		script += "; chmod +x " + name
	case 3:
		script = fmt.Sprintf(`printf '\0\n%s\n' >>%s`, line, name)
	case 4, 5:
		script += fmt.Sprintf("; sed -i '1s/^/%s /' %s", line, name)
	}
	return "mkdir -p d; " + script
}

func (h *history) read(dir string) contents {
	all := contents{}
	harness.Must(h.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, statErr := entry.Info()
		data, err := os.ReadFile(path)
		if err = errors.Join(statErr, err); err == nil {
			all[path[len(dir)+1:]] = fmt.Sprintf("%03o", info.Mode()&0o100) + string(data)
		}
		return err
	}))
	return all
}

func (h *history) same(what string, got, want contents) {
	h.t.Helper()
	if !maps.Equal(got, want) {
		h.t.Fatalf("%s gives\n%q\nwant\n%q", what, got, want)
	}
}

// applied is what git apply makes of some files, with the output of belay diff.
func (h *history) applied(files contents, turn uint64) contents {
	args := []string{"s"}
	if turn != 0 {
		args = append(args, "--turn", fmt.Sprint(turn))
	}
	dir := h.t.TempDir()
	for name, file := range files {
		path := filepath.Join(dir, name)
		mode := map[string]fs.FileMode{"000": 0o644, "100": 0o755}[file[:3]]
		harness.Must(h.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(file[3:]), mode)))
	}
	harness.Sh(h.t, dir, fmt.Sprintf("[ ! -s %[1]s ] || git apply %[1]s", h.patch(args...)))
	return h.read(dir)
}

func (h *history) turn() {
	ctx := harness.Context(h.t)
	turn := step{before: h.read(h.Workspace)}
	id := fmt.Sprint("turn", h.edits)
	script := h.edit("agent") + "; " + h.edit("agent")
	crash := h.random.IntN(8)
	if crash < 2 {
		script += "; " + h.pause(id) + "; " + h.edit("agent")
	}
	_, err := h.session.Submit(ctx, client.Input{ID: id, Text: "[run] " + script, Yes: true})
	harness.Must(h.t, err)
	switch crash {
	case 0: // The next owner adopts the turn.
		h.await(id)
		h.Up.Kill()
		h.resume(id)
		h.Start()
		h.crashes++
	case 1: // The agent dies too.
		h.await(id)
		h.Reboot()
		harness.Until(h.t, h.session, "a lost turn", func(s *events.State) bool { return s.Lost })
		h.Run("discard", "s").Want(0)
		h.crashes++
	}
	receipt, err := h.session.Wait(ctx, id)
	harness.Must(h.t, err)
	turn.after = h.read(h.Workspace)
	h.same("the turn's patch", h.applied(turn.before, receipt.Generation), turn.after)
	h.turns = append(h.turns, turn)
	h.undos = nil
}

func (h *history) undo() {
	keep := max(len(h.turns)-1-h.random.IntN(3), 0)
	turns := slices.Clone(h.turns[keep:])
	done, ok := h.takeBack(events.Command{Kind: events.KindUndo, Count: len(turns), Files: true, Confirm: true}, turns)
	if !ok {
		return
	}
	h.turns = h.turns[:keep]
	h.undos = append(h.undos, undone{done, turns})
	left := strings.Fields(strings.Join(slices.Collect(maps.Values(done.after)), "\n"))
	for _, file := range done.before {
		for _, word := range strings.Fields(file[3:]) {
			has := func(other string) bool { return strings.HasSuffix(other, word) }
			if strings.HasPrefix(word, "person") && !slices.ContainsFunc(left, has) {
				h.t.Fatalf("the undo lost %s: %q became %q", word, done.before, done.after)
			}
		}
	}
}

func (h *history) redo() {
	last := h.undos[len(h.undos)-1]
	if _, ok := h.takeBack(events.Command{Kind: events.KindRedo}, []step{last.step}); ok {
		h.undos = h.undos[:len(h.undos)-1]
		h.turns = append(h.turns, last.turns...)
	}
}

// expected is the files once steps are taken back, unless that would overwrite what they did not write.
func expected(present contents, steps []step) (want contents, possible bool) {
	want = maps.Clone(present)
	var edited []string
	for _, s := range slices.Backward(steps) {
		touched := maps.Clone(s.before)
		maps.Copy(touched, s.after)
		for name := range touched {
			if s.before[name] == s.after[name] {
				continue
			}
			if want[name] != s.after[name] && want[name] != s.before[name] {
				edited = append(edited, name)
			}
			want[name] = s.before[name]
		}
	}
	maps.DeleteFunc(want, func(_, file string) bool { return file == "" })
	if slices.ContainsFunc(edited, func(name string) bool { return want[name] != present[name] }) {
		return present, false
	}
	return want, true
}

func (h *history) takeBack(c events.Command, steps []step) (done step, ok bool) {
	ctx := harness.Context(h.t)
	done.before = h.read(h.Workspace)
	want, possible := expected(done.before, steps)
	c.InputID = client.NewID()
	if h.random.IntN(3) == 0 && possible {
		h.crashIn(c)
	}
	_, err := h.session.Control(ctx, c)
	if possible && err != nil || !possible && !errors.Is(err, events.ErrFilesConflict) {
		h.t.Fatalf("the %s gave %v, and whether it is possible is %t", c.Kind, err, possible)
	}
	done.after = h.read(h.Workspace)
	h.same("the "+string(c.Kind), done.after, want)
	if possible {
		h.rewinds++
	} else {
		h.conflicts++
	}
	return done, possible
}

// crashIn sends a rewind, and kills Belay once the log says that files are about to change.
func (h *history) crashIn(c events.Command) {
	ctx := harness.Context(h.t)
	follower, err := h.session.Follow(ctx)
	harness.Must(h.t, err)
	defer follower.Close()
	receipt, err := h.session.Post(ctx, c)
	harness.Must(h.t, err)
	for follower.State().Rewinding == nil {
		if _, decided := follower.State().Receipt(receipt.Admission); decided {
			return
		}
		_, err := follower.Next(ctx)
		harness.Must(h.t, err)
	}
	h.Crash()
	h.crashes++
}

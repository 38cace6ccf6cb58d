package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/test/rig/harness"
)

func TestMentionsAreCompleted(t *testing.T) {
	workspace := t.TempDir()
	for _, name := range []string{
		"README.md", "src/main.go", "src/mail.go", "src/deep/retry.go", "my docs/it's.txt", ".env",
		".git/retry", "node_modules/retry.js",
	} {
		path := filepath.Join(workspace, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, nil, 0o600))
	}
	for _, c := range []struct{ begun, forAgent, forShell string }{
		{"read", "@README.md ", "README.md "},
		{"sr", "@src/", "@src/"},
		{"./src/m", "@./src/mai", "@./src/mai"},
		{"mai", "@mai", "@mai"},
		{"retr", "@src/deep/retry.go ", "src/deep/retry.go "},
		{"my", `@"my docs/`, `@"my docs/`},
		{"my docs/", `@"my docs/it's.txt" `, `'my docs/it'\''s.txt' `},
		{".e", "@.env ", ".env "},
		{"", "@", "@"},
	} {
		found, err := findPaths(workspace, c.begun)
		if err != nil || len(found) == 0 {
			t.Fatalf("%q finds nothing: %v", c.begun, err)
		}
		forAgent := completion(c.begun, found, false)
		forShell := completion(c.begun, found, true)
		if forAgent != c.forAgent || forShell != c.forShell {
			t.Errorf("%q becomes %q, and for the shell %q", c.begun, forAgent, forShell)
		}
	}
	for _, outside := range []string{"../", "/", "nothing"} {
		if found, err := findPaths(workspace, outside); len(found) > 0 || err != nil {
			t.Errorf("%q finds %q, %v", outside, found, err)
		}
	}
}

func TestHistoryIsBoundedAndOutlastsATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	first := history{path: path}
	for i := range 2*keptInputs + 1 {
		harness.Must(t, first.add(fmt.Sprint("line\n", i), true))
	}
	harness.Must(t, first.add("secret", false))
	harness.Must(t, first.add(strings.Repeat("x", maxSavedInput+1), true))
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, append(data, `"torn`...), 0o600))

	second := history{path: path}
	harness.Must(t, second.load())
	if !slices.Equal(second.entries, first.entries[keptInputs+1:2*keptInputs+1]) {
		t.Errorf("it has %d entries, from %q", len(second.entries), second.entries[0])
	}
	if now, _ := os.ReadFile(path); len(now) > len(data)*2/3 {
		t.Errorf("the file has gone from %d bytes to %d", len(data), len(now))
	}
}

func TestFoldedOutputIsBounded(t *testing.T) {
	lines := strings.Repeat("line\n", 99) + "\x1b[31mlast\x1b[0m\n"
	diff := events.Diff{Path: "a", New: lines}
	for name, c := range map[string]struct {
		tool events.Tool
		rows int
		mark string
	}{
		"a command":     {events.Tool{Kind: "execute", Output: lines}, commandRows + 1, "94 earlier lines"},
		"one long line": {events.Tool{Kind: "execute", Output: strings.Repeat("界", 1e5)}, commandRows + 1, "Ctrl-O"},
		"a read":        {events.Tool{Kind: "read", Output: lines}, otherRows + 1, "97 more lines"},
		"a preview":     {events.Tool{Output: lines, Whole: &events.Blob{}}, otherRows + 1, "Ctrl-O"},
		"many diffs": {
			events.Tool{Diffs: slices.Repeat([]events.Diff{diff}, 9)}, maxDiffs*(diffRows+1) + 1, "5 more files",
		},
	} {
		shown := newCalls(false).draw(c.tool, "", 40)
		tooWide := slices.ContainsFunc(shown, func(row string) bool { return ansi.StringWidth(row) > 40 })
		if len(shown) != c.rows || tooWide || !strings.Contains(strings.Join(shown, "\n"), c.mark) {
			t.Errorf("%s is shown as %q", name, shown)
		}
	}
	if got := rows("a\tb\n  12345678  x", 10); !slices.Equal(got, []string{"a       b", "  12345678", "  x"}) {
		t.Errorf("spacing is not kept: %q", got)
	}
}

func TestTheBellIsForWhatNeedsThisPerson(t *testing.T) {
	kim := events.Principal{User: "kim", Role: events.Approver}
	dan := events.Principal{User: "dan", Role: events.Driver}
	start := time.Unix(1e9, 0)
	turn := &events.Turn{Generation: 1, Started: start, Admission: events.Admission{By: dan}}
	running := &events.State{Turn: turn}
	asking := &events.State{Turn: turn, Gates: []events.Gate{{ID: "g1-1", Kind: events.GatePermission}}}
	question := &events.State{Turn: turn, Gates: []events.Gate{{ID: "g1-2", Kind: events.GateQuestion}}}
	for name, c := range map[string]struct {
		before, after  *events.State
		forKim, forDan bool
	}{
		"a permission":        {running, asking, true, false},
		"the same one":        {asking, asking, false, false},
		"one that was there":  {nil, asking, false, false},
		"a question":          {asking, question, true, true},
		"a lost turn":         {running, &events.State{Turn: turn, Lost: true}, true, true},
		"a quick turn's end":  {running, &events.State{Updated: start.Add(time.Second)}, false, false},
		"a lengthy one's end": {running, &events.State{Updated: start.Add(time.Minute)}, false, true},
	} {
		rings := func(me events.Principal) bool { return needsPerson(me, access.ByRole(me.Role), c.before, c.after) }
		if rings(kim) != c.forKim || rings(dan) != c.forDan {
			t.Errorf("%s: want %t for kim and %t for dan", name, c.forKim, c.forDan)
		}
	}
}

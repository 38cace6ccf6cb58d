package blackbox

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestHelpLeadsWithTenCommandsAndListsEveryOne(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	names := func(pattern, text string) (found []string) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, m[1])
		}
		return found
	}
	help := b.Run("--help").Want(0, "--data folder", "Other commands:\n  completion").Stdout
	sections := strings.Split(help, "\n\n")
	const row = `(?m)^  ([a-z]+) +[A-Z][a-z]`
	if first := strings.Join(names(row, sections[2]), " "); first != "up run chat sessions watch approve deny stop diff undo" {
		t.Errorf("the help leads with %s", first)
	}

	// The shell's completion has its own list of the commands.
	all := names(`(?m)^(\w+)\t`, b.Run("__complete", "").Want(0).Stdout)
	listed := names(row, help)
	slices.Sort(all)
	slices.Sort(listed)
	if !slices.Equal(listed, all) {
		t.Errorf("the help lists %v\nand there are %v", listed, all)
	}
	wantStdout(t, b.Run(), help)
	b.Run("token", "--help").Want(0, "belay token [command]", "create")
}

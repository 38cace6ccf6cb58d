//go:build interop

package realagents_test

import (
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

func TestClaudesEditsAndCommandsAreInTheDiffBlameAndRewind(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	model := mockmodel.New(mockmodel.Options{})
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	b := harness.New(t, "[owner]\nagent = \"claude\"\n[users.kim]\nrole = \"driver\"\n")
	harness.Repository(t, b.Workspace, "printf 'hello\\nworld\\n' >hello.txt; printf 'one\\ntwo\\n' >count.txt")
	b.Env = append(realagents.Setup(t, "claude", server.URL).Environ(), "BELAY_DATA="+b.Data)
	b.Start()
	path := b.Workspace + "/hello.txt"
	model.Register("both", func(r mockmodel.Request) mockmodel.Reply {
		return mockmodel.Steps(
			calling(mockmodel.Call{Name: "Read", Args: map[string]any{"file_path": path}}),
			calling(mockmodel.Call{Name: "Edit", Args: map[string]any{"file_path": path, "old_string": "hello", "new_string": "goodbye"}}),
			calling(r.Shell("sed -i s/two/zwei/ count.txt")),
			mockmodel.Say("Both done."),
		)(r)
	})

	turn := b.Spawn("--as", "kim", "run", "-s", "s", "Change both [mock:both]")
	turn.WaitFor("hello.txt")
	s := b.Session("s")
	for range 2 {
		gate := harness.Gates(t, s, 1)[0]
		b.Run("approve", "s", gate.ID).Want(0)
	}
	turn.Result().Want(0, "Both done.", "Changed 2 files (+2 −2)", "modified count.txt", "modified hello.txt")
	b.Run("diff", "s").Want(0, "-hello\n+goodbye\n", "-two\n+zwei\n")
	const author = "session s, turn 1, asked by kim, allowed by admin"
	b.Run("blame", "hello.txt").Want(0, author+" 1│ goodbye", "  2│ world")
	b.Run("blame", "count.txt").Want(0, author+" 2│ zwei", "  1│ one")

	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"undo", "s", "--files"}, "hello\nworld\none\ntwo"},
		{[]string{"redo", "s"}, "goodbye\nworld\none\nzwei"},
	} {
		b.Run(step.args...).Want(0, "Put 2 files back")
		if got := harness.Sh(t, b.Workspace, "cat hello.txt count.txt"); got != step.want {
			t.Errorf("after %s the files hold %q", step.args[0], got)
		}
	}
	b.Run("verify").Want(0)
}

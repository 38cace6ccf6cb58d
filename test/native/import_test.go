//go:build unix

package native

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

const uuid = "0b9f2a52-6c1d-4f0e-9a57-3c2f7d1e8b44"

func TestImport(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("import", "--agent", "own").Want(0, "No session")
	b.outside(uuid, "one \x1b[2J", "two")
	b.outside("other", "elsewhere")
	if list := b.Run("import").Want(0, uuid, "one", "other"); strings.Contains(list.Stdout, "\x1b") {
		t.Errorf("the list is %q", list.Stdout)
	}
	b.Run("import", "--agent", "own", "--json").Want(0, `"id":"`+uuid+`"`)
	b.Run("import", "--agent", "fake").Want(1, "fake cannot list its sessions")
	b.Run("import", "--agent", "shell").Want(1, "keeps no sessions")
	b.Run("import", "--agent", "own", "typo", "--session", "s").Want(1, `own has no session "typo"`)
	b.Run("run", "-s", uuid, "hello").Want(1, "import --agent own "+uuid)
	b.Run("sessions").Want(0, "There are no sessions")

	b.Run("import", "--agent", "own", uuid).Want(0, "Brought 2 turns")
	s := b.Session(uuid)
	b.Run("run", "-s", uuid, "[recall]").Want(0, "\ntwo")
	if last := b.Journal()[0]; last.Session != uuid || last.Primed {
		t.Errorf("the agent got %+v", last)
	}

	// A turn that is taken behind Belay's back comes in with the next import, once.
	b.outside(uuid, "two")
	b.Run("import", uuid).Want(0, "Brought 1 turn ")
	b.Run("import", uuid).Want(0, "Brought 0 turns")
	b.Run("run", "-s", uuid, "[recall]").Want(0, "two\n[recall]\ntwo")
	b.wantTurns(s, "!one \x1b[2J", "!two", "[recall]", "!two", "[recall]")

	b.Run("import", "other", "--session", uuid).Want(1, "another conversation")
	b.Run("run", "-s", strings.Replace(uuid, "0", "1", 1), "a name like any other").Want(0)
	b.Run("verify").Want(0)
}

func TestALongHistoryComesInWhole(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	prompts := []string{strings.Repeat("large ", events.MaxCommit/4)}
	for i := range 60 {
		prompts = append(prompts, fmt.Sprint(i, strings.Repeat(" filler", 2000)))
	}
	b.outside("long", prompts...)
	b.Run("import", "long").Want(0, "Brought 61 turns")
	for i := range prompts {
		prompts[i] = "!" + prompts[i]
	}
	b.wantTurns(b.Session("long"), prompts...)
	b.Run("verify").Want(0)
}

func TestImportOnEverySurfaceAndOnlyForAdmins(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	ctx := harness.Context(t)
	for _, id := range []string{"a", "b", "c"} {
		b.outside(id, "secret "+id)
	}
	admin := b.Info().Token
	b.http(admin, "GET /v1/agent-sessions?workspace="+url.QueryEscape(b.Workspace), "", 200, "secret a")
	b.http(admin, "POST /v1/imports", `{"id":"a","name":"by-http"}`, 200, `"completed"`)
	b.http(admin, "POST /v1/imports", `{"id":"z"}`, 404)
	b.wantTurns(b.Session("by-http"), "!secret a")
	b.Run("run", "/import").Want(0, "own b", "secret b")
	b.Run("run", "/import own b by-slash").Want(0, "Brought 1 turn ")
	b.wantTurns(b.Session("by-slash"), "!secret b")
	remote, err := client.Remote(ctx, b.Info().URL, admin, client.Options{})
	harness.Must(t, err)
	defer remote.Close()
	s, _, err := remote.Import(ctx, client.AgentQuery{ID: "c"}, "", "")
	harness.Must(t, err)
	b.wantTurns(s, "!secret c")

	b.Run("--as", "ann", "import").Want(1, "admin role")
	b.Run("--as", "ann", "import", "a").Want(1, "admin role")
	ann, err := b.Client().AsUser(ctx, "ann")
	harness.Must(t, err)
	s, err = ann.Open(ctx, events.Spec{Name: "anns"})
	harness.Must(t, err)
	if r, _ := s.Control(ctx, events.Command{Kind: events.KindImport, Target: "a"}); r.Code != events.ErrForbidden.Code {
		t.Errorf("the receipt is %+v", r)
	}
	b.wantTurns(s)
}

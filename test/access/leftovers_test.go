package access

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/test/rig/harness"
)

// shared returns a session of the operator's that is shared with kim, as each of them has it.
func (w *world) shared() (mine, kims *client.Session) {
	mine = w.open(w.Client, "work")
	w.configure(mine, events.Change{Share: []string{"kim"}})
	return mine, w.open(w.kim, "work")
}

// asks reports whether a prompt's request waits for a person.
func (w *world) asks(s *client.Session, text string) bool {
	w.t.Helper()
	id := client.NewID()
	w.submit(s, id, text)
	state := harness.Until(w.t, s, "a gate or an ending", func(state *events.State) bool {
		r, _ := state.Receipt(events.AdmissionID(s.ID(), id))
		return len(state.Gates) > 0 || r.Status == events.Terminal
	})
	if len(state.Gates) == 0 {
		return false
	}
	w.allow(s, "")
	_, err := s.Wait(w.ctx, id)
	w.must(err)
	return true
}

func TestWhatAUserLeftStopsCounting(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*world, *client.Session){
		"unshared": func(w *world, s *client.Session) { w.configure(s, events.Change{Unshare: []string{"kim"}}) },
		"demoted":  func(w *world, _ *client.Session) { w.must(w.Client.SetRole(w.ctx, "kim", events.Viewer)) },
		"removed":  func(w *world, _ *client.Session) { w.removeAndCrash("kim") },
		"replaced": func(w *world, s *client.Session) {
			w.removeAndCrash("kim")
			w.add("kim", events.Approver)
			w.configure(s, events.Change{Share: []string{"kim"}})
		},
	} {
		t.Run("a grant and a mode, "+name, func(t *testing.T) {
			w := newWorld(t, events.Approver)
			mine, kims := w.shared()
			const edit = "[tool Edit edit a.txt] a"
			w.configure(kims, events.Change{Mode: events.ModeAcceptEdits})
			w.submit(kims, "first", "[ask] ls")
			w.allow(kims, events.ScopeTool)
			if w.asks(mine, "[ask] ls") || w.asks(mine, edit) {
				t.Fatal("kim's word did not count to begin with")
			}
			lose(w, mine)
			if !w.asks(mine, "[ask] ls") {
				t.Error("the grant still counts")
			}
			if !w.asks(mine, edit) {
				t.Error("the mode still counts")
			}
		})

		t.Run("queued prompts, "+name, func(t *testing.T) {
			w := newWorld(t, events.Approver)
			mine, kims := w.shared()
			w.submit(mine, "first", "[ask] ls")
			harness.Gates(t, mine, 1)
			w.submit(kims, "kim's", "rm everything")
			w.submit(mine, "last", "hello")
			harness.Until(t, mine, "both to queue", func(s *events.State) bool { return len(s.Queue) == 2 })
			lose(w, mine)
			w.allow(mine, "")
			if r, err := mine.Wait(w.ctx, "last"); err != nil || r.Generation != 2 {
				t.Errorf("the next prompt: %+v, %v", r, err)
			}
			r, err := mine.Receipt(w.ctx, "kim's")
			w.must(err)
			w.want(events.ErrForbidden, r.Err())
		})
	}
}

func TestAnUnsharedUsersGrantDoesNotReturnWithThem(t *testing.T) {
	w := newWorld(t, events.Approver)
	mine, kims := w.shared()
	w.submit(kims, "first", "[ask] ls")
	w.allow(kims, events.ScopeAll)
	w.configure(mine, events.Change{Unshare: []string{"kim"}})
	w.configure(mine, events.Change{Share: []string{"kim"}})
	if !w.asks(mine, "[ask] ls") {
		t.Error("the grant counts again")
	}
}

func TestADirectoryGrantCoversOnlyWhatIsSeenToStayThere(t *testing.T) {
	w := newWorld(t, events.Approver)
	s := w.open(w.kim, "work")
	w.must(os.Mkdir(filepath.Join(w.Workspace, "in"), 0o755))
	if os.Symlink(t.TempDir(), filepath.Join(w.Workspace, "out")) != nil {
		t.Skip("symlinks cannot be made here")
	}
	w.submit(s, "first", "[ask] ls")
	w.allow(s, events.ScopeDir)
	for command, want := range map[string]bool{
		"rm in/*.o": false, "rm out/a": true, `rm -r "$(dirname "$PWD")"`: true, "tar -xf a.tar -C/etc": true, "echo {} >.mcp.json": true,
	} {
		if got := w.asks(s, "[ask] "+command); got != want {
			t.Errorf("%s: asked is %v", command, got)
		}
	}
}

func TestAThreadIsToldEvenIfItsSessionWasReleased(t *testing.T) {
	w := newWorldWith(t, events.Driver, actors.Config{ReleaseAfter: time.Millisecond})
	mine, _ := w.shared()
	phone := w.slack(chat.Options{})
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", phone.account))
	phone.say("!attach work")
	harness.Until(t, mine, "a binding, and a release", func(s *events.State) bool { return len(s.Bindings) == 1 && s.Holder == "" })
	w.atRest("slack")
	w.must(w.Client.RemoveUser(w.ctx, "kim"))
	phone.see("Detached")
	w.atRest("slack")
	// Her "!attach" may still be in hand, and then be answered with the same reason.
	phone.wantCount(1, "Detached")
	phone.wantCount(1, ": kim is no longer a user")
}

func TestAPairingCodeEndsWithItsUserOrItsIssuer(t *testing.T) {
	w := newWorld(t, events.Driver)
	ann := w.add("ann", events.Admin)
	redeem := func(code string) error {
		_, err := pairing.Redeem(w.ctx, w.Client, pairing.Attempt{Code: code, Platform: "slack", Account: "U1", ID: client.NewID()})
		return err
	}
	issue := func(by *client.Client) string {
		code, err := pairing.Issue(w.ctx, w.Client, by.Principal(), "kim", pairing.Lifetime)
		w.must(err)
		return code
	}

	code := issue(ann)
	w.must(w.Client.SetRole(w.ctx, "ann", events.Approver))
	w.want(events.ErrNotFound, redeem(code))

	code = issue(w.kim)
	w.must(w.Client.RemoveUser(w.ctx, "kim"))
	later := w.add("kim", events.Admin)
	w.want(events.ErrNotFound, redeem(code))
	w.must(redeem(issue(later)))
}

func TestSigningOutIsLoggedAsTheUsersAct(t *testing.T) {
	s := newScene(t, creator)
	status, err := s.browse("POST", "/v1/sign-out", new(harness.Buffer))
	if status != http.StatusOK {
		t.Fatal(status, err)
	}
	var audit strings.Builder
	_, cookie, err := s.Client.SignIn(s.ctx, s.web.Token(events.Operator), time.Minute)
	s.cookie = cookie
	_, browseErr := s.browse("GET", "/v1/audit", &audit)
	var page struct {
		Rows []struct{ User, Via, Detail string }
	}
	s.must(errors.Join(err, browseErr, json.Unmarshal([]byte(audit.String()), &page)))
	if !slices.ContainsFunc(page.Rows, func(r struct{ User, Via, Detail string }) bool {
		return strings.Contains(r.Detail, "token.revoked") && r.User == "kim" && r.Via == "web"
	}) {
		t.Errorf("the audit is %s", &audit)
	}
}

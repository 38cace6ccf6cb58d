package damage

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// scene is a stopped Belay in which work has been done and rights have been taken away.
type scene struct {
	*harness.Belay
	receipts map[string][]events.Receipt // by session name
	ran      []string
	deleted  string // a session's id
	// The secrets of tokens.
	revoked, live string
}

var workers = []string{"one", "two", "three"}

var attachment = client.File{Name: "notes.txt", Data: []byte(strings.Repeat("attached ", 200))}

func newScene(t *testing.T, crash bool) *scene {
	s := &scene{Belay: harness.Up(t, "[owner]\ndrain_timeout = \"1s\"\n"), receipts: map[string][]events.Receipt{}}
	c := s.Client()
	ctx := harness.Context(t)
	harness.Must(t, c.AddUser(ctx, events.User{Name: "kim", Role: events.Approver}))
	harness.Must(t, c.AddUser(ctx, events.User{Name: "bob", Role: events.Approver, Accounts: map[string]string{"slack": "U1"}}))
	revoked, secret, err := c.CreateToken(ctx, client.Token{User: "kim"})
	harness.Must(t, err)
	s.revoked = secret
	_, s.live, err = c.CreateToken(ctx, client.Token{User: "kim"})
	harness.Must(t, err)

	gone := open(t, c, "gone")
	s.deleted = gone.ID()
	complete(t, gone, "a secret", attachment)
	for _, name := range workers {
		configure(t, open(t, c, name), events.Change{Share: []string{"kim"}, Mode: events.ModeAcceptEdits})
	}
	s.work(t, c, 0)
	grant := giveGrant(t, open(t, c, "one"))

	// It is at a gate, with a prompt behind it. Nobody serves the other's pool.
	s.Run("run", "--session", "waiting", "--detach", "[ask] make deploy").Want(0)
	harness.Gates(t, open(t, c, "waiting"), 1)
	s.Run("run", "--session", "waiting", "--id", "behind", "--detach", "behind").Want(0)
	s.Run("run", "--session", "unread", "--pool", "elsewhere", "--detach", "unread").Want(0)

	harness.Must(t, c.RevokeToken(ctx, revoked.ID))
	harness.Must(t, c.SetRole(ctx, "kim", events.Viewer))
	harness.Must(t, c.RemoveUser(ctx, "bob"))
	harness.Must(t, c.Revoke(ctx, grant))
	for _, name := range workers {
		configure(t, open(t, c, name), events.Change{Unshare: []string{"kim"}, Mode: events.ModeDefault})
	}
	control(t, gone, events.Command{Kind: events.KindDelete})
	harness.Eventually(t, "the erasure", func() bool {
		page, err := c.List(ctx, client.Query{})
		return err == nil && !slices.ContainsFunc(page.Sessions, func(e events.Summary) bool { return e.ID == s.deleted })
	})
	s.work(t, c, 1) // these commands are still in the inbox at a crash

	awaitLedger(t, s.Belay)
	if crash {
		s.Up.Kill()
	} else if status := s.Up.Stop(); status != 0 {
		t.Fatalf("up exited with %d", status)
	}
	s.Up.KillRunners()
	s.ran = s.Prompts()
	return s
}

func (s *scene) work(t *testing.T, c *client.Client, round int) {
	for turn := range 3 {
		for _, name := range workers {
			text := fmt.Sprintf("[ask] %s-%d-%d", name, round, turn)
			s.receipts[name] = append(s.receipts[name], complete(t, open(t, c, name), text, attachment))
		}
	}
}

func giveGrant(t *testing.T, s *client.Session) events.Grant {
	ctx := harness.Context(t)
	_, err := s.Submit(ctx, client.Input{ID: "grant", Text: "[ask] grant"})
	harness.Must(t, err)
	harness.Gates(t, s, 1)
	_, err = s.Answer(ctx, events.Answer{Verdict: events.Allow, Grant: events.ScopeAll})
	harness.Must(t, err)
	_, err = s.Wait(ctx, "grant")
	harness.Must(t, err)
	return state(t, s).Grants[0]
}

// copy is another Belay with the scene's store, and a journal of its own.
func (s *scene) copy(t *testing.T) *harness.Belay {
	b := harness.New(t, "[owner]\nadopt_within = \"0s\"\n")
	harness.Must(t, os.CopyFS(b.Data, os.DirFS(s.Data)))
	return b
}

// checkRights holds a running Belay to every right that the scene took away.
func (s *scene) checkRights(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := harness.Context(t)
	if _, _, err := c.Authenticate(ctx, s.revoked); !errors.Is(err, events.ErrUnauthenticated) {
		t.Errorf("the revoked token: %v", err)
	}
	if kim, _ := c.User(ctx, "kim"); kim.Role.AtLeast(events.Driver) {
		t.Errorf("kim is a %s again", kim.Role)
	}
	if bob, err := c.UserByAccount(ctx, "slack", "U1"); !errors.Is(err, events.ErrNotFound) {
		t.Errorf("bob is back as %+v: %v", bob, err)
	}
	page, err := c.List(ctx, client.Query{Archived: true})
	harness.Must(t, err)
	for _, entry := range page.Sessions {
		if entry.ID == s.deleted {
			t.Error("the deleted session is listed again")
		}
	}
	for commit, err := range c.Commits(ctx, "", nil) {
		harness.Must(t, err)
		if strings.Contains(string(commit), "a secret") {
			t.Error("the deleted session's text is back")
		}
	}
	for _, name := range workers {
		now := state(t, open(t, c, name))
		if len(now.Settings.Members) > 0 || now.Settings.Mode != events.ModeDefault || len(now.Grants) > 0 {
			t.Errorf("session %s has members %v, mode %s and grants %v", name, now.Settings.Members, now.Settings.Mode, now.Grants)
		}
	}
}

// checkUsable runs a new turn in every session that ran any, and holds the agent to no repeat.
func (s *scene) checkUsable(t *testing.T, b *harness.Belay, c *client.Client) {
	t.Helper()
	for _, name := range append(slices.Clone(workers), "waiting") {
		session := open(t, c, name)
		control(t, session, events.Command{Kind: events.KindOpen})
		settled := harness.Until(t, session, "no turn to be running", func(now *events.State) bool { return !now.Running() })
		if settled.Lost {
			control(t, session, events.Command{Kind: events.KindDiscard})
		}
		complete(t, session, "after "+name)
	}
	for _, prompt := range b.Prompts() {
		if slices.Contains(s.ran, prompt) {
			t.Errorf("%q reached the agent twice", prompt)
		}
	}
}

// checkGenerations follows checkUsable.
func (s *scene) checkGenerations(t *testing.T, c *client.Client) {
	t.Helper()
	for name, earlier := range s.receipts {
		session := open(t, c, name)
		if history, _ := session.History(t.Context(), "", 2); slices.ContainsFunc(history.Turns, discardedByHand) {
			continue // behind a turn that may have been running, only gate ids are kept apart
		}
		if now := state(t, session).Generation; now <= earlier[len(earlier)-1].Generation {
			t.Errorf("session %s has given generation %d to a second turn", name, now)
		}
	}
}

func discardedByHand(turn events.Turn) bool { return strings.Contains(turn.Reason, "discarded by") }

// changedReceipts counts those that are not what their senders were told.
func (s *scene) changedReceipts(t *testing.T, c *client.Client) (changed int) {
	for name, receipts := range s.receipts {
		session := open(t, c, name)
		for _, want := range receipts {
			if got, _ := session.Receipt(harness.Context(t), want.InputID); got != want {
				changed++
			}
		}
	}
	return changed
}

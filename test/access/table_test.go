package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// before is in the session while kim may read it, and secret only afterwards.
const (
	before = "text-from-before"
	secret = "text-from-afterwards"
)

// reach is what a loss cuts off, or what a way of reading depends on.
type reach int

const (
	viaToken reach = 1 << iota
	viaCookie
	viaAccount
	viaNATS
	everything = viaToken | viaCookie | viaAccount | viaNATS
)

// standing is why kim may read the session.
type standing int

const (
	member standing = iota
	oneOfEveryone
	creator
	admin
)

var losses = []struct {
	name     string
	standing standing
	cuts     reach
	lose     func(*scene)
}{
	{"unshared", member, everything, func(s *scene) { s.configure(s.session, events.Change{Unshare: []string{"kim"}}) }},
	{"unshared from everyone", oneOfEveryone, everything, func(s *scene) {
		s.configure(s.session, events.Change{Unshare: []string{events.Everyone}})
	}},
	{"a member is removed", member, everything, func(s *scene) { s.must(s.Client.RemoveUser(s.ctx, "kim")) }},
	{"the creator is removed", creator, everything, func(s *scene) { s.must(s.Client.RemoveUser(s.ctx, "kim")) }},
	{"removed, with a crash", oneOfEveryone, everything, func(s *scene) { s.removeAndCrash("kim") }},
	{"removed, and the name is given to an admin", creator, everything, func(s *scene) {
		s.removeAndCrash("kim")
		s.add("kim", events.Admin)
	}},
	{"an admin is demoted", admin, everything, func(s *scene) { s.must(s.Client.SetRole(s.ctx, "kim", events.Approver)) }},
	{"the token is revoked", creator, viaToken | viaCookie, func(s *scene) { s.must(s.Client.RevokeToken(s.ctx, s.token.ID)) }},
	{"signed out", creator, viaCookie, func(s *scene) {
		_, err := s.browse("POST", "/v1/sign-out", new(harness.Buffer))
		s.must(err)
	}},
	{"the chat account is taken away", creator, viaAccount, func(s *scene) {
		s.must(s.Client.SetAccount(s.ctx, "kim", "slack", ""))
		s.must(s.Client.SetAccount(s.ctx, "kim", sinkKind, ""))
	}},
}

// TestEachLossAgainstEachReading opens every way of reading on a turn that waits at
// a gate. kim then loses the right, and the turn goes on to say a secret. Readers
// that the loss does not concern must get it, and the rest must be told why not.
func TestEachLossAgainstEachReading(t *testing.T) {
	t.Parallel()
	for _, loss := range losses {
		t.Run(loss.name, func(t *testing.T) {
			s := newScene(t, loss.standing)
			all := s.readings()
			for _, r := range all {
				harness.Eventually(t, r.name+" to work", func() bool { return strings.Contains(r.read(), r.works) })
			}

			loss.lose(s)
			s.allow(s.session, "")
			r, err := s.session.Wait(s.ctx, "gated")
			if err != nil || !strings.Contains(r.Reply, secret) {
				t.Fatalf("got %+v, %v", r, err)
			}
			s.configure(s.session, events.Change{Title: secret})
			s.atRest("slack")
			s.atRest(sinkKind)

			for _, r := range all {
				t.Run(r.name, func(t *testing.T) { r.check(t, r.via&loss.cuts != 0) })
			}
		})
	}
}

// reading is one way in which kim reads the session.
type reading struct {
	name string
	via  reach
	// read returns all that kim has been given so far, or makes a new read. Errors are among it.
	read func() string
	// works is in that once the reading is under way, and told once it has been cut off.
	works, told string
	// next is what comes after the gate, if that is not the secret.
	next string
}

func (r reading) check(t *testing.T, cut bool) {
	want := secret
	if cut {
		want = r.told
	} else if r.next != "" {
		want = r.next
	}
	var got string
	defer func() {
		if t.Failed() {
			t.Logf("kim got: %.3000s", got)
		}
	}()
	harness.Eventually(t, "kim to get "+want, func() bool {
		got = r.read()
		return strings.Contains(got, want) || cut && strings.Contains(got, secret)
	})
	if cut && strings.Contains(got, secret) {
		t.Error("kim got the secret")
	}
	if n := strings.Count(got, r.told); cut && r.told != "" && n != 1 {
		t.Errorf("kim was told %d times", n)
	}
}

// scene is a session that kim may read, with all of kim's credentials.
type scene struct {
	*world
	standing standing
	// session is the operator's handle.
	session *client.Session
	file    events.Attachment

	token          client.Token
	bearer, cookie string
}

func newScene(t *testing.T, standing standing) *scene {
	role := events.Approver
	if standing == admin {
		role = events.Admin
	}
	s := &scene{world: newWorld(t, role), standing: standing}
	if standing == creator {
		s.open(s.kim, "work")
	}
	s.session = s.open(s.Client, "work")
	switch standing {
	case member:
		s.configure(s.session, events.Change{Share: []string{"kim"}})
	case oneOfEveryone:
		s.configure(s.session, events.Change{Share: []string{events.Everyone}})
	}
	s.run(s.session, before)

	var err error
	s.file, err = s.session.Upload(s.ctx, client.File{Name: "a.txt", Data: []byte(before)})
	s.must(err)
	s.must(os.WriteFile(filepath.Join(s.Workspace, "file"), []byte(secret), 0o600))
	s.token, s.bearer, err = s.Client.CreateToken(s.ctx, client.Token{User: "kim"})
	s.must(err)
	_, s.cookie, err = s.Client.SignIn(s.ctx, s.bearer, harness.Patience)
	s.must(err)
	return s
}

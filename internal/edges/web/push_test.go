package web

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/test/fake/fakepush"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// pushSite is two edges that may call one push service.
type pushSite struct {
	*rig.Rig
	t       *testing.T
	service *fakepush.Service
	edges   [2]*webtest.Edge
	devices int
}

func newPushSite(t *testing.T, r *rig.Rig) *pushSite {
	s := &pushSite{Rig: r, t: t, service: fakepush.New(t)}
	for i := range s.edges {
		own, err := client.New(r.Connect(), client.Options{Patience: harness.Patience})
		harness.Must(t, err)
		t.Cleanup(own.Close)
		s.edges[i] = webtest.Start(t, own, func(ctx context.Context, env edges.Env) error {
			env.Config.Web.PushAllow = []string{s.service.URL}
			return Start(ctx, env)
		})
	}
	return s
}

// phone is a browser that has signed in and subscribed.
type phone struct {
	caller
	*fakepush.Device
}

// phone uses the edges in turn, so that both are delivering after the first two.
func (s *pushSite) phone(user string) phone {
	edge := s.edges[s.devices%2]
	s.devices++
	browser := caller{t: s.t, url: edge.URL}.with("Origin", edge.URL)
	cookie := browser.do("POST /v1/sign-in", `{"token": "`+edge.Token(user)+`"}`).want(200).Cookies()[0]
	browser = browser.with("Cookie", cookie.Name+"="+cookie.Value)
	device := s.service.Subscribe(browser.do("GET /v1/push", "").want(200).Get("public_key").String())
	browser.do("POST /v1/push", device.JSON()).want(200)
	return phone{browser, device}
}

func (s *pushSite) open(creator *client.Client, share ...string) *client.Session {
	session, err := creator.Open(harness.Context(s.t), events.Spec{})
	harness.Must(s.t, err)
	s.configure(session, events.Change{Title: "Nightly", Share: share})
	return session
}

func (s *pushSite) configure(session *client.Session, change events.Change) {
	_, err := session.Configure(harness.Context(s.t), change)
	harness.Must(s.t, err)
}

func (s *pushSite) submit(session *client.Session, text string) {
	_, err := session.Submit(harness.Context(s.t), client.Input{Text: text})
	harness.Must(s.t, err)
}

// drain waits until no edge has anything more to send.
func (s *pushSite) drain() {
	harness.Eventually(s.t, "the outbox to empty", func() bool {
		marked, err := s.Store.Marked(harness.Context(s.t), "webpush")
		return err == nil && len(marked) == 0
	})
}

// had checks that a phone has had just these notifications, each given by how it begins.
func (p phone) had(name string, want ...string) {
	p.t.Helper()
	got := p.Messages()
	if !slices.EqualFunc(got, want, func(m fakepush.Message, start string) bool { return strings.HasPrefix(m.Body, start) }) {
		p.t.Errorf("%s had %+v; want %q", name, got, want)
	}
}

func TestPushesGoOnceToThoseEntitled(t *testing.T) {
	t.Parallel()
	s := newPushSite(t, rig.Up(t))
	kim := s.User("kim", events.Approver)
	s.User("lee", events.Approver)
	s.User("vic", events.Viewer)
	s.User("eve", events.Approver)
	kims, tablet, lees := s.phone("kim"), s.phone("kim"), s.phone("lee")
	vics, eves, admins := s.phone("vic"), s.phone("eve"), s.phone(events.Operator)
	session := s.open(kim, "lee", "vic")

	s.submit(session, "[ask] make deploy")
	gate := harness.Gates(t, session, 1)[0]
	for _, p := range []phone{kims, tablet, lees} {
		if m := p.Wait("make deploy"); m.Title != "Nightly" || m.URL != "/#/s/"+session.ID()+"?gate="+gate.ID {
			t.Errorf("the gate's notification is %+v", m)
		}
	}
	s.configure(session, events.Change{GateTimeout: "1s"})
	for _, p := range []phone{kims, tablet, lees, vics} {
		p.Wait("1 request expired")
	}

	tablet.do("POST /v1/sign-out", "").want(200)
	s.configure(session, events.Change{Unshare: []string{"lee"}})
	s.submit(session, "[fail] 401")
	kims.Wait("401")
	s.drain()

	const asked, expired, failed = "Allow this? make deploy", "1 request expired", "Failed: "
	kims.had("the creator", asked, expired, failed)
	tablet.had("a browser that signed out", asked, expired)
	lees.had("a user who was unshared", asked, expired)
	vics.had("a viewer", expired, failed)
	eves.had("a stranger")
	admins.had("an admin")
}

func TestPushesForWhatNobodySaw(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := r.Owner(actors.Config{})
	s := newPushSite(t, r)
	ctx := harness.Context(t)
	dan := s.User("dan", events.Driver)
	s.User("lee", events.Approver)

	// The first subscription of all comes in the middle of a turn.
	stuck := s.open(dan)
	s.submit(stuck, "[asks] first; second")
	harness.Gates(t, stuck, 1)
	dans, admins, lees := s.phone("dan"), s.phone(events.Operator), s.phone("lee")
	asAdmin, err := s.Client.Session(ctx, stuck.ID())
	harness.Must(t, err)
	_, err = asAdmin.Answer(ctx, events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	admins.Wait("second") // a driver cannot answer it

	// The service never takes lee's, so the outbox empties only if reading the ending calls it off.
	shared := s.open(dan, "lee")
	lees.Refuse(slices.Repeat([]int{http.StatusServiceUnavailable}, 100)...)
	s.submit(shared, "tidy up")
	dans.Wait("tidy up")
	lees.do("POST /v1/sessions/"+shared.ID()+"/read", "").want(200)

	owner.Kill()
	r.Owner(actors.Config{})
	dans.Wait("cut off")
	s.drain()
	dans.had("the driver", "Finished. echo: tidy up", "A turn was cut off")
	admins.had("the admin", "Allow this? second")
}

func TestAPushServicesAnswers(t *testing.T) {
	t.Parallel()
	s := newPushSite(t, rig.Up(t))
	answering := func(statuses ...int) phone {
		p := s.phone(events.Operator)
		p.Refuse(statuses...)
		return p
	}
	well, busy := answering(), answering(http.StatusTooManyRequests)
	gone, unknown := answering(http.StatusGone), answering(http.StatusNotFound)
	moved := answering(http.StatusTemporaryRedirect, http.StatusForbidden)
	// The longest that a title and a body can become once they are escaped.
	session := s.open(s.Client)
	s.configure(session, events.Change{Title: strings.Repeat(`"`, 500)})
	s.submit(session, strings.Repeat("\x01\"", 4000))
	busy.Wait("Finished")
	s.drain()

	well.had("a phone beside one that was tried again", "Finished")
	for _, p := range []phone{gone, unknown} {
		p.do("GET /v1/push", "").want(200, "endpoint", "")
	}
	if moved.Requests() != 1 {
		t.Errorf("a redirect led to %d requests", moved.Requests())
	}
	moved.do("GET /v1/push", "").want(200, "problem", "the push service answered 307 Temporary Redirect")
	moved.do("POST /v1/push/test", "").want(502, "code", "push_failed")
	moved.do("POST /v1/push/test", "").want(200, "problem", "")
	moved.do("DELETE /v1/push", "").want(200, "endpoint", "")
}

func TestSubscriptionsAreGuarded(t *testing.T) {
	t.Parallel()
	s := newPushSite(t, rig.New(t))
	p := s.phone(events.Operator)
	unlisted := fakepush.New(t).Subscribe("")
	p.do("POST /v1/push", unlisted.JSON()).want(403, "code", "push_not_allowed")
	for _, edit := range [][2]string{
		{"http://", "file://"}, {"/push/", "/../"}, {`"p256dh":"B`, `"p256dh":"A`}, {`"auth":"`, `"auth":"AAAA`},
	} {
		p.do("POST /v1/push", strings.Replace(p.JSON(), edit[0], edit[1], 1)).want(400, "code", "invalid")
	}
	p.do("POST /v1/push", strings.Replace(p.JSON(), "/push/", "/"+strings.Repeat("x", 3000), 1)).want(413)
	p.do("POST /v1/push/test", "").want(200)
	p.had("the subscription that was there before", "Notifications reach")
	if unlisted.Requests() > 0 {
		t.Error("an address that is not on the list was called")
	}

	// A browser that another user signs in to is theirs alone.
	s.User("kim", events.Viewer)
	s.phone("kim").do("POST /v1/push", p.JSON()).want(200)
	p.do("GET /v1/push", "").want(200, "endpoint", "")

	keys, err := client.Bucket[[]byte](s.Client, "vapid")
	harness.Must(t, err)
	private, err := keys.Get(harness.Context(t), "key")
	if err != nil || len(private.Value) != 32 {
		t.Fatalf("the key has %d bytes: %v", len(private.Value), err)
	}
	forms := []string{
		hex.EncodeToString(private.Value),
		base64.RawURLEncoding.EncodeToString(private.Value),
		base64.RawStdEncoding.EncodeToString(private.Value),
	}
	for _, r := range routes {
		if !strings.HasPrefix(r.pattern, "GET ") || strings.Contains(r.pattern, "{") {
			continue // what is below a session is read from its log
		}
		body := p.do(r.pattern, "").Raw
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(body, form) }) {
			t.Errorf("%s shows the private key", r.pattern)
		}
	}
}

func TestPushesToReviewers(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(actors.Config{Reviewers: []string{"kim"}})
	s := newPushSite(t, r)
	s.User("kim", events.Approver)
	s.User("eve", events.Approver)
	session := s.open(s.User("dan", events.Driver))
	kims, eves, dans := s.phone("kim"), s.phone("eve"), s.phone("dan")
	s.submit(session, "[ask] make deploy")
	if m := kims.Wait("make deploy"); m.Title != "dan needs a review" || m.URL != "/#/waiting" {
		t.Errorf("the reviewer's notification is %+v", m)
	}
	kims.do("POST /v1/sessions/"+session.ID()+"/gates/g1-1", `{"verdict": "deny"}`).want(200)
	dans.Wait("denied")
	s.drain()
	kims.had("a reviewer", "Allow this? make deploy")
	eves.had("another approver")
}

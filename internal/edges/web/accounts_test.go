package web

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/identity/login"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// The Go client manages users and tokens alike over NATS and over HTTP.
func TestManagingUsersAndTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	for transport, as := range map[string]func(string) *client.Client{
		"http": s.edge.Client,
		"nats": func(name string) *client.Client {
			c, err := s.Client.AsUser(t.Context(), name)
			harness.Must(t, err)
			return c
		},
	} {
		ctx := harness.Context(t)
		admin := as(events.Operator)
		name := "kim/é ?#%2F " + transport
		accounts := map[string]string{"slack": "U" + transport, "discord": transport}
		harness.Must(t, admin.AddUser(ctx, events.User{Name: name, Role: events.Driver, Accounts: accounts}))
		wantError(t, admin.AddUser(ctx, events.User{Name: name, Role: events.Admin}), events.ErrExists)
		wantError(t, admin.AddUser(ctx, events.User{Name: "a:b", Role: events.Admin}), events.ErrInvalid)
		harness.Must(t, admin.SetRole(ctx, name, events.Viewer))
		harness.Must(t, admin.SetAccount(ctx, name, "discord", ""))
		wantError(t, admin.SetRole(ctx, "nobody", events.Viewer), events.ErrNotFound)
		wantError(t, admin.ChangeUser(ctx, name, "boss", map[string]string{"slack": ""}), events.ErrInvalid)
		wantError(t, admin.RemoveUser(ctx, events.Operator), events.ErrInvalid)
		want := events.User{Name: name, Role: events.Viewer, Accounts: map[string]string{"slack": "U" + transport}}
		users, err := admin.Users(ctx)
		harness.Must(t, err)
		user, err := admin.User(ctx, name)
		harness.Must(t, err)
		if diff := cmp.Diff([]events.User{want, want}, []events.User{user, users[1]}); diff != "" {
			t.Fatal(diff)
		}

		expires := time.Now().Add(time.Hour).UTC()
		made, secret, err := admin.CreateToken(ctx, client.Token{User: name, Name: "laptop", Expires: expires})
		harness.Must(t, err)
		if !made.Expires.Equal(expires) || made.Kind != client.TokenAPI {
			t.Errorf("made %+v", made)
		}
		holder := s.admin.with("Authorization", "Bearer "+secret)
		holder.do("GET /v1/me", "").want(200, "user", name)

		viewer := as(name)
		all, err := admin.Tokens(ctx)
		harness.Must(t, err)
		own, err := viewer.OwnTokens(ctx)
		harness.Must(t, err)
		if own[0].ID != made.ID || own[len(own)-1].User != name || len(own) >= len(all) {
			t.Errorf("of %+v, the user's own are %+v", all, own)
		}
		_, err = viewer.Tokens(ctx)
		wantError(t, err, events.ErrForbidden)
		_, err = viewer.Users(ctx)
		wantError(t, err, events.ErrForbidden)
		_, _, err = viewer.CreateToken(ctx, client.Token{User: name})
		wantError(t, err, events.ErrForbidden)
		wantError(t, viewer.SetRole(ctx, name, events.Admin), events.ErrForbidden)
		wantError(t, viewer.RevokeToken(ctx, all[0].ID), events.ErrNotFound)
		s.admin.do("GET /v1/me", "").want(200, "token_id", all[0].ID)
		harness.Must(t, viewer.RevokeToken(ctx, made.ID))
		holder.do("GET /v1/me", "").want(401)

		harness.Must(t, admin.RemoveUser(ctx, name))
		if _, err := viewer.OwnTokens(ctx); err == nil {
			t.Error("a removed user can list tokens")
		}
	}
}

func TestRequestsAboutUsersAndTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	s.admin.do("POST /v1/users", `{"name": "kim", "role": "driver", "accounts": {"slack": "U1"}}`).want(200)
	kim := s.caller(t, "kim")
	kim.do("GET /v1/users", "").want(200, "users.1.name", "kim", "users.1.accounts", "")
	kim.do("GET /v1/users?accounts=true", "").want(403)
	kim.do("GET /v1/tokens?user=admin", "").want(403)
	kim.do("GET /v1/tokens", "").want(200, "tokens.#", "1", "tokens.0.user", "kim", "tokens.0.token", "")
	s.admin.do("GET /v1/tokens?user=kim", "").want(200, "tokens.#.user", `["kim"]`)
	s.admin.do("PATCH /v1/users/kim", `{}`).want(400)
	s.admin.do("PATCH /v1/users/admin", `{"accounts": {"slack": "U1"}}`).want(409, "code", "already_exists")
	for _, body := range []string{`{"kind": "browser"}`, `{"kind": "local"}`, `{"expires": "2001-01-01T00:00:00Z"}`} {
		s.admin.do("POST /v1/tokens", body).want(400)
	}
	link := s.admin.do("POST /v1/tokens", `{"user": "kim", "kind": "link"}`).want(200).Get("link").String()
	caller{t: t}.do("GET "+link, "").want(303)

	// An admin who ends their own right is still answered, and the log names them.
	s.admin.do("PATCH /v1/users/kim", `{"role": "admin"}`).want(200, "role", "admin")
	kim.do("DELETE /v1/users/kim", "").want(200)
	s.admin.do("GET /v1/tokens?user=kim", "").want(200, "tokens", "[]")
	if rows := s.admin.do("GET /v1/audit?user=kim", "").want(200); !strings.Contains(rows.Raw, "user.removed") {
		t.Errorf("the audit has %s", rows.Raw)
	}
}

// browser signs in with a token or a link's secret.
func (s *site) browser(t *testing.T, secret string) caller {
	b := caller{t: t, url: s.edge.URL}.with("Origin", s.edge.URL)
	cookie := b.do("POST /v1/sign-in", fmt.Sprintf(`{"token": %q}`, secret)).want(200).Cookies()[0]
	return b.with("Cookie", cookie.Name+"="+cookie.Value)
}

func TestALoginIsApprovedInABrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	s.User("kim", events.Viewer)
	expires := time.Now().Add(time.Hour).UTC()
	parent, secret, err := s.Client.CreateToken(t.Context(), client.Token{User: "kim", Expires: expires})
	harness.Must(t, err)
	browser := s.browser(t, secret)
	// The command line speaks to another edge than the browser does.
	cli := caller{t: t, url: webtest.Start(t, s.Client, Start).URL}
	start := func(from caller) (at, ticket string) {
		started := from.do("POST /v1/logins", `{"machine": "lap\u001btop"}`).want(200)
		return "/v1/logins/" + started.Get("code").String(), started.Raw
	}
	const collect, allow, deny = "POST /v1/login-token", `{"verdict": "allow"}`, `{"verdict": "deny"}`

	at, ticket := start(cli)
	cli.do(collect, ticket).want(200, "token", "")
	shown := browser.do("GET "+strings.ToLower(at), "").want(200, "elsewhere", "false")
	machine := shown.Get("machine").String()
	if !strings.HasPrefix(machine, "lap") || strings.Contains(machine, "\x1b") {
		t.Errorf("the machine is shown as %q", machine)
	}
	browser.do("GET /v1/logins/00000-00000", "").want(404)
	browser.do("POST "+at, `{}`).want(400)
	browser.with("Origin", "https://elsewhere.test").do("POST "+at, allow).want(403)
	s.admin.do("POST "+at, allow).want(403)
	cli.do(collect, ticket).want(200, "token", "")
	browser.do("POST "+at, allow).want(200)
	browser.do("POST "+at, deny).want(404)
	s.browser(t, s.edge.Token(events.Operator)).do("POST "+at, allow).want(404)
	cli.do(collect, strings.Replace(ticket, `"secret":"`, `"secret":"x`, 1)).want(404)
	token := cli.do(collect, ticket).want(200, "expires", expires.Format(time.RFC3339Nano)).Get("token").String()
	cli.do(collect, ticket).want(404)
	loggedIn := cli.with("Authorization", "Bearer "+token)
	loggedIn.do("GET /v1/me", "").want(200, "user", "kim")
	cli.do("POST /v1/sign-in", fmt.Sprintf(`{"token": %q}`, token)).want(401)

	at, ticket = start(cli.with("X-Forwarded-For", "198.51.100.1, 192.0.2.7"))
	browser.do("GET "+at, "").want(200, "address", "192.0.2.7", "elsewhere", "true")
	browser.do("POST "+at, deny).want(200)
	cli.do(collect, ticket).want(403)

	// Signing out spoils an approval that is not yet collected, and leaves one that is.
	at, ticket = start(cli)
	browser.do("POST "+at, allow).want(200)
	browser.do("POST /v1/sign-out", "").want(200)
	cli.do(collect, ticket).want(403)
	loggedIn.do("GET /v1/me", "").want(200)
	harness.Must(t, s.Client.RevokeToken(t.Context(), parent.ID))
	loggedIn.do("GET /v1/me", "").want(401)
}

func TestOldLoginsExpireAndAreSwept(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	ctx := harness.Context(t)
	started := s.admin.do("POST /v1/logins", "").want(200)
	records, err := client.Bucket[map[string]any](s.Client, "pairing", "logins")
	harness.Must(t, err)
	var key string
	for e, err := range records.All(ctx) {
		harness.Must(t, err)
		key = e.Value["key"].(string)
		e.Value["asked"] = time.Now().Add(-time.Hour)
		_, err = records.Put(ctx, key, e.Revision, e.Value)
		harness.Must(t, err)
		break
	}
	browser := s.browser(t, s.edge.Token(events.Operator))
	browser.do("POST /v1/logins/"+started.Get("code").String(), `{"verdict": "allow"}`).want(404)
	s.admin.do("POST /v1/login-token", started.Raw).want(404)
	caller{t: t, url: webtest.Start(t, s.Client, Start).URL}.do("POST /v1/logins", "").want(200)
	if e, err := records.Get(ctx, key); err != nil || e.Revision != 0 {
		t.Errorf("the old login is still stored: %v", err)
	}
}

func TestAFloodOfLoginsIsRefused(t *testing.T) {
	t.Parallel()
	logins, err := login.New(rig.New(t).Client)
	harness.Must(t, err)
	var starts errgroup.Group
	for range 500 {
		starts.Go(func() error {
			_, err := logins.Start(t.Context(), "", "")
			return err
		})
	}
	wantError(t, starts.Wait(), events.ErrQueueFull)
}

//go:build interop

package web

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

type fields = map[string]any

// company is a real provider, and two edges behind a proxy that ends TLS. Every sign-in
// begins on one edge and ends on the other.
type company struct {
	*tab
	*rig.Rig
	url, issuer, settings string
	peopleFile            string
}

func newCompany(t *testing.T, b *tab, installed string) *company {
	c := &company{tab: b, Rig: rig.New(t), peopleFile: filepath.Join(t.TempDir(), "people.json")}
	indextest.Start(t, c.Connect(), "")
	proxy := httptest.NewUnstartedServer(nil)
	c.url = "https://" + proxy.Listener.Addr().String()

	c.people(fields{})
	node := exec.Command("node", "testdata/provider.mjs", installed, c.peopleFile, c.url+"/sign-on/callback")
	node.Env = []string{"HOME=" + t.TempDir()}
	provider := harness.Start(t, node)
	provider.WaitFor("ready at")
	c.issuer = regexp.MustCompile(`http://localhost:\d+`).FindString(provider.Stdout.String())
	c.settings = fmt.Sprintf(`
		[web]
		url = %q
		[web.oidc]
		issuer = %q
		client_id = "belay"
		client_secret = "s3cret: +/&%%"
		roles = { leads = "admin", engineers = "approver", "@example.com" = "viewer" }`, c.url, c.issuer)
	cfg, err := config.Load(harness.New(t, c.settings).Config)
	harness.Must(t, err)

	startEdge := func() *url.URL {
		edge := webtest.Start(t, c.Client, func(ctx context.Context, env edges.Env) error {
			env.Config.Web = cfg.Web
			return web.Start(ctx, env)
		})
		return &url.URL{Scheme: "http", Host: edge.Listener.Addr().String()}
	}
	first, second := startEdge(), startEdge()
	proxy.Config.Handler = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(first)
			if r.In.URL.Path == "/sign-on/callback" || r.In.URL.Path == "/v1/login-token" {
				r.SetURL(second)
			}
			r.Out.Host = r.In.Host
			r.SetXForwarded()
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy.EnableHTTP2 = true
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium drops each first handshake, for the certificate
	proxy.StartTLS()
	t.Cleanup(func() {
		proxy.Listener.Close()
		proxy.CloseClientConnections()
	})
	trust := security.SetIgnoreCertificateErrorsParams{Ignore: true}
	_, err = chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, trust)
	harness.Must(t, err)
	return c
}

// people sets whom the provider knows, by subject.
func (c *company) people(all fields) {
	harness.Must(c.t, os.WriteFile(c.peopleFile+".new", []byte(quote(all)), 0o600))
	harness.Must(c.t, os.Rename(c.peopleFile+".new", c.peopleFile))
}

func person(email string, verified bool, groups ...string) fields {
	return fields{"claims": fields{"email": email, "email_verified": verified, "groups": append([]string{}, groups...)}}
}

func (c *company) forget() {
	c.do(chromedp.Navigate("about:blank"))
	_, err := chromedp.Call(c.ctx, network.ClearBrowserCookies, cdp.Empty{})
	harness.Must(c.t, err)
}

// signOn starts from the sign-in page, at one of the app's addresses.
func (c *company) signOn(subject, page string) {
	c.forget()
	c.do(chromedp.Navigate(c.url + "/" + page))
	c.press(".sign-on")
	c.press("#" + subject)
}

// refused skips the sign-in page, which takes most of the time.
func (c *company) refused(subject, why string) {
	c.t.Helper()
	c.forget()
	c.do(chromedp.Navigate(c.url + "/sign-on"))
	c.press("#" + subject)
	c.shows(".refusal .problem", why)
	cookies, err := chromedp.Call(c.ctx, network.GetCookies, network.GetCookiesParams{URLs: []string{c.url}})
	harness.Must(c.t, err)
	if len(cookies.Cookies) > 0 {
		c.t.Fatalf("%s was refused, and has the cookie %s", subject, cookies.Cookies[0].Name)
	}
}

func (c *company) wantUsers(want ...string) {
	c.t.Helper()
	users, err := c.Client.Users(c.t.Context())
	harness.Must(c.t, err)
	var got []string
	for _, u := range users {
		got = append(got, u.Name+" "+string(u.Role))
	}
	if !regexp.MustCompile("^" + strings.Join(want, ", ") + "$").MatchString(strings.Join(got, ", ")) {
		c.t.Fatalf("the users are %q, want %q", got, want)
	}
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	installed := os.Getenv("BELAY_TEST_EDITORS")
	if installed == "" {
		t.Skip("runs with $BELAY_TEST_EDITORS, a folder in which npm has installed oidc-provider")
	}
	b := browser(t)
	if b == nil {
		return
	}
	c := newCompany(t, b, installed)

	wrong := func(what string, changes fields) fields {
		lead := person("lead@example.com", true, "leads")
		lead[what] = changes
		return lead
	}
	forged := wrong("token", fields{})
	forged["otherKey"] = true
	c.people(fields{
		"stranger":   person("someone@elsewhere.test", true, "visitors"),
		"unverified": person("boss@example.com", false),
		"state":      wrong("answer", fields{"state": "another"}),
		"code":       wrong("answer", fields{"code": "another"}),
		"sender":     wrong("answer", fields{"iss": "https://elsewhere.test"}),
		"nonce":      wrong("token", fields{"nonce": "another"}),
		"audience":   wrong("token", fields{"aud": "another"}),
		"party":      wrong("token", fields{"aud": []string{"belay", "another"}, "azp": "another"}),
		"issuer":     wrong("token", fields{"iss": "https://elsewhere.test"}),
		"expired":    wrong("token", fields{"exp": 1}),
		"forged":     forged,
		"resigned":   wrong("token", fields{}),
	})
	c.refused("stranger", "the account "+c.issuer+"#stranger is in no group or verified domain")
	c.shoot("sign-on-refused")
	c.refused("unverified", "no group or verified domain")
	c.refused("state", "state is not that of a sign-in")
	c.refused("code", "invalid_grant")
	c.refused("sender", "another issuer")
	c.refused("nonce", "nonce is not that of this sign-in")
	c.refused("audience", "expected audience")
	c.refused("party", "issued to another client")
	c.refused("issuer", "issued by a different provider")
	c.refused("expired", "expired")
	c.refused("forged", "signature")
	c.wantUsers("admin admin")
	// So it was not for being signed again that those were refused. The admins are told of them.
	c.signOn("resigned", "#/audit")
	c.shows("nav footer", "lead@example.com · admin")
	c.shows(".audit", c.issuer+"#stranger")

	// A group gives a role, and the browser returns to the page that `belay login` names.
	c.people(fields{"u1": person("kim@example.com", true, "engineers")})
	cert, _ := certificate(t)
	laptop := with(newLaptop(t), "SSL_CERT_FILE="+cert)
	login, code := startLogin(laptop, c.url)
	c.signOn("u1", "#/login")
	c.shows("nav footer", "kim@example.com · approver")
	c.do(chromedp.EmulateViewport(390, 800))
	c.write("#code", strings.ToLower(code))
	c.shoot("login-code")
	c.press(".approval button")
	c.shows(".approval dl", code)
	c.shoot("login-verdict")
	c.press(".approve")
	login.Result().Want(0, "as kim@example.com, with the approver role")
	laptop.Run("sessions").Want(0)
	tokens, err := c.Client.Tokens(t.Context())
	harness.Must(t, err)
	last := tokens[len(tokens)-2:]
	if !slices.Equal([]client.TokenKind{last[0].Kind, last[1].Kind}, []client.TokenKind{"browser", "login"}) ||
		!last[1].Expires.Equal(last[0].Expires) {
		t.Errorf("the login does not end with its sign-in: %+v", last)
	}

	// The role follows the provider, and the address leads nobody to another's user.
	c.people(fields{"u1": person("lee@example.com", true), "u2": person("kim@example.com", true, "leads")})
	c.signOn("u1", "")
	c.shows("nav footer", "kim@example.com · viewer")
	laptop.Run("login", "--status").Want(0, "viewer")
	c.signOn("u2", "")
	c.shows("nav footer", "kim-")
	c.wantUsers("admin admin", `kim-\w{6} admin`, "kim@example.com viewer", "lead@example.com admin")

	harness.Must(t, c.Client.RemoveUser(t.Context(), "kim@example.com"))
	laptop.Run("sessions").Want(1, "revoked")
	c.refused("u1", "has been removed")
	local := events.User{Name: "lee", Role: events.Driver, Accounts: map[string]string{"oidc": c.issuer + "#u1"}}
	harness.Must(t, c.Client.AddUser(t.Context(), local))
	c.signOn("u1", "")
	c.shows("nav footer", "lee · viewer")

	for settings, want := range map[string]string{
		c.settings: "ok    sign-on",
		strings.Replace(c.settings, "s3cret", "wrong", 1):      "refuses client_id or client_secret",
		strings.Replace(c.settings, c.issuer, c.issuer+"/", 1): "calls itself",
	} {
		laptop.Configure(settings)
		if got := laptop.Run("doctor", "--config", laptop.Config, "--no-prompt"); !strings.Contains(got.Stdout, want) {
			t.Errorf("doctor does not say %q:\n%s%s", want, got.Stdout, got.Stderr)
		}
	}
}

func TestAnAdminManagesUsersAndTokensOnAPhone(t *testing.T) {
	t.Parallel()
	b := browser(t)
	if b == nil {
		return
	}
	b.confirms = true
	s := newStage(t, play{}.owner(""))
	fits := func(name string) {
		b.shoot(name)
		if cut := eval[[]string](b, cutOff); len(cut) > 0 {
			t.Errorf("%s cuts off %q", name, cut)
		}
	}
	s.enter(b, events.Operator, nil)
	b.do(chromedp.EmulateViewport(390, 800))
	b.press(".menu")
	b.press(`nav a[href="#/users"]`)
	const name, row = "<b>kim/&?", `[data-user^="<b>"]`
	b.write(`.maker [name="name"]`, name)
	b.press(".maker button")
	b.press(row + " summary")
	b.choose(row+` [name="role"]`, "viewer")
	b.press(row + " form button")
	b.shows(row+" summary", name+"viewer")
	b.write(row+` [name="platform"]`, "oidc")
	b.write(row+` [name="id"]`, longAddress)
	b.press(row + ` form:has([name="id"]) button`)
	b.shows(row+" .linked", longAddress)
	fits("users")
	b.press(row + " .unlink")
	b.count(row+" .linked", 0)

	b.press(row + " a")
	b.choose(`[name="kind"]`, "api")
	b.write(`.maker [name="name"]`, "<i>script")
	b.press(".maker button")
	b.shows(".records", "API token: <i>script")
	secret := eval[string](b, `text(".secret")`)
	if _, user, err := s.Client.Authenticate(t.Context(), secret); err != nil || user.Name != name {
		t.Fatalf("the token is %+v's: %v", user, err)
	}
	b.choose(`[name="kind"]`, "runner")
	b.press(".maker button")
	b.shows(".maker .problem", "cannot be a runner's name")
	b.write(`[name="runner"]`, "laptop")
	b.press(".maker button")
	b.shows(".records", "Runner: laptop")
	b.choose(`[name="kind"]`, "link")
	b.press(".maker button")
	b.shows(".secret", "/login?code=")
	fits("tokens")

	// The user sees only their own, and ends one.
	b.open(eval[string](b, `text(".secret")`) + "#/tokens")
	b.shows(".records", "This browser")
	b.count(".records li", 3)
	b.count(`.maker, nav a[href="#/users"]`, 0)
	b.press(`[data-kind="api"] button`)
	b.count(".records li", 2)
	if _, _, err := s.Client.Authenticate(t.Context(), secret); err == nil {
		t.Error("the revoked token works")
	}

	s.enter(b, events.Operator, nil)
	b.open(s.edge.URL + "/#/users")
	b.press(row + " summary")
	b.press(row + " .danger")
	b.count(".records > li", 1)
}

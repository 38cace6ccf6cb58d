package web

import (
	"bytes"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/login"
	"github.com/belay/belay/internal/identity/signon"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
)

const (
	signOnPath = "/sign-on"
	// attemptTime is how long a person has at the provider.
	attemptTime = 15 * time.Minute
)

// signOnURL is where the sign-in page leads, if there is a provider. It is on the host
// that the provider will return to, since the attempt's cookie must be there.
func (e *edge) signOnURL() string {
	if e.provider == nil {
		return ""
	}
	return e.Config.Web.URL + signOnPath
}

// startSigningIn sets up `belay login`, and single sign-on if that is configured.
func (e *edge) startSigningIn() (err error) {
	e.logins, err = login.New(e.Client)
	if err != nil {
		return err
	}
	e.provider, err = signon.New(e.Config.Web.OIDC)
	if err != nil || e.provider == nil {
		return err
	}
	e.signOnFailures.Interval = 10 * time.Second
	refusal, err := template.ParseFS(app, "app/refused.html")
	if err != nil {
		return err
	}
	page := func(step func(*call) error) http.Handler {
		return e.guard(e.handler(route{handle: func(c *call) error {
			if err := step(c); err != nil {
				return c.showRefusal(refusal, err)
			}
			return nil
		}}))
	}
	e.Mux.Handle("GET "+signOnPath, page((*call).beginSignOn))
	e.Mux.Handle("GET "+signon.CallbackPath, page((*call).finishSignOn))
	return nil
}

// attemptCookie is named for its state, so that two tabs can sign in at once. It is Lax,
// because the browser comes back from another site.
func (c *call) attemptCookie(state, value string, seconds int) *http.Cookie {
	return &http.Cookie{
		Name:     "belay_sign_on_" + events.Digest([]byte(state))[:16],
		Value:    value,
		Path:     signon.CallbackPath,
		MaxAge:   seconds,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   c.secure(),
	}
}

func (c *call) beginSignOn() error {
	attempt := signon.NewAttempt()
	address, err := c.provider.Begin(c.base(), attempt)
	if err != nil {
		return err
	}
	value := string(attempt) + "." + base64.RawURLEncoding.EncodeToString([]byte(appPage(c.query("page"))))
	http.SetCookie(c.w, c.attemptCookie(attempt.State(), value, int(attemptTime.Seconds())))
	http.Redirect(c.w, c.r, address, http.StatusSeeOther)
	return nil
}

var pageForm = lazy.Regexp(`^/[!-~]{0,511}$`)

// appPage returns what follows the # in an address of the app's, or else the first page's.
func appPage(text string) string {
	if !pageForm().MatchString(text) {
		return "/"
	}
	return text
}

// takeAttempt returns the browser's attempt that has a state, if any, and the page that it began on.
func (c *call) takeAttempt(state string) (_ signon.Attempt, page string) {
	spent := c.attemptCookie(state, "", -1)
	cookie, err := c.r.Cookie(spent.Name)
	if err != nil {
		return "", "/"
	}
	http.SetCookie(c.w, spent)
	secret, encoded, _ := strings.Cut(cookie.Value, ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded) // appPage judges whatever that gives
	return signon.Attempt(secret), appPage(string(decoded))
}

func (c *call) finishSignOn() error {
	attempt, page := c.takeAttempt(c.query("state"))
	person, err := c.provider.Finish(c.ctx, c.base(), attempt, c.r.URL.Query())
	if err != nil {
		return err
	}
	lifetime := c.Config.Web.OIDC.SignIn.Std()
	_, cookie, err := c.Client.SignOn(c.lasting(), person, lifetime)
	if err != nil {
		return err
	}
	c.setCookie(cookie, int(lifetime.Seconds()))
	c.w.Header().Set("Location", "/#"+page)
	c.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// showRefusal tells the person why, and the admins too.
func (c *call) showRefusal(page *template.Template, cause error) error {
	p := c.problem(cause)
	reason := plain.Line(p.Detail)
	switch {
	case errors.Is(cause, events.ErrUnauthenticated), errors.Is(cause, events.ErrForbidden):
		c.rejections.Record(c.ctx, "web", (&url.URL{Host: c.r.RemoteAddr}).Hostname(), "single sign-on: "+reason)
	case errors.Is(cause, events.ErrUnavailable):
		c.signOnFailures.Do(func() { c.Log.Warn("single sign-on failed", "error", cause) })
	}
	var text bytes.Buffer
	if err := page.Execute(&text, reason); err != nil {
		return err
	}
	write(c.w, p.Status, "text/html; charset=utf-8", text.Bytes())
	return nil
}

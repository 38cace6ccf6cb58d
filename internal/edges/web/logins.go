package web

import (
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

func (c *call) startLogin() error {
	var in wire.LoginStart
	if err := c.decodeAnonymous(&in); err != nil {
		return err
	}
	ticket, err := c.logins.Start(c.ctx, in.Machine, c.reportedAddress())
	if err != nil {
		return err
	}
	return c.ok(ticket)
}

// reportedAddress takes the nearest proxy's word, which a caller who needs no proxy
// can forge. So it may warn a person, and must decide nothing.
func (c *call) reportedAddress() string {
	if forwarded := c.r.Header.Values("X-Forwarded-For"); len(forwarded) > 0 {
		last := forwarded[len(forwarded)-1]
		return strings.TrimSpace(last[strings.LastIndex(last, ",")+1:])
	}
	return (&url.URL{Host: c.r.RemoteAddr}).Hostname()
}

func (c *call) collectLogin() error {
	var ticket wire.LoginTicket
	if err := c.decodeAnonymous(&ticket); err != nil {
		return err
	}
	result, err := c.logins.Collect(c.ctx, ticket)
	if err != nil {
		return err
	}
	return c.ok(result)
}

// waitingLogin is what a person needs to judge a login.
type waitingLogin struct {
	Machine string    `json:"machine"`
	Address string    `json:"address"`
	Asked   time.Time `json:"asked"`
	// Elsewhere says that the address is not the caller's.
	Elsewhere bool `json:"elsewhere"`
	// Until is the latest that its token would expire.
	Until time.Time `json:"until"`
}

// needsBrowser keeps one token from being traded for another with no person there.
func (c *call) needsBrowser() error {
	if c.token.Kind != client.TokenBrowser {
		return events.ErrForbidden.With("a login is answered in a signed-in browser, and not with a token")
	}
	return nil
}

func (c *call) getLogin() error {
	if err := c.needsBrowser(); err != nil {
		return err
	}
	asked, err := c.logins.Find(c.ctx, c.r.PathValue("code"))
	if err != nil {
		return err
	}
	return c.ok(waitingLogin{
		Machine:   asked.Machine,
		Address:   asked.Address,
		Asked:     asked.Asked,
		Elsewhere: asked.Address != c.reportedAddress(),
		Until:     c.token.Expires,
	})
}

type loginAnswer struct {
	Verdict events.Verdict `json:"verdict"`
}

func (c *call) answerLogin() error {
	if err := c.needsBrowser(); err != nil {
		return err
	}
	var in loginAnswer
	if err := c.decode(&in); err != nil {
		return err
	}
	if in.Verdict != events.Allow && in.Verdict != events.Deny {
		return events.ErrInvalid.With("the verdict must be allow or deny")
	}
	if err := c.logins.Answer(c.ctx, c.r.PathValue("code"), c.token.ID, in.Verdict == events.Allow); err != nil {
		return err
	}
	return c.ok(struct{}{})
}

package doctor

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/identity/signon"
)

func checkSignOn(ctx context.Context, web config.Web) Finding {
	const check = "sign-on"
	base := cmp.Or(web.URL, "http://127.0.0.1:7311")
	provider, err := signon.New(web.OIDC)
	if err == nil {
		err = provider.Check(ctx, base)
	}
	if err == nil && len(web.OIDC.Roles) == 0 {
		return Finding{
			Check:  check,
			Detail: "web.oidc.roles is empty, so nobody can sign on",
			Mend:   `give a group or a domain a role, like roles = { engineers = "driver" }`,
		}
	}
	good := web.OIDC.Issuer + " answers, and does not refuse the client. It must allow the redirect URI " +
		base + signon.CallbackPath
	if web.URL == "" {
		good += ", or the like for the address that people use (web.url is not set)"
	}
	return finding(check, good, err, "check [web.oidc]; docs/sign-on.md says where its values come from")
}

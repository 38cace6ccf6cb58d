package config

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// OIDC configures single sign-on. An empty Issuer means that there is none.
type OIDC struct {
	Issuer       string `toml:"issuer"`
	ClientID     string `toml:"client_id"`
	ClientSecret Secret `toml:"client_secret"`
	// Roles is by group, or by "@" and a domain. After loading, domains are in lower case.
	Roles       map[string]events.Role `toml:"roles"`
	GroupsClaim string                 `toml:"groups_claim"`
	// Scopes are asked for besides the usual ones.
	Scopes []string `toml:"scopes"`
	// SignIn is how long the provider's word is relied on.
	SignIn Duration `toml:"sign_in"`
}

func defaultOIDC() OIDC { return OIDC{GroupsClaim: "groups", SignIn: Duration(7 * 24 * time.Hour)} }

func (o *OIDC) validate(at key) *fault {
	issuer, err := url.Parse(o.Issuer)
	switch {
	case o.Issuer == "":
		return bad(at, `has no issuer; add the provider's, like issuer = "https://id.example.com"`)
	case err != nil || issuer.Hostname() == "" || issuer.User != nil || strings.ContainsAny(o.Issuer, "?# "):
		return bad(at.with("issuer"), `is not a provider's address; write it like "https://id.example.com"`)
	case issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopbackName(issuer.Hostname())):
		return bad(at.with("issuer"), "must begin with https://, unless the provider is on this machine")
	case strings.Contains(issuer.Path, "/.well-known/"):
		return bad(at.with("issuer"), "is a document's address; leave out /.well-known/ and what follows")
	case o.ClientID == "":
		return bad(at, "has no client_id; add the one that the provider gave Belay")
	case o.GroupsClaim == "":
		return bad(at.with("groups_claim"), "is empty; name the claim that lists a person's groups")
	}
	roles := map[string]events.Role{}
	for _, name := range slices.Sorted(maps.Keys(o.Roles)) {
		role := o.Roles[name]
		where := at.with("roles", name)
		domain, isDomain := strings.CutPrefix(name, "@")
		switch {
		case events.Role(name).Valid() && !role.Valid():
			return bad(where, `is the wrong way round; write %s = %q`, show(string(role)), name)
		case !role.Valid():
			return bad(where, `is %s; use one of "viewer", "driver", "approver", "admin"`, show(string(role)))
		case name == "" || name == events.Everyone || isDomain && (domain == "" || strings.ContainsAny(domain, "*@/ ")):
			return bad(where, `names no group or domain; write one in full, like "engineers" or "@example.com"`)
		}
		if isDomain {
			name = strings.ToLower(name)
		}
		if _, twice := roles[name]; twice {
			return bad(where, "is there twice, since a domain's case does not matter; keep one")
		}
		roles[name] = role
	}
	o.Roles = roles
	return nil
}

func isLoopbackName(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

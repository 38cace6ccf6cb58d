package signon

import (
	"cmp"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/lazy"
)

// claims is what a provider says of a person.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// list reads a claim that has one text, or several.
func (c claims) list(name string) []string {
	items, several := c[name].([]any)
	if !several {
		items = []any{c[name]}
	}
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// add fills in what c lacks. An address and whether it is verified come from one source.
func (c claims) add(more claims) {
	if (c["email"] == nil || c["email_verified"] == nil) && more["email"] != nil {
		c["email"] = more["email"]
		c["email_verified"] = more["email_verified"]
	}
	for name, value := range more {
		if c[name] == nil && name != "email" && name != "email_verified" {
			c[name] = value
		}
	}
}

// plainAddress leaves out letters beyond ASCII, which can pass for others or be lowered to them.
var plainAddress = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._+'-]{0,63}@[A-Za-z0-9.-]{1,190}$`)

// verifiedAddress is in lower case, and empty unless the provider vouches for it.
func (c claims) verifiedAddress() string {
	verified := c["email_verified"] == true || c.text("email_verified") == "true"
	if !verified || !plainAddress().MatchString(c.text("email")) {
		return ""
	}
	return strings.ToLower(c.text("email"))
}

const google = "https://accounts.google.com"

// role is the highest that any of the person's groups, or their domain, has.
func (c claims) role(cfg config.OIDC) events.Role {
	var given []events.Role
	for _, group := range c.list(cfg.GroupsClaim) {
		if !strings.HasPrefix(group, "@") { // a group cannot pass for a domain
			given = append(given, cfg.Roles[group])
		}
	}
	_, domain, verified := strings.Cut(c.verifiedAddress(), "@")
	// Anyone who once had mail at a company can have a private Google account under that
	// address. Only the accounts that an organisation manages have hd.
	if verified && (cfg.Issuer != google || c.text("hd") != "") {
		given = append(given, cfg.Roles["@"+domain])
	}
	var highest events.Role
	for _, role := range given {
		if role.AtLeast(highest) {
			highest = role
		}
	}
	return highest
}

var notInName = lazy.Regexp(`[^a-z0-9]+`)

// names are those that a new user may get. A name that the person could have chosen always
// has part of the account's hash after it, so it is never one that an admin has in mind.
func (c claims) names(account string) []string {
	chosen, _, _ := strings.Cut(cmp.Or(c.text("preferred_username"), c.text("email"), c.text("name")), "@")
	stem := notInName().ReplaceAllString(strings.ToLower(chosen), "-")
	stem = cmp.Or(strings.Trim(stem[:min(len(stem), 32)], "-"), "user")
	hash := events.Digest([]byte(account))
	names := []string{stem + "-" + hash[:6], stem + "-" + hash[:20]}
	if address := c.verifiedAddress(); address != "" {
		return append([]string{address}, names...)
	}
	return names
}

// subjectEscapes keeps an account one word, as the system log needs.
var subjectEscapes = strings.NewReplacer("%", "%25", " ", "%20")

func identify(cfg config.OIDC, subject string, c claims) (client.Identity, error) {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	if elsewhere[cfg.GroupsClaim] != nil && c[cfg.GroupsClaim] == nil {
		return client.Identity{}, refused("the provider left this account's groups out, perhaps for their number")
	}
	account := cfg.Issuer + "#" + subjectEscapes.Replace(subject) // an issuer has no #
	if err := events.CheckKey("issuer with the subject", account); err != nil {
		return client.Identity{}, refused("%v", err)
	}
	return client.Identity{Account: account, Role: c.role(cfg), Names: c.names(account)}, nil
}
